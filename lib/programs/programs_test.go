package programs_test

import (
	"bytes"
	"context"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/programs"
)

func TestPrograms(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "programs")
}

var (
	// bin is all of PATH.
	bin string
	// releases stands for setup-envtest's index and archives.
	releases    *http.ServeMux
	releasesURL string
)

var _ = BeforeEach(func() {
	bin = GinkgoT().TempDir()
	for _, name := range []string{"mkdir", "chmod", "sleep"} {
		path, err := exec.LookPath(name)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.Symlink(path, filepath.Join(bin, name))).To(Succeed())
	}
	releases = http.NewServeMux()
	server := httptest.NewServer(releases)
	DeferCleanup(server.Close)
	releasesURL = server.URL
	GinkgoT().Setenv("PATH", bin)
	GinkgoT().Setenv("TROTH_CACHE_DIR", filepath.Join(GinkgoT().TempDir(), "a cache"))
	GinkgoT().Setenv("TROTH_ENVTEST_INDEX", server.URL+"/index.yaml")
})

func onPath(name, script string) string {
	GinkgoHelper()
	path := filepath.Join(bin, name)
	Expect(os.WriteFile(path, []byte("#!/bin/sh\n"+script+"\n"), 0o755)).To(Succeed())
	return path
}

// installer puts a conda on PATH that installs program and then runs script. It returns the calls so far.
func installer(name, program, script string) (calls func() []string) {
	path := onPath(name, `call="$*"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"
echo "#!/bin/sh" >"$2/bin/`+program+`"
chmod +x "$2/bin/`+program+`"
echo "$call" >>"$0.calls"
`+script)
	return func() []string {
		data, _ := os.ReadFile(path + ".calls")
		return strings.FieldsFunc(string(data), func(r rune) bool { return r == '\n' })
	}
}

var _ = DescribeTable("a program on PATH",
	func(ctx SpecContext, program programs.Program, output, refusal string) {
		if program.Name() == "bwrap" && runtime.GOOS != "linux" {
			Skip("bubblewrap runs only on Linux")
		}
		path := onPath(program.Name(), "echo '"+output+"'")
		found, err := programs.Find(ctx, program, nil)
		if refusal == "" {
			Expect(found, err).To(Equal(path))
		} else {
			Expect(err).To(MatchError(ContainSubstring(path + " " + refusal)))
		}
	},
	Entry(nil, programs.Etcd, "etcd Version: 3.4.16\nGo Version: go1.13.15", ""),
	Entry(nil, programs.Etcd, "etcd Version: 3.3.25", "is version 3.3.25; Troth needs etcd 3.4 or later"),
	Entry(nil, programs.KubeAPIServer, "Kubernetes v1.35.0", ""),
	Entry(nil, programs.KubeAPIServer, "Kubernetes v1.9.11", "is version 1.9.11"),
	Entry(nil, programs.Kubectl, "Client Version: v1.32.4-dispatcher\nKustomize Version: v5.5.0", ""),
	Entry(nil, programs.Git, "git version 2.39.5 (Apple Git-154)", ""),
	Entry(nil, programs.Bubblewrap, "bubblewrap 0.11.1", ""),
	Entry(nil, programs.Bubblewrap, "bubblewrap 0.8.0", "is version 0.8.0; Troth needs bwrap 0.11 or later"),
	Entry(nil, programs.MinIO, "minio version RELEASE.2025-01-20T14-49-07Z", ""),
	Entry(nil, programs.GolangCILint, "golangci-lint has version 2.12.2 built with go1.26.2", ""),
	Entry(nil, programs.GolangCILint, "golangci-lint has version 2.13.0 built with go1.26.2", "is version 2.13.0"),
	Entry(nil, programs.GolangCILint, "golangci-lint has version (devel) built with go1.26.2", "does not state its version"),
)

var _ = Describe("installing from conda-forge", func() {
	DescribeTable("happens once, with progress, from no other channel", func(ctx SpecContext, name string) {
		calls := installer(name, "golangci-lint", "")
		var progress bytes.Buffer
		path, err := programs.Find(ctx, programs.GolangCILint, &progress)
		Expect(path, err).To(HavePrefix(os.Getenv("TROTH_CACHE_DIR")))
		Expect(path).To(BeARegularFile())
		Expect(progress.String()).To(ContainSubstring("Installing golangci-lint from conda-forge"))

		progress.Reset()
		Expect(programs.Find(ctx, programs.GolangCILint, &progress)).To(Equal(path))
		Expect(progress.String()).To(BeEmpty())
		Expect(calls()).To(ConsistOf(HaveSuffix("--override-channels --channel conda-forge golangci-lint=2.12.2")))
	}, Entry(nil, "micromamba"), Entry(nil, "mamba"), Entry(nil, "conda"))

	DescribeTable("replaces a program on PATH that", func(ctx SpecContext, script string) {
		onPath("git", script)
		installer("conda", "git", "")
		Expect(programs.Find(ctx, programs.Git, nil)).To(HavePrefix(os.Getenv("TROTH_CACHE_DIR")))
	}, Entry("is too old", "echo git version 2.17.1"), Entry("does not run", "exit 1"))

	It("is done by one of several that want it at once", func(ctx SpecContext) {
		calls := installer("conda", "git", "sleep 0.3")
		var finders sync.WaitGroup
		for range 8 {
			finders.Go(func() {
				defer GinkgoRecover()
				Expect(programs.Find(ctx, programs.Git, nil)).To(BeARegularFile())
			})
		}
		finders.Wait()
		Expect(calls()).To(HaveLen(1))
	})

	It("does not use what an interrupted installer has written", func(ctx SpecContext) {
		calls := installer("conda", "git", "exec sleep 600")
		interruptible, interrupt := context.WithCancel(ctx)
		defer interrupt()
		result := make(chan error, 1)
		go func() {
			_, err := programs.Find(interruptible, programs.Git, nil)
			result <- err
		}()
		Eventually(calls).Should(HaveLen(1))

		By("making others wait while the files are there but the installer is not done")
		impatient, cancel := context.WithTimeout(ctx, 300*time.Millisecond)
		defer cancel()
		Expect(programs.Find(impatient, programs.Git, nil)).Error().To(MatchError(context.DeadlineExceeded))

		interrupt()
		Eventually(result).Should(Receive(MatchError(context.Canceled)))
		installer("conda", "git", "")
		Expect(programs.Find(ctx, programs.Git, nil)).To(BeARegularFile())
		Expect(calls()).To(HaveLen(2))
	})

	It("happens again if the program has been removed from the cache", func(ctx SpecContext) {
		installer("conda", "git", "")
		path, err := programs.Find(ctx, programs.Git, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.Remove(path)).To(Succeed())
		Expect(programs.Find(ctx, programs.Git, nil)).To(BeARegularFile())
	})

	It("shows why the installer failed", func(ctx SpecContext) {
		installer("conda", "git", "echo nothing provides git >&2; exit 1")
		Expect(programs.Find(ctx, programs.Git, nil)).Error().To(MatchError(ContainSubstring("nothing provides git")))
	})

	It("fails if the package lacks the program", func(ctx SpecContext) {
		installer("conda", "other", "")
		Expect(programs.Find(ctx, programs.Git, nil)).Error().To(MatchError(programs.ErrUnavailable))
	})

	It("is suggested when there is no installer", func(ctx SpecContext) {
		Expect(programs.Find(ctx, programs.Git, nil)).Error().To(MatchError(
			ContainSubstring("Put git 2.28 or later on PATH, or install micromamba, mamba or conda")))
	})
})
