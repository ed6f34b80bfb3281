//go:build long

package sandbox_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"github.com/onsi/gomega/gexec"
)

var codeBlock = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")

var _ = It("takes an author through the tutorial, and then follows each save", func() {
	GinkgoT().Setenv("TROTH_RUNTIME", "bubblewrap")
	page, err := os.ReadFile(filepath.Join(repository, "docs", "tutorial.md"))
	Expect(err).NotTo(HaveOccurred())
	blocks := map[string][]string{}
	for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
		blocks[block[1]] = append(blocks[block[1]], strings.Split(strings.TrimSpace(block[2]), "\n")...)
	}
	Expect(len(blocks["sh"])).To(BeNumerically("~", 8, 2))
	home := GinkgoT().TempDir()
	s := sandbox(filepath.Join(home, "greeting", ".sandbox"))
	DeferCleanup(func() { s.troth("down") })
	shell := exec.Command("sh", "-exc", strings.Join(blocks["sh"], "\n"))
	shell.Dir, shell.Env = home, append(os.Environ(), "PATH="+scratch+string(os.PathListSeparator)+os.Getenv("PATH"))
	output, err := shell.CombinedOutput()
	GinkgoWriter.Println(string(output))
	Expect(err).NotTo(HaveOccurred())
	Expect(blocks["text"]).NotTo(BeEmpty())
	for _, line := range blocks["text"] {
		Expect(string(output)).To(ContainSubstring(line))
	}

	By("working on a Promise with a container")
	dir := filepath.Join(home, "note")
	must(trothPath, "init", "note", "--pipeline", "shell", "--dir", dir)
	dev, err := gexec.Start(exec.Command(trothPath, "dev", dir, "--sandbox", string(s)), GinkgoWriter, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(func() { dev.Kill().Wait() })
	// save replaces a file, as many editors do.
	save := func(name, old, replacement string) {
		GinkgoHelper()
		text, err := os.ReadFile(filepath.Join(dir, name))
		Expect(text, err).To(ContainSubstring(old))
		draft := filepath.Join(dir, ".draft")
		Expect(os.WriteFile(draft, []byte(strings.Replace(string(text), old, replacement, 1)), 0o755)).To(Succeed())
		Expect(os.Rename(draft, filepath.Join(dir, name))).To(Succeed())
	}
	message := func() string {
		return s.kubectl("platform", "get", "note", "example", "--output=jsonpath={.status.message}")
	}
	Eventually(dev).Should(gbytes.Say(`note/example ready`))

	save("request.yaml", "greeting:", "greting:")
	Eventually(dev).Should(gbytes.Say(`error: .*request.yaml:7.*greeting`))
	save("request.yaml", "greting: Good morning", "greeting: Hi")
	Eventually(dev).Should(gbytes.Say(`note/example ready`))
	Expect(message()).To(Equal("Hi, example"))

	save("pipeline/main.sh", "set -eu", "echo no luck; exit 3")
	Eventually(dev).Should(gbytes.Say(`(?s)note/example failing.*no luck`))
	save("pipeline/main.sh", "echo no luck; exit 3", "set -e")
	Eventually(dev).Should(gbytes.Say(`note/example ready`))
	Eventually(dev.Interrupt()).Should(gexec.Exit(0))

	By("waiting once for the outcome of a change that another command has built")
	save("pipeline/main.sh", `", "`, `", dear "`)
	must(trothPath, "image", "build", dir)
	must(trothPath, "dev", dir, "--sandbox", string(s), "--once")
	Expect(message()).To(Equal("Hi, dear example"))
})
