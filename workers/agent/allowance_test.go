package agent

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
)

// uniformSnapshot has the same content at every path.
type uniformSnapshot struct {
	store.Snapshot
	content []byte
	reads   int
}

func (s *uniformSnapshot) Read(context.Context, string) ([]byte, error) {
	s.reads++
	return s.content, nil
}

var _ = Describe("reading a placement", func() {
	It("stops downloading at the limit", func(ctx context.Context) {
		stored := &uniformSnapshot{content: make([]byte, 1<<20)}
		snapshot := withAllowance(stored, "app")
		for i := range 1000 {
			if _, err := snapshot.Read(ctx, fmt.Sprint(i)); i < 256 {
				Expect(err).NotTo(HaveOccurred())
			} else {
				Expect(err).To(MatchError(ContainSubstring("more than 256 MiB")))
			}
		}
		Expect(stored.reads).To(Equal(257))
	})

	It("refuses an index that is too large to be one", func(ctx context.Context) {
		content := make([]byte, 32<<20+1)
		Expect(withAllowance(&uniformSnapshot{content: content[1:]}, "app").Read(ctx, layout.IndexPath("app"))).Error().NotTo(HaveOccurred())
		Expect(withAllowance(&uniformSnapshot{content: content}, "app").Read(ctx, layout.IndexPath("app"))).Error().To(MatchError(ContainSubstring("more than 32 MiB")))
	})
})
