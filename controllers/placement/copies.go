package placement

import (
	"context"
	"path"
	"sync"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
)

// writeAggregated puts a placement's files into the aggregated file. For an agent, which treats each
// placement on its own, it also writes copies and an index: a change that needs no view of the others.
func (r *reconciler) writeAggregated(ctx context.Context, at site, seen *observed, summary string, load func() (map[string][]byte, error)) {
	load = sync.OnceValues(load)
	if seen.outcome = r.share(ctx, at, seen.version, summary, load); seen.outcome.Err != nil {
		return
	}
	var own store.Outcome
	own, seen.digest = r.put(at, seen.version, seen.worker, func() (store.Change, string, error) {
		wanted := store.Change{Dirs: []string{at.ownDir()}, Summary: summary}
		if at.destination.Spec.Agent == nil {
			wanted.Absent = []string{at.indexPath()}
			return wanted, "", nil
		}
		files, err := load()
		listing := layout.NewIndex(layout.PlacementID(at.key()), at.key().String(), layout.Order(at.placement), files).OfCopies(at.dir).Asking(at.questions).Keeping(at.placement.Spec.Keep)
		if err == nil {
			err = r.spareStore(ctx, at, layout.CopiesDir(layout.PlacementID(at.key())), listing.Copies(files))
		}
		at.stamp(&listing)
		wanted.Files, wanted.Markers = layout.Under(at.root, listing.Copies(files)), map[string][]byte{at.indexPath(): listing.Encode()}
		return wanted, listing.Digest, err
	})
	seen.outcome = both(seen.outcome, own)
}

// ownDir is the folder in the store that a placement has to itself. The layout none gives it none.
func (s site) ownDir() string {
	if s.mode() == api.FilepathModeAggregated {
		return path.Join(s.root, layout.CopiesDir(layout.PlacementID(s.key())))
	}
	return path.Join(s.root, s.dir)
}

// both is written once a placement's part of the aggregated file and its own change are.
func both(shared, own store.Outcome) store.Outcome {
	if own.Written {
		return shared
	}
	own.Disturbed = own.Disturbed || shared.Disturbed
	return own
}
