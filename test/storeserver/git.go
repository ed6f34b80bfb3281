package storeserver

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/gitserver"
	"github.com/troth-platform/troth/lib/programs"
)

// Git is a served repository that starts empty. Its methods work on the branch main, also while it is down.
type Git struct {
	front
	// Spec reaches the repository once its SecretRef names a Secret that holds Secret.
	Spec   api.GitStateStoreSpec
	Secret map[string][]byte
	// Dir is the bare repository.
	Dir string

	program string
}

// StartGit serves a repository over HTTPS.
func StartGit(options ...Option) *Git {
	GinkgoHelper()
	g := newGit(options)
	username, password := "troth", rand.Text()
	address, authority := g.serveHTTPS(gitserver.Handler(g.program, g.Dir, username, password), options)
	g.Spec.URL, g.Spec.AuthMethod = "https://"+address+"/state.git", api.AuthBasic
	g.Secret = map[string][]byte{"username": []byte(username), "password": []byte(password), "ca.crt": authority}
	return g
}

func newGit(options []Option) *Git {
	GinkgoHelper()
	g := &Git{program: find(programs.Git), Dir: filepath.Join(tempDir(options), "state.git")}
	g.Spec.Branch, g.Spec.GitAuthor.Name = "main", "kratix"
	Expect(gitserver.Init(context.Background(), g.program, g.Dir, g.Spec.Branch)).To(Succeed())
	// Hosted servers check what they are sent.
	g.Run("config", "receive.fsckObjects", "true")
	return g
}

func (g *Git) command(args ...string) *exec.Cmd {
	cmd := exec.Command(g.program, args...)
	cmd.Dir = g.Dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_DIR=" + g.Dir}
	return cmd
}

func (g *Git) output(args ...string) []byte {
	GinkgoHelper()
	var stderr bytes.Buffer
	cmd := g.command(args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	Expect(err).NotTo(HaveOccurred(), "git %v: %s", args, &stderr)
	return output
}

// Run runs git in the repository, and gives its output without the space around it.
func (g *Git) Run(args ...string) string {
	GinkgoHelper()
	return string(bytes.TrimSpace(g.output(args...)))
}

// Tip is the branch's commit, or empty if there is no branch.
func (g *Git) Tip() string {
	GinkgoHelper()
	return g.Run("for-each-ref", "--format=%(objectname)", "refs/heads/main")
}

// Commits counts the branch's commits.
func (g *Git) Commits() int {
	GinkgoHelper()
	count, err := strconv.Atoi(g.Run("rev-list", "--count", "--ignore-missing", "refs/heads/main", "--"))
	Expect(err).NotTo(HaveOccurred())
	return count
}

// Files gives the content of every file on the branch.
func (g *Git) Files() map[string][]byte {
	GinkgoHelper()
	files := map[string][]byte{}
	tip := g.Tip()
	if tip == "" {
		return files
	}
	archive := tar.NewReader(bytes.NewReader(g.output("archive", "--format=tar", tip)))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		Expect(err).NotTo(HaveOccurred())
		if header.Typeflag == tar.TypeReg {
			files[header.Name], err = io.ReadAll(archive)
			Expect(err).NotTo(HaveOccurred())
		}
	}
}

// Edit commits as someone else would. A nil content deletes the file.
func (g *Git) Edit(files map[string][]byte) {
	GinkgoHelper()
	var edits strings.Builder
	for path, content := range files {
		if content == nil {
			fmt.Fprintf(&edits, "D %s\n", path)
		} else {
			fmt.Fprintf(&edits, "M 100644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
	}
	// The import fails if another writer moves the branch meanwhile.
	Eventually(func() error {
		script := "commit refs/heads/main\ncommitter Someone <someone@example.com> now\ndata 5\nEdit\n"
		if tip := g.Tip(); tip != "" {
			script += "from " + tip + "\n"
		}
		cmd := g.command("fast-import", "--quiet", "--date-format=now")
		cmd.Stdin, cmd.Stderr = strings.NewReader(script+edits.String()), GinkgoWriter
		return cmd.Run()
	}, time.Minute).Should(Succeed())
}
