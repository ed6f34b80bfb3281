package git

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/test/storeserver"
)

func isPush(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, receivePack) }

var _ = Describe("writing", func() {
	var server *storeserver.Git
	var s *Store
	BeforeEach(func() {
		server = storeserver.StartGit()
		s = opened(server)
	})

	It("makes one commit for a batch, and none for a check or for what is there", func(ctx context.Context) {
		server.Spec.GitAuthor = api.GitAuthor{Name: "Platform", Email: "platform@example.com"}
		s = opened(server)
		Expect(s.Check(ctx)).To(Succeed())
		Expect(server.Commits()).To(BeZero())

		write(s, file("a", "1"))
		Expect(server.Run("log", "--format=%an %ae %cn %B")).To(Equal("Platform platform@example.com Platform Update a"))
		report := write(s, file("a", "1"), file("b", "1"), file("c", "1"))
		Expect(report.Results).To(HaveExactElements(HaveField("Changed", false), HaveField("Changed", true), HaveField("Changed", true)))
		Expect(report.Results).To(HaveEach(HaveField("Revision", server.Tip())))
		Expect(report.Foreign).To(BeFalse())
		Expect(server.Run("log", "-1", "--format=%B")).To(Equal("Apply 2 changes\n\n- Update b\n- Update c"))

		write(s, file("a", "1"))
		write(s, file("brief", "1"), store.Change{Absent: []string{"brief"}})
		Expect(server.Commits()).To(Equal(2))
	})

	It("fails alone a change that someone else's file or folder is in the way of", func() {
		theirs := map[string][]byte{"file": []byte("1"), "folder/x": []byte("1")}
		server.Edit(theirs)
		blocked := file("folder", "2")
		blocked.Files["also"], blocked.Absent = nil, []string{"file"}
		Expect(write(s, file("file/x", "2"), blocked, file("fine", "2")).Results).To(HaveExactElements(
			HaveField("Err", saying(`"file" is a file`)), HaveField("Err", saying("it is a folder")), HaveField("Changed", true)))
		theirs["fine"] = []byte("2")
		Expect(server.Files()).To(Equal(theirs))
	})

	It("starts a missing branch and leaves the others alone", func() {
		write(s, file("a", "1"))
		server.Spec.Branch = "team/state"
		write(opened(server), file("b", "1"))
		Expect(server.Run("ls-tree", "--name-only", "team/state")).To(Equal("b"))
		Expect(server.Run("ls-tree", "--name-only", "main")).To(Equal("a"))
	})

	for _, when := range []string{"between two writes", "during a push"} {
		DescribeTable("builds on the new tip when, "+when+", the branch is", func(disturb func(), want string, commits int) {
			write(s, file("a", "1"))
			write(s, file("b", "1"))
			Expect(read(s)).To(HaveLen(2))
			once := sync.OnceFunc(disturb)
			if when == "between two writes" {
				once()
			}
			server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				defer GinkgoRecover()
				if isPush(r) {
					once()
				}
				next.ServeHTTP(w, r)
			})
			Expect(write(s, file("c", "1")).Foreign).To(BeTrue())
			Expect(strings.Fields(server.Run("ls-tree", "--name-only", "main"))).To(Equal(strings.Fields(want)))
			Expect(server.Commits()).To(Equal(commits))
			Expect(read(s)).To(Equal(server.Files()))
		},
			Entry("edited", func() { server.Edit(map[string][]byte{"a": nil, "theirs": []byte("1")}) }, "b c theirs", 4),
			Entry("rewound", func() { server.Run("update-ref", "refs/heads/main", "main~") }, "a c", 2),
			Entry("deleted", func() { server.Run("update-ref", "-d", "refs/heads/main") }, "c", 1),
			Entry("replaced, and our commits are pruned", func() {
				server.Run("update-ref", "-d", "refs/heads/main")
				server.Edit(map[string][]byte{"theirs": []byte("1")})
				server.Run("gc", "--quiet", "--prune=now")
			}, "c theirs", 2),
		)
	}

	It("finds that a push has landed although its reply was lost", func() {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if isPush(r) {
				next.ServeHTTP(httptest.NewRecorder(), r)
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		})
		Expect(write(s, file("a", "1")).Results).To(HaveExactElements(HaveField("Changed", true)))
		Expect(server.Commits()).To(Equal(1))
	})

	It("says that a hook refuses the push, and writes once it is gone", func(ctx context.Context) {
		hook := filepath.Join(server.Dir, "hooks", "pre-receive")
		Expect(os.Mkdir(filepath.Dir(hook), 0o755)).To(Succeed())
		Expect(os.WriteFile(hook, []byte("#!/bin/sh\nexit 1\n"), 0o755)).To(Succeed())
		Expect(s.Write(ctx, []store.Change{file("a", "1")})).Error().To(saying("refused the push to main (pre-receive hook declined)"))
		Expect(os.Remove(hook)).To(Succeed())
		write(s, file("b", "1"))
		Expect(server.Files()).To(SatisfyAll(HaveLen(1), HaveKey("b")))
	})

	It("loses nothing beside a rival and git gc, starting from an empty repository", func() { race(server, 20) })

	It("loses nothing when two writers race to start a missing branch", func() {
		write(s, file("a", "1"))
		server.Run("branch", "--move", "main", "other")
		race(server, 3)
		Expect(server.Run("ls-tree", "--name-only", "other")).To(Equal("a"))
	})

	It("works across an outside commit with a server that insists on multi_ack", func() {
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			body, _ := io.ReadAll(r.Body)
			if strings.HasSuffix(r.URL.Path, uploadPack) && !bytes.Contains(body, []byte("multi_ack")) {
				http.Error(w, "multi_ack is required", http.StatusBadRequest)
				return
			}
			r.Body = io.NopCloser(bytes.NewReader(body))
			next.ServeHTTP(w, r)
		})
		write(s, file("a", "1"))
		Expect(read(s)).To(HaveLen(1))
		server.Edit(map[string][]byte{"theirs": []byte("1")})
		write(s, file("b", "1"))
		Expect(read(s)).To(SatisfyAll(HaveLen(3), Equal(server.Files())))
	})

	It("sends and fetches only what changed in a repository of 20,000 files", func() {
		existing := map[string][]byte{}
		for i := range 20000 {
			existing[fmt.Sprintf("old/%d/%d", i/100, i)] = []byte(rand.Text())
		}
		server.Edit(existing)
		write(s, file("first", "1"))
		Expect(read(s)).To(HaveLen(20001))

		var requests, traffic atomic.Int64
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			answer := httptest.NewRecorder()
			next.ServeHTTP(answer, r)
			requests.Add(1)
			traffic.Add(r.ContentLength + int64(answer.Body.Len()))
			w.Header().Set("Content-Type", answer.Header().Get("Content-Type"))
			_, _ = answer.Body.WriteTo(w)
		})
		read(s)
		Expect(requests.Load()).To(BeEquivalentTo(1))

		// The copy's tree and files are ones that the server knows us to have.
		copied := map[string][]byte{}
		for i := range 100 {
			copied[fmt.Sprint("copy/", i)] = existing[fmt.Sprint("old/0/", i)]
		}
		server.Edit(copied)
		change := store.Change{Files: map[string][]byte{}}
		for i := range 200 {
			change.Files[fmt.Sprint("new/", i)] = []byte(rand.Text())
		}
		write(s, change)
		Expect(read(s)).To(SatisfyAll(HaveLen(20301), HaveKeyWithValue("copy/7", existing["old/0/7"])))
		Expect(traffic.Load()).To(BeNumerically("<", 60_000))
	})

	It("fetches the tip afresh when the commits since its own are too large", func() {
		server.Run("config", "uploadpack.allowFilter", "false")
		write(s, file("a", "1"))
		server.Edit(map[string][]byte{"large": make([]byte, maxUpdateBytes+1)})
		server.Edit(map[string][]byte{"large": nil, "theirs": []byte("1")})
		var fetches atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if strings.HasSuffix(r.URL.Path, uploadPack) {
				fetches.Add(1)
			}
			next.ServeHTTP(w, r)
		})
		write(s, file("b", "1"))
		Expect(fetches.Load()).To(BeEquivalentTo(2))
		Expect(server.Files()).To(HaveLen(3))
	})

	It("keeps neither content nor history of what it wrote", func() {
		write(s, file("dir/a", "1"))
		write(s, store.Change{Dirs: []string{"dir"}, Files: map[string][]byte{"b": []byte("2")}})
		Expect(s.base.root.entries).To(HaveLen(1))
		Expect(s.base.root.find("b").content).To(BeNil())
	})
})

// race has two writers make count commits each while the server collects garbage.
func race(server *storeserver.Git, count int) {
	GinkgoHelper()
	var writers sync.WaitGroup
	var done atomic.Int32
	for _, name := range []string{"one", "two"} {
		s := opened(server)
		writers.Go(func() {
			defer GinkgoRecover()
			defer done.Add(1)
			for i := range count {
				changes := []store.Change{file(fmt.Sprintf("%s/%d", name, i), name)}
				Eventually(func() error {
					_, err := s.Write(context.Background(), changes)
					return err
				}, "5m").Should(Succeed())
			}
		})
	}
	Eventually(func() int32 {
		server.Run("gc", "--quiet")
		return done.Load()
	}, "30m", "500ms").Should(BeEquivalentTo(2))
	writers.Wait()
	Expect(server.Files()).To(HaveLen(2 * count))
	Expect(server.Commits()).To(Equal(2 * count))
	Expect(server.Run("fsck", "--strict", "--no-dangling")).To(BeEmpty())
}

var _ = DescribeTable("a commit message", func(summaries []string, want OmegaMatcher) { Expect(message(summaries)).To(want) },
	Entry("stays on one line", []string{"a\r\n\nSigned-off-by: b\x00\x1b\u2028c"}, Equal("a Signed-off-by: b c\n")),
	Entry("is never empty", []string{" "}, Equal("Update files\n")),
	Entry("cuts a long summary", []string{strings.Repeat("é", 999)}, Equal(strings.Repeat("é", 300)+"\n")),
	Entry("counts what it leaves out", make([]string, 130), And(HavePrefix("Apply 130 changes\n\n"), HaveSuffix("- and 30 more\n"))),
)
