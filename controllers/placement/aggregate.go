package placement

import (
	"context"
	"errors"
	"fmt"
	"path"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
)

// aggregateKind owns, for a Destination of the same name, the one file that its placements share.
const aggregateKind = "Aggregate"

// aggregate is the file of a Destination in the layout aggregatedYAML.
type aggregate struct {
	destination string

	lock  sync.Mutex
	parts map[client.ObjectKey]part
	// edits counts the changes to parts, and summary describes the last.
	edits   int
	summary string

	// complete is true once every placement has a part. Until then a write would drop the rest.
	complete bool
	// blocked is why the last gathering failed, which stands until regather.
	blocked  error
	regather time.Time

	// place identifies where the file lies, and round the change that the store's writer has.
	place string
	round int
	// sent is the count of edits in that change, and written the count in the one whose outcome is last.
	sent, written int
	last          store.Outcome
}

// part is one placement's share. It has no content while the placement has no files, or is going.
type part struct {
	version string
	content []byte
	edit    int
}

func (r *reconciler) aggregateOf(destination *api.Destination) *aggregate {
	whole, _ := r.aggregates.LoadOrStore(destination.UID, &aggregate{destination: destination.Name, parts: map[client.ObjectKey]part{}})
	return whole.(*aggregate)
}

// share makes files the placement's part, and asks for the whole to be written.
func (r *reconciler) share(ctx context.Context, at site, version, summary string, load func() (map[string][]byte, error)) store.Outcome {
	whole := r.aggregateOf(at.destination)
	whole.lock.Lock()
	defer whole.lock.Unlock()
	if whole.parts[at.key()].version != version {
		files, err := load()
		if err != nil {
			return store.Outcome{Err: err}
		}
		whole.set(at.key(), version, files)
		whole.summary, whole.regather = summary, time.Time{}
	}
	if !whole.complete {
		if time.Now().After(whole.regather) {
			whole.blocked, whole.regather = r.gather(ctx, at, whole), time.Now().Add(gatherRecheck)
		}
		if errors.Is(whole.blocked, errGathering) || errors.Is(whole.blocked, statestore.ErrOpening) {
			return store.Outcome{}
		} else if whole.blocked != nil {
			return store.Outcome{Err: whole.blocked}
		}
		whole.complete = true
		r.wake(r.placementsOn(ctx, whole.destination))
	}
	file := path.Join(at.root, at.dir)
	owner := statestore.Owner{Kind: aggregateKind, ObjectKey: client.ObjectKeyFromObject(at.destination)}
	outcome := whole.send(at.key(), names.ID(string(at.destination.UID), at.store.Location, file), file, func(version string, load func() (store.Change, error)) store.Outcome {
		return at.store.Put(owner, version, load)
	})
	outcome.Changed = outcome.Changed && at.placement.Status.Written != version
	return at.named(outcome)
}

func (a *aggregate) set(key client.ObjectKey, version string, files map[string][]byte) {
	a.edits++
	own := part{version: version, edit: a.edits}
	if len(files) > 0 {
		own.content = layout.Part(files)
	}
	a.parts[key] = own
}

// send says how one placement's part fares. Edits wait for the write under way
// and go together in the next, or on a busy Destination no write would ever be the latest.
func (a *aggregate) send(key client.ObjectKey, place, file string, put func(version string, load func() (store.Change, error)) store.Outcome) store.Outcome {
	if a.place != place {
		a.place, a.written = place, 0
	}
	ask := func() store.Outcome {
		return put(fmt.Sprint(place, "/", a.round), func() (store.Change, error) {
			a.sent = a.edits
			return a.change(file), nil
		})
	}
	outcome := ask()
	if outcome.Written {
		a.written, a.last = a.sent, outcome
	}
	if a.sent < a.edits && (outcome.Written || outcome.Err != nil) {
		a.round++
		outcome = ask()
	}
	if a.parts[key].edit <= a.written && !outcome.Disturbed {
		return a.last
	}
	return outcome
}

func (a *aggregate) change(file string) store.Change {
	contents := map[client.ObjectKey][]byte{}
	for key, own := range a.parts {
		if own.content != nil {
			contents[key] = own.content
		}
	}
	if len(contents) == 0 {
		return store.Change{Absent: []string{file}, Summary: a.summary}
	}
	return store.Change{Files: map[string][]byte{file: layout.Aggregate(contents)}, Summary: a.summary}
}

// drop forgets a placement that has gone, and reports whether the file still holds its content.
// It then went without being finalized, and its Work may be about to make it again.
func (a *aggregate) drop(key client.ObjectKey) (lost bool) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if lost = a.parts[key].content != nil; lost {
		a.edits++
		a.summary, a.complete, a.regather = "Delete from: "+key.Name, false, time.Time{}
	}
	delete(a.parts, key)
	return lost
}
