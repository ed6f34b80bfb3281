package git

import (
	"fmt"
	"io"
	"net/http/httptest"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/gitserver"
	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/lib/store"
)

// BenchmarkWrite times one commit and push, the server's work included, in repositories of two sizes.
func BenchmarkWrite(b *testing.B) {
	for _, size := range []int{200, 20000} {
		for _, changed := range []int{1, 200} {
			b.Run(fmt.Sprintf("repository=%d/changed=%d", size, changed), func(b *testing.B) {
				g := NewWithT(b)
				program, err := programs.Find(b.Context(), programs.Git, io.Discard)
				g.Expect(err).NotTo(HaveOccurred())
				dir := filepath.Join(b.TempDir(), "state.git")
				g.Expect(gitserver.Init(b.Context(), program, dir, "main")).To(Succeed())
				server := httptest.NewTLSServer(gitserver.Handler(program, dir, "user", "secret"))
				defer server.Close()
				s, err := Open(spec{URL: server.URL + "/state.git", InsecureSkipTLSVerify: true},
					map[string][]byte{"username": []byte("user"), "password": []byte("secret")})
				g.Expect(err).NotTo(HaveOccurred())

				version := 0
				push := func(count int) {
					version++
					change := store.Change{Files: map[string][]byte{}}
					for i := range count {
						change.Files[fmt.Sprintf("resources/%d/%d.yaml", i/200, i)] = fmt.Appendf(nil, "file %d, version %d\n", i, version)
					}
					g.Expect(s.Write(b.Context(), []store.Change{change})).To(HaveField("Results", HaveEach(HaveField("Changed", true))))
				}
				push(size)
				b.ReportAllocs()
				for b.Loop() {
					push(changed)
				}
			})
		}
	}
}
