package work

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

const parallelWrites = 16

// apply records the choices, and then makes the placements agree with them. It
// updates seen.Placements in place. held has the earlier definitions that some keep.
func (r *reconciler) apply(ctx context.Context, work *api.Work, seen schedule.Observed, decision schedule.Decision, held map[schedule.Slot]string) error {
	existing := map[schedule.Slot]*api.WorkPlacement{}
	for i := range seen.Placements {
		existing[schedule.SlotOf(&seen.Placements[i])] = &seen.Placements[i]
	}
	lost := func(target schedule.Target) bool {
		return existing[target.Slot] == nil && seen.Choices.Has(target.Slot)
	}
	if slices.ContainsFunc(decision.Targets, lost) {
		// A placement that was just finalized has cleared its choice, and must not come back.
		var live api.Work
		if err := r.Live.Get(ctx, client.ObjectKeyFromObject(work), &live); err != nil {
			return err
		}
		if live.ResourceVersion != work.ResourceVersion {
			return loop.ErrStale
		}
	}
	if err := r.Edit(ctx, work, func() {
		kube.Hold(work)
		if !index.Restored(work) {
			kube.Identify(api.WorkKind, work)
		}
		decision.Record(work)
		layout.Number(work, time.Now())
	}); err != nil {
		return err
	}
	if err := eachAtOnce(decision.Targets, func(target schedule.Target) error {
		definition, isHeld := held[target.Slot]
		if !isHeld {
			definition = work.Spec.Definition
		}
		if placement := existing[target.Slot]; placement != nil {
			return r.update(ctx, work, target, definition, placement)
		}
		return r.place(ctx, work, target, definition, !seen.Choices.Has(target.Slot))
	}); err != nil {
		return err
	}
	if err := eachAtOnce(decision.Retired, func(slot schedule.Slot) error { return r.Remove(ctx, existing[slot]) }); err != nil {
		return err
	}
	// Files that moved to another group or pipeline must have arrived there before they leave the old one.
	underWay := func(target schedule.Target) bool {
		return !isWritten(work, existing[target.Slot]) || delivery.Unread(ctx, r.Client, existing[target.Slot])
	}
	if len(decision.Obsolete) == 0 || keepsDropped(work) || len(decision.Unplaced) > 0 || slices.ContainsFunc(decision.Targets, underWay) {
		return nil
	}
	return eachAtOnce(decision.Obsolete, func(slot schedule.Slot) error { return r.Remove(ctx, existing[slot]) })
}

func keepsDropped(work *api.Work) bool { return work.Annotations[api.KeepDroppedAnnotation] == "true" }

func (r *reconciler) update(ctx context.Context, work *api.Work, target schedule.Target, definition string, placement *api.WorkPlacement) error {
	read := placement.ResourceVersion
	err := r.Edit(ctx, placement, func() { describe(placement, work, target, definition) })
	loop.WroteIfChanged(ctx, r.Client, placement, read)
	return client.IgnoreNotFound(err)
}

// place creates a placement. fresh is true if its Destination has only just been chosen.
func (r *reconciler) place(ctx context.Context, work *api.Work, target schedule.Target, definition string, fresh bool) error {
	name := fmt.Sprintf("%s.%s-%s", names.Label(work.Name), names.Label(target.Destination), layout.ShortGroupID(target.Group))
	placement := &api.WorkPlacement{ObjectMeta: metav1.ObjectMeta{
		Namespace: work.Namespace, Name: name,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(work, api.GroupVersion.WithKind(api.WorkKind))},
	}}
	describe(placement, work, target, definition)
	if err := r.Create(ctx, placement); apierrors.IsAlreadyExists(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("creating WorkPlacement %s: %w", name, err)
	}
	loop.Wrote(ctx, r.Client, placement)
	countOutcome(ctx, work, "scheduled", target.Destination)
	// A Destination that was deleted meanwhile may have found itself empty, and would leave this one stranded.
	var destination api.Destination
	err := r.Get(ctx, client.ObjectKey{Name: target.Destination}, &destination, client.UnsafeDisableDeepCopy)
	if fresh && (apierrors.IsNotFound(err) || destination.DeletionTimestamp != nil) {
		return r.Remove(ctx, placement)
	}
	return nil
}

// describe sets what a Work decides of its placement, and keeps what others put there.
func describe(placement *api.WorkPlacement, work *api.Work, target schedule.Target, definition string) {
	kube.Hold(placement)
	placement.Spec = api.WorkPlacementSpec{
		TargetDestinationName: target.Destination, ID: target.Group,
		PromiseName: work.Spec.PromiseName, ResourceName: work.Spec.ResourceName,
		WorkName: work.Name, Generation: work.Generation, Definition: definition,
	}
	if group := workload.GroupAt(work, definition, target.Group); group != nil {
		placement.Spec.Keep = group.Keep
	}
	meta := &placement.ObjectMeta
	metav1.SetMetaDataLabel(meta, api.WorkLabel, names.Label(work.Name))
	metav1.SetMetaDataLabel(meta, api.WorkloadGroupLabel, names.Label(target.Group))
	metav1.SetMetaDataLabel(meta, api.TargetDestinationLabel, names.Label(target.Destination))
	// The pipeline's name is part of the folder's, so it is set once.
	if _, set := meta.Labels[api.PipelineNameLabel]; !set {
		metav1.SetMetaDataLabel(meta, api.PipelineNameLabel, work.Labels[api.PipelineNameLabel])
	}
	if delete(meta.Labels, api.MisplacedLabel); target.Misplaced {
		metav1.SetMetaDataLabel(meta, api.MisplacedLabel, "true")
	}
	inherited := maps.Clone(work.Annotations)
	for _, own := range []string{
		api.DestinationsAnnotation, api.RunAnnotation, api.KeepDroppedAnnotation, api.IdentityAnnotation, api.CheckpointAnnotation, corev1.LastAppliedConfigAnnotation,
		api.MovesAnnotation, api.ReasonsAnnotation, api.ClearedAnnotation, api.BesideAnnotation, api.DependsOnAnnotation,
	} {
		delete(inherited, own)
	}
	if definition != work.Spec.Definition {
		// It numbers the new output.
		delete(inherited, api.SerialAnnotation)
	}
	delete(meta.Annotations, api.ProtectedAnnotation)
	for key, value := range inherited {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
}

func eachAtOnce[T any](items []T, act func(T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelWrites)
	for _, item := range items {
		group.Go(func() error { return act(item) })
	}
	return group.Wait()
}
