package agent

import (
	"context"
	"fmt"

	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
)

const (
	// maxIndexBytes holds the most files that a run may write, with the longest paths.
	maxIndexBytes = 32 << 20
	// maxPlacementBytes leaves room for encryption to enlarge a run's output.
	maxPlacementBytes = 256 << 20
)

var (
	errLargeIndex     = fmt.Errorf("it has more than %d MiB, which no index has; the platform restores edited files", maxIndexBytes>>20)
	errLargePlacement = fmt.Errorf("the placement's files have more than %d MiB; the platform restores edited files", maxPlacementBytes>>20)
)

// allowance is a snapshot from which one placement is read, and no more than one can hold.
type allowance struct {
	store.Snapshot
	index string
	left  int
}

func withAllowance(snapshot store.Snapshot, id string) store.Snapshot {
	return &allowance{Snapshot: snapshot, index: layout.IndexPath(id), left: maxPlacementBytes}
}

func (a *allowance) Read(ctx context.Context, path string) ([]byte, error) {
	if a.left < 0 {
		return nil, errLargePlacement
	}
	content, err := a.Snapshot.Read(ctx, path)
	if path == a.index && len(content) > maxIndexBytes {
		return nil, errLargeIndex
	}
	if a.left -= len(content); a.left < 0 {
		return nil, errLargePlacement
	}
	return content, err
}
