package statestore

import (
	"context"
	"sync"
	"time"

	"github.com/troth-platform/troth/lib/store"
)

const (
	// viewAge is how long one look at a folder serves all who ask.
	viewAge = 2 * time.Second
	// readerLife is how long a reader is kept, since one for Git holds the content of the whole branch.
	readerLife = time.Minute
)

// viewer reads a store apart from its writer. Only a restore has a use for that.
type viewer struct {
	open func() (store.Reader, error)

	lock   sync.Mutex
	reader store.Reader
	views  map[string]view
}

type view struct {
	snapshot store.Snapshot
	err      error
	taken    time.Time
}

// View gives what a folder of the store held a moment ago.
func (s *Store) View(ctx context.Context, dir string) (store.Snapshot, error) {
	switch health := s.Health(); {
	case health.Err != nil:
		return nil, health.Err
	case !health.Checked:
		return nil, ErrOpening
	}
	v := &s.viewer
	v.lock.Lock()
	defer v.lock.Unlock()
	if v.reader == nil {
		reader, err := v.open()
		if err != nil {
			return nil, err
		}
		v.reader, v.views = reader, map[string]view{}
		time.AfterFunc(readerLife, v.close)
	}
	last := v.views[dir]
	if time.Since(last.taken) > viewAge {
		last.snapshot, last.err = v.reader.Snapshot(ctx, dir)
		last.taken = time.Now()
		v.views[dir] = last
	}
	return last.snapshot, last.err
}

func (v *viewer) close() {
	v.lock.Lock()
	defer v.lock.Unlock()
	v.reader, v.views = nil, nil
}

// reader gives what opens a store once more, for a viewer. Both kinds of backend can be read.
func (d declared) reader(secret map[string][]byte) func() (store.Reader, error) {
	return func() (store.Reader, error) {
		backend, err := d.open(secret)
		if err != nil {
			return nil, err
		}
		return backend.(store.Reader), nil
	}
}
