package git

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/fence"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/test/storeserver"
)

// calls notes each request as its method and service, and gives those since it was last asked.
func calls(server *storeserver.Git) func() []string {
	var mu sync.Mutex
	var seen []string
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		mu.Lock()
		seen = append(seen, r.Method+" "+r.RequestURI[strings.LastIndex(r.RequestURI, "git-")+len("git-"):])
		mu.Unlock()
		next.ServeHTTP(w, r)
	})
	return func() (since []string) {
		mu.Lock()
		defer mu.Unlock()
		since, seen = seen, nil
		return since
	}
}

const (
	askToPush = "GET receive-pack"
	push      = "POST receive-pack"
)

var _ = Describe("the cost of writing", func() {
	var server *storeserver.Git
	var s *Store
	var made func() []string
	survey := func(ctx context.Context) map[string]string {
		GinkgoHelper()
		Expect(s.Check(ctx)).To(Succeed())
		found, err := s.Survey(ctx, nil)
		Expect(err).NotTo(HaveOccurred())
		return found.Tokens
	}
	BeforeEach(func() {
		server = storeserver.StartGit()
		server.Edit(map[string][]byte{"README": []byte("1")})
		s = opened(server)
		write(s, file("a", "1"))
		made = calls(server)
	})

	It("is one call for a write, for finding nothing to write, and for a poll", func(ctx context.Context) {
		write(s, file("b", "1"))
		Expect(made()).To(HaveExactElements(push))
		write(s, file("b", "1"))
		Expect(made()).To(HaveExactElements(askToPush))
		Expect(survey(ctx)).To(SatisfyAll(HaveLen(2), HaveKey("a"), HaveKey("b")))
		Expect(survey(ctx)).To(BeEmpty())
		Expect(made()).To(HaveExactElements(askToPush, askToPush))
	})

	It("does not take the tip that it remembers for the real one", func() {
		server.Edit(map[string][]byte{"a": []byte("theirs")})
		Expect(write(s, file("a", "1")).Results).To(HaveExactElements(HaveField("Changed", true)))
		Expect(server.Files()).To(HaveKeyWithValue("a", []byte("1")))

		write(s, file("obstacle", "1"))
		server.Edit(map[string][]byte{"obstacle": nil})
		Expect(write(s, file("obstacle/x", "1"), file("b", "1")).Results).To(HaveEach(HaveField("Changed", true)))
	})

	It("asks first for as long as a rival is about", func() {
		for i := range 3 {
			server.Edit(map[string][]byte{"theirs": fmt.Append(nil, i)})
			made()
			write(s, file("a", fmt.Sprint("ours ", i)))
		}
		Expect(made()).To(HaveExactElements(askToPush, "GET upload-pack", "POST upload-pack", push))
		write(s, file("b", "1"))
		write(s, file("c", "1"))
		Expect(made()).To(HaveExactElements(askToPush, push, push))
	})

	It("sends nothing past a closed fence", func(ctx context.Context) {
		closed := errors.New("the term has ended")
		Expect(s.Write(fence.With(ctx, func(context.Context) error { return closed }), []store.Change{file("b", "1")})).Error().To(MatchError(closed))
		Expect(made()).To(BeEmpty())
	})

	It("gives up early on a push that it sent without asking", func() {
		s.answerTimeout = time.Second
		var pushes atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost && pushes.Add(1) == 1 {
				_, _ = io.Copy(io.Discard, r.Body)
				<-r.Context().Done()
				return
			}
			next.ServeHTTP(w, r)
		})
		write(s, file("b", "1"))
		Expect(server.Commits()).To(Equal(3))
	})

	It("surveys what others changed, also back to how it was", func(ctx context.Context) {
		write(s, file("gone", "1"), file("kept/x", "1"))
		survey(ctx)
		write(s, store.Change{Absent: []string{"gone"}})
		server.Edit(map[string][]byte{"gone": []byte("1"), "a": nil})
		Expect(survey(ctx)).To(SatisfyAll(HaveLen(2), HaveKeyWithValue("gone", Not(BeEmpty())), HaveKeyWithValue("a", "")))
	})

	It("fetches no content, and does not send the list of a wide folder again", func() {
		theirs := map[string][]byte{}
		for i := range 2000 {
			theirs[fmt.Sprint("wide/", i)] = noise(1000)
		}
		server.Edit(theirs)
		server.Traffic()
		s = opened(server)
		write(s, file("wide/first", "1"))
		Expect(server.Traffic().Bytes).To(BeNumerically("<", 100_000))
		write(s, file("wide/1000", "2"))
		Expect(server.Traffic().Bytes).To(BeNumerically("<", 1000))
		Expect(server.Run("fsck", "--strict", "--no-dangling")).To(BeEmpty())
	})

	It("resumes the TLS session with a server that closes each connection", func() {
		var resumed atomic.Int32
		server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if w.Header().Set("Connection", "close"); r.TLS.DidResume {
				resumed.Add(1)
			}
			next.ServeHTTP(w, r)
		})
		for i := range 3 {
			write(s, file("b", fmt.Sprint(i)))
		}
		Expect(resumed.Load()).To(BeNumerically(">=", 2))
	})
})
