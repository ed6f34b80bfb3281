package commands_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/cli"
)

func listed(command *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		if !child.Hidden {
			all = append(all, listed(child)...)
		}
	}
	return all
}

var (
	// called finds what follows troth in a line of shell, up to a pipe, a redirection or a comment.
	called = regexp.MustCompile(`(?m)(?:^\s*|\| |&& )troth ((?:'[^']*'|"[^"]*"|[^|<>#&\n])*)`)
	word   = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|\S)+`)
)

func kubeconfigOf(content string) string {
	file := filepath.Join(GinkgoT().TempDir(), "kubeconfig")
	Expect(os.WriteFile(file, []byte(content), 0o600)).To(Succeed())
	return file
}

var _ = Describe("kubectl's habits", func() {
	for _, command := range listed(cli.NewCommand()) {
		It("gives "+command.CommandPath()+" examples that it accepts", func() {
			path := strings.Fields(command.CommandPath())
			Expect(run(append(path, "--help")...).Out).To(ContainSubstring("Examples:\n  "))
			Expect(command.Example).To(ContainSubstring(command.CommandPath()))
			for _, example := range called.FindAllStringSubmatch(strings.ReplaceAll(command.Example, "\\\n", ""), -1) {
				var args []string
				for _, arg := range word.FindAllString(example[1], -1) {
					args = append(args, strings.NewReplacer(`'`, "", `"`, "").Replace(arg))
				}
				found, rest, err := cli.NewCommand().Find(args)
				Expect(err).NotTo(HaveOccurred(), example[0])
				Expect(found.ParseFlags(rest)).To(Succeed(), example[0])
				Expect(found.ValidateArgs(found.Flags().Args())).To(Succeed(), example[0])
			}
		})
	}

	It("calls itself kubectl troth as a plugin", func() {
		help := run("/usr/local/bin/kubectl-troth", "import", "--help").Out
		Expect(help).To(ContainSubstring("Usage:\n  kubectl troth import FILE"))
		Expect(help).To(ContainSubstring("\n  kubectl troth import definition.yaml"))
		Expect(help).To(ContainSubstring("| kubectl troth import -"))
		Expect(run("kubectl-troth", "version", "--what").Err).To(ContainSubstring("see kubectl troth version --help"))
	})

	It("completes commands, formats and contexts, also for kubectl", func() {
		Expect(run("kubectl_complete-troth", "doc").Out).To(HavePrefix("doctor\t"))
		Expect(run("troth", "__complete", "version", "-o", "").Out).To(HavePrefix("json\nyaml\n:"))
		file := kubeconfigOf(`{"contexts": [{"name": "production"}, {"name": "staging"}]}`)
		Expect(run("troth", "__complete", "doctor", "--kubeconfig", file, "--context", "st").Out).To(HavePrefix("staging\n:"))
	})

	It("prints the same as JSON and as YAML", func() {
		Expect(run("troth", "version", "-o", "yaml").Out).To(And(ContainSubstring("version: "), MatchYAML(run("troth", "version", "-o", "json").Out)))
	})

	DescribeTable("refuses at once", func(message string, args ...string) {
		GinkgoT().Setenv("KUBECONFIG", kubeconfigOf(""))
		GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "")
		Expect(run(append([]string{"troth"}, args...)...)).To(And(HaveField("Code", 1), HaveField("Out", ""), HaveField("Err", ContainSubstring(message))))
	},
		Entry("an unknown format", "use json or yaml", "version", "-o", "xml"),
		Entry("a misspelt command", "doctor", "docter"),
		Entry("an unknown context", `context "nowhere" does not exist`, "doctor", "--context", "nowhere"),
		Entry("a missing kubeconfig", "--kubeconfig", "doctor", "--kubeconfig", "no-such-file"),
		Entry("a flag that would drive the terminal", `--\x1b[2J`, "version", "--\x1b[2J"),
	)

	It("guesses no server when none is configured", func() {
		// The proxy is this spec's, so even a wrong guess would reach nothing else.
		proxy := httptest.NewServer(http.NotFoundHandler())
		defer proxy.Close()
		GinkgoT().Setenv("KUBERNETES_SERVICE_HOST", "")
		Expect(run("troth", "doctor", "--kubeconfig", kubeconfigOf(""), "--proxy-url", proxy.URL).Err).To(ContainSubstring("no cluster is configured"))
	})
})
