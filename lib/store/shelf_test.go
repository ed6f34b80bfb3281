package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

var _ = Describe("a Writer with large changes", func() {
	// Two fit what a Writer holds, and three do not.
	bulk := make([]byte, 40<<20)
	large := func(owner string) store.Change {
		return store.Change{Files: map[string][]byte{owner: bulk}, Summary: owner}
	}
	var backend *sizeless
	var p *platform
	BeforeEach(func() {
		backend = &sizeless{puppet{content: files(), refuse: "nothing"}}
		p = newPlatform(backend, 5*time.Millisecond)
	})

	It("holds two while the store is down, tells all why, and then writes all", func() {
		backend.writeErr = errors.New("down")
		for i := range 7 {
			p.want(fmt.Sprint("large", i), large(fmt.Sprint("large", i)))
		}
		p.want("small", folder("small", "file", "1"))
		p.start()
		Eventually(func() store.Outcome { return p.outcome("large6") }).Should(failing("down"))
		Expect(backend.writes()).To(HaveEach(Equal([]string{"large0", "large1", "Update small"})))

		backend.set(func() { backend.writeErr = nil })
		for i := range 7 {
			p.written(fmt.Sprint("large", i))
			Expect(p.loadsOf(fmt.Sprint("large", i))).To(BeNumerically("<=", 2))
		}
		for _, batch := range backend.writes() {
			Expect(strings.Count(strings.Join(batch, " "), "large")).To(BeNumerically("<=", 2))
		}
	})

	It("gives the room of refused changes to others, and tries them again", func() {
		backend.refuse = "refused"
		for _, owner := range []string{"a", "b"} {
			change := large(owner)
			change.Summary = "refused"
			p.want(owner, change)
		}
		p.start()
		p.write("c", large("c"))
		Consistently(func() store.Outcome { return p.outcome("a") }).Should(failing("refused"))
		backend.set(func() { backend.refuse = "nothing" })
		p.written("a")
		p.written("b")
	})
})

// sizeless is a puppet that keeps only the first byte of each file.
type sizeless struct{ puppet }

func (b *sizeless) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	changes = slices.Clone(changes)
	for i, change := range changes {
		changes[i].Files = map[string][]byte{}
		for name, content := range change.Files {
			changes[i].Files[name] = content[:1]
		}
	}
	return b.puppet.Write(ctx, changes)
}
