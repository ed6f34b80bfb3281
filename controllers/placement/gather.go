package placement

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

// gatherRecheck is the time between attempts to complete an aggregated file.
const gatherRecheck = time.Second

// errGathering means that a placement of an aggregated file is about to be made.
var errGathering = errors.New("a placement is still to come")

// slot is a group of a Work.
type slot struct {
	work  client.ObjectKey
	group string
}

// gather gives a part to every placement on a site's Destination. It fails while the file would lack one.
func (r *reconciler) gather(ctx context.Context, at site, whole *aggregate) error {
	var placements api.WorkPlacementList
	if err := r.List(ctx, &placements, index.PlacementsOn(whole.destination), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	// Caches list in any order, and the cause must not change with it.
	slices.SortFunc(placements.Items, seniority)
	placed := sets.New[slot]()
	for i := range placements.Items {
		at.placement = &placements.Items[i]
		placed.Insert(slot{index.WorkOf(at.placement), at.placement.Spec.ID})
		if _, known := whole.parts[at.key()]; known {
			continue
		}
		if err := r.readPart(ctx, at, whole); err != nil {
			return fmt.Errorf("it shares a file with WorkPlacement %s, whose content cannot be read: %w", at.key(), err)
		}
	}
	if err := r.awaitChosen(ctx, whole.destination, placed); err != nil {
		return err
	}
	return r.spareAggregate(ctx, at, whole, placements.Items)
}

func (r *reconciler) readPart(ctx context.Context, at site, whole *aggregate) error {
	group, _, err := r.latestGroup(ctx, at.placement)
	if at.placement.DeletionTimestamp != nil {
		// One that waits for a dependant keeps its part, unless its Chunks have gone with the namespace.
		if dependant, err := r.dependant(ctx, at.placement); err != nil {
			return err
		} else if dependant == nil || group == nil || len(group.Chunks) > 0 {
			whole.set(at.key(), noContent, nil)
			return nil
		}
	}
	if group == nil {
		// With no error, the group has left its Work, and has no content any more.
		return err
	}
	files, err := workload.Delivered(ctx, r.Live, at.placement.Namespace, group)
	switch {
	case err == nil:
		whole.set(at.key(), at.version(workload.Fingerprint(group)), files)
	case len(group.Chunks) == 0 && at.placement.Status.VersionID == "":
		// It is invalid as it stands and was never written, so it has nothing in the file to lose.
		return nil
	}
	return err
}

// awaitChosen fails while a group that was chosen for a Destination is not among those placed, as after a restore.
func (r *reconciler) awaitChosen(ctx context.Context, destination string, placed sets.Set[slot]) error {
	var works api.WorkList
	if err := r.List(ctx, &works, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var waiting error
	var stuck []string
	for i := range works.Items {
		work := &works.Items[i]
		key := client.ObjectKeyFromObject(work)
		// A Work reports its own unreadable choices.
		choices, _ := schedule.ChoicesOf(work)
		for group, chosen := range choices {
			if work.DeletionTimestamp != nil || !slices.Contains(chosen, destination) || placed.Has(slot{key, group}) {
				continue
			}
			waiting = errGathering
			if loop.VerdictOf(apimeta.FindStatusCondition(work.Status.Conditions, api.ScheduleSucceededCondition)).Reason == api.FailedToScheduleReason {
				stuck = append(stuck, key.String())
			}
		}
	}
	if len(stuck) > 0 {
		return fmt.Errorf("it shares a file with Work %s, whose WorkPlacement cannot be made; mend or delete that Work", slices.Min(stuck))
	}
	return waiting
}

// recheck is when to look at a Destination's placement again, if no write would say so.
func (r *reconciler) recheck(destination *api.Destination) time.Duration {
	if destination == nil {
		return 0
	}
	found, aggregated := r.aggregates.Load(destination.UID)
	if !aggregated {
		return 0
	}
	whole := found.(*aggregate)
	whole.lock.Lock()
	defer whole.lock.Unlock()
	if whole.complete {
		return 0
	}
	return gatherRecheck
}
