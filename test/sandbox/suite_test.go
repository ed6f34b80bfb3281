//go:build long

// Package sandbox_test uses troth sandbox as a user does: through the built program, its files and its clusters.
package sandbox_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/test/testenv"
)

const repository = "../.."

var (
	trothPath, kubectlPath, gitPath string
	pipelineImage                   string
	// scratch holds the built program, and is where it runs, away from the clone.
	scratch string
)

func TestSandbox(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(3 * time.Minute)
	SetDefaultEventuallyPollingInterval(200 * time.Millisecond)
	RunSpecs(t, "sandbox")
}

var _ = BeforeSuite(func(ctx context.Context) {
	var err error
	kubectlPath, err = programs.Find(ctx, programs.Kubectl, os.Stderr)
	Expect(err).NotTo(HaveOccurred())
	gitPath, err = programs.Find(ctx, programs.Git, os.Stderr)
	Expect(err).NotTo(HaveOccurred())

	scratch = GinkgoT().TempDir()
	GinkgoT().Setenv("KUBECACHEDIR", filepath.Join(scratch, "kubectl-cache"))
	trothPath, pipelineImage = filepath.Join(scratch, "troth"), buildImage("postgresql")
	goTool(nil, "build", "-o", trothPath, "./cmd/troth")
	testenv.AwaitTurn()
})

// buildImage gives the archive of a sample's pipeline.
func buildImage(sample string) string {
	GinkgoHelper()
	pipeline := filepath.Join(scratch, sample+"-pipeline")
	goTool([]string{"GOOS=linux"}, "build", "-o", pipeline, "./samples/"+sample+"/pipeline")
	goTool(nil, "run", "./hack/image", "--tag", "troth.local/"+sample+"-pipeline:dev", "--out", pipeline+".tar", pipeline)
	return pipeline + ".tar"
}

func goTool(env []string, args ...string) {
	GinkgoHelper()
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Env = repository, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
	output, err := cmd.CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
}

func try(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = scratch
	output, err := cmd.CombinedOutput()
	GinkgoWriter.Printf("$ %s %q\n%s", filepath.Base(program), args, output)
	return strings.TrimSpace(string(output)), err
}

func must(program string, args ...string) string {
	GinkgoHelper()
	output, err := try(program, args...)
	Expect(err).NotTo(HaveOccurred(), output)
	return output
}

// sandbox is a sandbox's folder.
type sandbox string

// newSandbox is stopped when the calling node ends.
func newSandbox() sandbox {
	s := sandbox(filepath.Join(GinkgoT().TempDir(), "my sandbox"))
	DeferCleanup(func() { s.troth("down") })
	return s
}

func (s sandbox) path(name string) string { return filepath.Join(string(s), name) }

func (s sandbox) troth(verb string) string {
	GinkgoHelper()
	return must(trothPath, "sandbox", verb, "--dir", string(s))
}

func (s sandbox) kubectl(cluster string, args ...string) string {
	GinkgoHelper()
	return must(kubectlPath, append([]string{"--kubeconfig", s.path(cluster + ".kubeconfig")}, args...)...)
}

func (s sandbox) git(args ...string) string {
	GinkgoHelper()
	return must(gitPath, append([]string{"--git-dir", s.path("state.git")}, args...)...)
}

func (s sandbox) pid(name string) (int, error) {
	data, err := os.ReadFile(s.path("run/" + name + ".pid"))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(string(data)))
}

func (s sandbox) kill(name string) (pid int) {
	GinkgoHelper()
	pid, err := s.pid(name)
	Expect(err).NotTo(HaveOccurred())
	process, err := os.FindProcess(pid)
	Expect(err).NotTo(HaveOccurred())
	Expect(process.Kill()).To(Succeed())
	return pid
}

// processes are those that have the sandbox's folder among their arguments.
func (s sandbox) processes() (found []string) {
	GinkgoHelper()
	output, err := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	Expect(err).NotTo(HaveOccurred())
	for line := range strings.Lines(string(output)) {
		if strings.Contains(line, string(s)) {
			found = append(found, line)
		}
	}
	return found
}
