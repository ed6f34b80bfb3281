package store

import (
	"context"
	"time"
)

const (
	maxGatherGap = 500 * time.Millisecond
	// A quick store gathers for quickGatherWrites times as long as its last write took, up to maxQuickGather.
	quickGatherWrites, maxQuickGather = 10, 2 * time.Second
	// A slow one gathers for longer, so that a burst keeps its server busy for only a fifth of the time.
	slowGatherWrites, maxSlowGather = 4, 10 * time.Second
)

// gatherTimes gives the pause in changes that ends a burst, and the longest wait for one, after a write that took so long.
func gatherTimes(took time.Duration) (gap, limit time.Duration) {
	return min(took, maxGatherGap), max(min(quickGatherWrites*took, maxQuickGather), min(slowGatherWrites*took, maxSlowGather))
}

// gather lets a burst's changes collect, since a write costs the server much the same for one as for hundreds.
// It waits only if a change came during the last write.
func (w *Writer) gather(ctx context.Context, took time.Duration) {
	if len(w.wake) == 0 || w.foreign {
		return
	}
	defer w.signal()
	gap, limit := gatherTimes(took)
	for over := time.After(limit); ; {
		select {
		case <-w.wake:
		case <-time.After(gap):
			return
		case <-over:
			return
		case <-ctx.Done():
			return
		}
	}
}
