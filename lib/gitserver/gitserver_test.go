package gitserver_test

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/gitserver"
	"github.com/troth-platform/troth/lib/programs"
)

func TestGitServer(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Git server")
}

var _ = Describe("a served repository", func() {
	var gitPath, dir, repo, url string

	git := func(args ...string) string {
		GinkgoHelper()
		cmd := exec.Command(gitPath, append([]string{"-c", "user.name=t", "-c", "user.email=t@example.com"}, args...)...)
		cmd.Dir = dir
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0"}
		output, err := cmd.CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), "%s", output)
		return strings.TrimSpace(string(output))
	}

	BeforeEach(func(ctx SpecContext) {
		var err error
		gitPath, err = programs.Find(ctx, programs.Git, GinkgoWriter)
		Expect(err).NotTo(HaveOccurred())

		home := GinkgoT().TempDir()
		GinkgoT().Setenv("HOME", home)
		Expect(os.Mkdir(filepath.Join(home, "hooks"), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(home, "hooks", "pre-receive"), []byte("#!/bin/sh\nexit 1\n"), 0o755)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(home, ".gitconfig"),
			[]byte("[core]\nhooksPath = "+home+"/hooks\n[init]\ndefaultBranch = other\ntemplateDir = "+home+"\n"), 0o644)).To(Succeed())

		dir = GinkgoT().TempDir()
		repo = filepath.Join(dir, "state.git")
		Expect(gitserver.Init(ctx, gitPath, repo, "main")).To(Succeed())
		Expect(gitserver.Init(ctx, gitPath, filepath.Join(dir, "neighbour.git"), "main")).To(Succeed())
		server := httptest.NewServer(gitserver.Handler(gitPath, repo, "user", "secret"))
		DeferCleanup(server.Close)
		url = server.URL
	})

	It("takes a large push and serves it again, whatever the user's Git configuration", func(ctx SpecContext) {
		remote := strings.Replace(url, "://", "://user:secret@", 1) + "/state.git"
		content := make([]byte, 5<<20)
		_, _ = rand.Read(content)
		git("init", "--initial-branch=main", "work")
		Expect(os.WriteFile(filepath.Join(dir, "work", "large"), content, 0o644)).To(Succeed())
		git("-C", "work", "add", ".")
		git("-C", "work", "commit", "-m", "Add a large file")
		git("-C", "work", "push", remote, "main")

		Expect(gitserver.Init(ctx, gitPath, repo, "another")).To(Succeed())
		git("clone", remote, "copy")
		Expect(git("-C", "copy", "branch", "--show-current")).To(Equal("main"))
		Expect(git("-C", "copy", "rev-parse", "HEAD")).To(Equal(git("-C", "work", "rev-parse", "HEAD")))
	})

	DescribeTable("answers", func(path, password string, status int) {
		request, err := http.NewRequest(http.MethodGet, url+path, nil)
		Expect(err).NotTo(HaveOccurred())
		request.SetBasicAuth("user", password)
		response, err := http.DefaultClient.Do(request)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		Expect(response.StatusCode).To(Equal(status))
	},
		Entry("its user", "/state.git/info/refs?service=git-receive-pack", "secret", http.StatusOK),
		Entry("a wrong password", "/state.git/info/refs?service=git-upload-pack", "wrong", http.StatusUnauthorized),
		Entry("for no other repository", "/neighbour.git/info/refs?service=git-upload-pack", "secret", http.StatusNotFound),
		Entry("with no plain files", "/state.git/config", "secret", http.StatusNotFound),
	)
})
