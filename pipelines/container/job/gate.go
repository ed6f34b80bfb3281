package job

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	// maxUploads bounds the uploads that are read or stored at once.
	maxUploads = 128
	// maxUploadsOfNamespace leaves room for others beside one namespace's slow or many uploads.
	maxUploadsOfNamespace = 32
	// largeUploadBytes is the unpacked size above which an upload needs one of maxLargeUploads places, of which a namespace gets one.
	largeUploadBytes = 1 << 20
	maxLargeUploads  = 2
)

var errBusy = fmt.Errorf("the manager takes %d uploads at once, and %d above %d MiB", maxUploads, maxLargeUploads, largeUploadBytes>>20)

// gate bounds the memory of the uploads under way. One that waits is not read, so its sender holds it.
type gate struct{ all, large *places }

func newGate() gate {
	return gate{all: newPlaces(maxUploads, maxUploadsOfNamespace), large: newPlaces(maxLargeUploads, 1)}
}

// enter waits for a place. Call grow before the upload takes up more memory, and leave once it takes none.
func (g gate) enter(ctx context.Context, namespace string) (grow func(size int64) error, leave func(), err error) {
	leaveAll, err := g.all.take(ctx, namespace)
	if err != nil {
		return nil, nil, err
	}
	var leaveLarge func()
	grow = func(size int64) (err error) {
		if size > largeUploadBytes && leaveLarge == nil {
			leaveLarge, err = g.large.take(ctx, namespace)
		}
		return err
	}
	return grow, func() {
		if leaveLarge != nil {
			leaveLarge()
		}
		leaveAll()
	}, nil
}

// places are given out in the order of asking, up to a share for each namespace.
type places struct {
	free  *semaphore.Weighted
	share int64

	lock   sync.Mutex
	shares map[string]*share
}

type share struct {
	free  *semaphore.Weighted
	users int
}

func newPlaces(count, each int64) *places {
	return &places{free: semaphore.NewWeighted(count), share: each, shares: map[string]*share{}}
}

func (p *places) take(ctx context.Context, namespace string) (release func(), _ error) {
	own := p.use(namespace, 1)
	if own.Acquire(ctx, 1) == nil {
		if p.free.Acquire(ctx, 1) == nil {
			return func() {
				p.free.Release(1)
				own.Release(1)
				p.use(namespace, -1)
			}, nil
		}
		own.Release(1)
	}
	p.use(namespace, -1)
	return nil, errBusy
}

// use counts those who hold or await a namespace's share, which is forgotten with the last of them.
func (p *places) use(namespace string, users int) *semaphore.Weighted {
	p.lock.Lock()
	defer p.lock.Unlock()
	own := p.shares[namespace]
	if own == nil {
		own = &share{free: semaphore.NewWeighted(p.share)}
		p.shares[namespace] = own
	}
	if own.users += users; own.users == 0 {
		delete(p.shares, namespace)
	}
	return own.free
}
