package placement

import (
	"cmp"
	"context"
	"errors"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/store"
)

// noContent is the version of a placement whose files are to go.
const noContent = "nothing"

func (r *reconciler) finalize(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination) error {
	if destination != nil {
		waiting, err := r.withdraw(ctx, placement, destination)
		if err != nil {
			return err
		}
		if waiting != nil {
			return r.reportRemoval(ctx, placement, *waiting)
		}
	}
	r.stores.Forget(statestore.Owner{Kind: ownerKind, ObjectKey: client.ObjectKeyFromObject(placement)})
	if err := r.clearChoice(ctx, placement); err != nil {
		return err
	}
	return r.Edit(ctx, placement, func() { kube.Release(placement) })
}

// withdraw removes a placement's files and objects. It gives what it waits for, or nil when they have gone.
//
// An agent deletes objects only when it reads a tombstone. The tombstone goes
// once the agent confirms, and stays if the worker is abandoned, in case it returns.
func (r *reconciler) withdraw(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination) (*api.Delivery, error) {
	if err := layout.Check(destination); err != nil && placement.Status.VersionID != "" {
		return new(delivery.New(destination.Name, api.DeliveryWriteFailed, "The files cannot be removed: %v", err)), nil // The watch on Destinations ends it.
	}
	dir, _, err := r.claim(ctx, placement, destination)
	if dir == "" {
		// A placement that has no folder wrote nothing.
		return nil, err
	}
	reported, err := r.workerOf(ctx, placement, destination)
	if err != nil {
		return nil, err
	}
	key := client.ObjectKeyFromObject(placement)
	tombstone := layout.NewTombstone(layout.PlacementID(key), key.String(), layout.Order(placement), string(placement.UID)).Keeping(placement.Spec.Keep)
	confirmed := reported == nil || reported.on(tombstone.Digest) != nil && reported.placement.State == troth.ReportRemoved

	var outcome store.Outcome
	at, err := r.open(ctx, placement, destination, dir)
	if err == nil {
		err = r.flatResume(ctx, at)
	}
	if err == nil {
		outcome = r.erase(ctx, at, tombstone, reported, confirmed)
	} else if !errors.Is(err, statestore.ErrOpening) {
		outcome.Err = err
	}
	switch {
	case outcome.Err != nil:
		const wayOut = "mend the store, or delete the Destination with cleanup: none to leave them"
		return new(delivery.New(destination.Name, api.DeliveryWriteFailed, "The files cannot be removed: %v; %s", outcome.Err, wayOut)), nil //nolint:nilerr // The writer retries, and wakes us.
	case !outcome.Written:
		return new(delivery.Removing(destination.Name)), nil
	case confirmed || destination.Annotations[api.AbandonAnnotation] == "true":
		r.vacate(at.key())
		return nil, nil
	}
	cause := "Waiting for the agent to delete the objects"
	if report := reported.on(tombstone.Digest); report != nil {
		cause = cmp.Or(report.Message, cause)
	}
	return new(delivery.New(destination.Name, api.DeliveryRemoving, "%s; if the worker is lost for good, annotate its Destination %s=true",
		cmp.Or(reported.silence(), reported.storeFailure(), cause), api.AbandonAnnotation)), nil
}

func (r *reconciler) erase(ctx context.Context, at site, tombstone layout.Index, reported *worker, confirmed bool) store.Outcome {
	summary, content := "Delete from: "+at.placement.Name, noContent
	shared := store.Outcome{Written: true}
	if at.mode() == api.FilepathModeAggregated {
		if shared = r.share(ctx, at, content, summary, func() (map[string][]byte, error) { return nil, nil }); shared.Err != nil {
			return shared
		}
	}
	if !confirmed {
		at.serial = reported.serialFor(at.placement)
		content, tombstone.Serial = tombstone.Digest, at.serial
	}
	outcome, _ := r.put(at, at.version(content), reported, func() (wanted store.Change, _ string, err error) {
		if at.mode() == api.FilepathModeNone {
			wanted, err = r.flatRemoval(ctx, at)
		} else {
			wanted.Dirs = []string{at.ownDir()}
		}
		if wanted.Summary = summary; confirmed {
			wanted.Absent = append(wanted.Absent, at.indexPath())
		} else {
			wanted.Markers = map[string][]byte{at.indexPath(): tombstone.Encode()}
		}
		return wanted, tombstone.Digest, err
	})
	return both(shared, outcome)
}

func (r *reconciler) reportRemoval(ctx context.Context, placement *api.WorkPlacement, waiting api.Delivery) error {
	status := &placement.Status
	if waiting == delivery.Removing(waiting.Name) && status.ObservedGeneration != placement.Generation {
		// The Work assumes as much, and the write is usually done in moments.
		return nil
	}
	return r.EditStatus(ctx, placement, func() {
		loop.False(api.DeletingReason, "Deleting").Set(&status.Conditions, meta.ReadyCondition, placement.Generation)
		status.ObservedGeneration, status.Delivery = placement.Generation, waiting
	})
}

// clearChoice frees the group to be placed afresh.
func (r *reconciler) clearChoice(ctx context.Context, placement *api.WorkPlacement) error {
	key := index.WorkOf(placement)
	if key.Name == "" {
		return nil
	}
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var work api.Work
		if err := r.Live.Get(ctx, key, &work); err != nil || work.DeletionTimestamp != nil {
			return err
		}
		// The Work reports choices that are unreadable; there is then nothing to clear.
		choices, _ := schedule.ChoicesOf(&work)
		if !choices.Has(schedule.SlotOf(placement)) {
			return nil
		}
		choices.Drop(schedule.SlotOf(placement))
		return r.Edit(ctx, &work, func() { choices.Record(&work) })
	}))
}
