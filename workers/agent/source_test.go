package agent

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/test/storeserver"
)

// crowd is a Destination with many placements, in a real repository.
type crowd struct {
	server *storeserver.Git
	reader store.Reader
}

func newCrowd(placements int, options ...storeserver.Option) crowd {
	server, files := storeserver.StartGit(options...), map[string][]byte{}
	for i := range placements {
		maps.Copy(files, versionOf(i, 1))
	}
	server.Edit(files)
	reader, err := git.Open(server.Spec, server.Secret)
	Expect(err).NotTo(HaveOccurred())
	return crowd{server, reader}
}

func versionOf(number, version int) map[string][]byte {
	name := fmt.Sprint("request-", number)
	files := map[string][]byte{"resources/" + name + "/object.yaml": fmt.Appendf(nil, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {v: '%d'}}", name, version)}
	index := layout.NewIndex(names.ID(name), "default/"+name, layout.OrderResource, files)
	index.Serial = int64(2 * version)
	files[layout.IndexPath(index.ID)] = index.Encode()
	return layout.Under("worker", files)
}

type countedSnapshot struct {
	store.Snapshot
	reads atomic.Int32
}

func (c *countedSnapshot) Read(ctx context.Context, path string) ([]byte, error) {
	c.reads.Add(1)
	return c.Snapshot.Read(ctx, path)
}

func (c crowd) snapshot(ctx context.Context) *countedSnapshot {
	snapshot, err := c.reader.Snapshot(ctx, "worker")
	Expect(err).NotTo(HaveOccurred())
	return &countedSnapshot{Snapshot: snapshot}
}

var _ = It("reads, and acts on, only the one placement of 1,000 that has changed", func(ctx context.Context) {
	c, ledger := newCrowd(1000), newLedger(nil)
	var s source
	pull := func() (reads int32, affected []string) {
		snapshot := c.snapshot(ctx)
		placements, err := s.read(ctx, snapshot)
		Expect(err).NotTo(HaveOccurred())
		Expect(placements).To(HaveLen(1000))
		return snapshot.reads.Load(), ledger.observe(placements, time.Now()).UnsortedList()
	}
	pull()
	c.server.Edit(versionOf(7, 2))
	reads, affected := pull()
	Expect(reads).To(BeEquivalentTo(2))
	Expect(affected).To(ConsistOf(names.ID("request-7")))
})

// BenchmarkTakeIn is the agent's own work between a fetch and the first request to the worker, after one placement has changed.
func BenchmarkTakeIn(b *testing.B) {
	for _, size := range []int{10, 1000} {
		b.Run(fmt.Sprint("placements=", size), func(b *testing.B) {
			c, ledger := newCrowd(size, storeserver.Within(b)), newLedger(nil)
			var s source
			takeIn := func(snapshot store.Snapshot) {
				placements, err := s.read(b.Context(), snapshot)
				Expect(err).NotTo(HaveOccurred())
				ledger.observe(placements, time.Now())
			}
			snapshots := []store.Snapshot{c.snapshot(b.Context())}
			c.server.Edit(versionOf(7, 2))
			snapshots = append(snapshots, c.snapshot(b.Context()))
			takeIn(snapshots[1])
			for n := 0; b.Loop(); n++ {
				takeIn(snapshots[n%2])
			}
		})
	}
}
