package local

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/troth-platform/troth/pipelines/container/local/engine"
)

// searchPause spaces out the searches for a runtime, each of which may try an installation.
const searchPause = 30 * time.Second

// Prepare checks that this machine can run containers, and installs bubblewrap
// if that is what it takes. Its error says what to install or repair.
func Prepare(ctx context.Context, progress io.Writer) error {
	_, err := engine.Find(ctx, cmp.Or(progress, io.Discard))
	return err
}

// lazyEngine looks for a runtime until it has one. So a platform with no
// container pipelines needs none, and one that is installed later is noticed.
type lazyEngine struct {
	progress io.Writer
	// turn is a lock that a stopped run can give up waiting for. It guards the fields below.
	turn     chan struct{}
	found    engine.Engine
	err      error
	searched time.Time
}

func newLazyEngine(progress io.Writer) *lazyEngine {
	return &lazyEngine{progress: progress, turn: make(chan struct{}, 1)}
}

func (l *lazyEngine) Run(ctx context.Context, container *engine.Container) (int, error) {
	found, err := l.find(ctx)
	if err != nil {
		return 0, err
	}
	return found.Run(ctx, container)
}

func (l *lazyEngine) find(ctx context.Context) (engine.Engine, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	}
	if l.found == nil && time.Since(l.searched) > searchPause {
		found, err := engine.Find(ctx, l.progress)
		if ctx.Err() != nil { // Probes that were cut short prove nothing.
			return nil, ctx.Err()
		}
		l.found, l.err, l.searched = found, err, time.Now()
	}
	return l.found, l.err
}

// sharedWriter lets concurrent runs write to one writer.
type sharedWriter struct {
	mutex sync.Mutex
	to    io.Writer
}

func (w *sharedWriter) Write(data []byte) (int, error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return w.to.Write(data)
}
