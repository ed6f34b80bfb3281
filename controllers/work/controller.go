// Package work schedules each Work: it records which Destinations were chosen,
// keeps one WorkPlacement for each choice, and sums up how they fare.
package work

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=works,verbs=get;list;watch;create;update;patch;delete
// +kubebuilder:rbac:groups=platform.kratix.io,resources=workplacements,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=platform.kratix.io,resources=works/status,verbs=patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=works/finalizers,verbs=update
// +kubebuilder:rbac:groups=platform.troth.dev,resources=chunks,verbs=get;list;create;delete

type reconciler struct {
	kube.Clients
	recorder events.EventRecorder
	books    *books
}

// Setup adds the controller.
func Setup(mgr ctrl.Manager, clients kube.Clients, recorder events.EventRecorder) error {
	r := &reconciler{clients, recorder, newBooks(clients)}
	return ctrl.NewControllerManagedBy(mgr).Named("work").
		Watches(&api.Work{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, work client.Object) []ctrl.Request {
			r.books.note(ctx, work.(*api.Work))
			return r.withSiblings(ctx, client.ObjectKeyFromObject(work))
		})).
		Watches(&api.WorkPlacement{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, placement client.Object) []ctrl.Request {
			return r.withSiblings(ctx, index.WorkOf(placement.(*api.WorkPlacement)))
		})).
		Watches(&api.Destination{}, handler.EnqueueRequestsFromMapFunc(r.affectedBy),
			builder.WithPredicates(loop.AfterStart, predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		Watches(&api.Promise{}, handler.Funcs{
			CreateFunc: func(ctx context.Context, created event.CreateEvent, _ loop.Queue) {
				r.promiseChanged(ctx, &api.Promise{}, created.Object.(*api.Promise))
			},
			UpdateFunc: func(ctx context.Context, update event.UpdateEvent, _ loop.Queue) {
				r.promiseChanged(ctx, update.ObjectOld.(*api.Promise), update.ObjectNew.(*api.Promise))
			},
		}, builder.WithPredicates(loop.AfterStart)).
		WatchesRawSource(&r.books.waker).WithOptions(loop.Options()).
		Complete(&loop.Of[*api.Work]{Get: loop.Cached(clients, &api.Work{}), Exists: r.reconcile, Gone: r.books.forget})
}

func (r *reconciler) reconcile(ctx context.Context, work *api.Work) (ctrl.Result, error) {
	var placements api.WorkPlacementList
	if err := r.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work))); err != nil {
		return ctrl.Result{}, err
	}
	if work.DeletionTimestamp != nil {
		return r.finalize(ctx, work, placements.Items)
	}
	var promise api.Promise
	if err := r.Get(ctx, client.ObjectKey{Name: work.Spec.PromiseName}, &promise, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	}
	seen, err := r.observe(ctx, work, &promise, placements.Items)
	var decision schedule.Decision
	if err == nil {
		decision, err = r.books.decide(ctx, work, seen)
	}
	if err == nil {
		held := stageOf(&promise).holdBack(work, seen, &decision)
		err = r.apply(ctx, work, seen, decision, held)
	}
	if loop.Passing(err) {
		return ctrl.Result{}, err
	}
	before := scheduling(work)
	saving := r.EditStatus(ctx, work, func() { summarize(work, placements.Items, decision, err) })
	if saving == nil {
		r.announce(ctx, before, work, decision)
	}
	return ctrl.Result{}, errors.Join(err, saving)
}

// observe takes a blank Promise for a Work that has none.
func (r *reconciler) observe(ctx context.Context, work *api.Work, promise *api.Promise, placements []api.WorkPlacement) (schedule.Observed, error) {
	seen := schedule.Observed{Placements: placements, Policy: promise.Spec.Placement, Moves: schedule.MovesOf(work), Reasons: schedule.ReasonsOf(work)}
	var err error
	if seen.Choices, err = schedule.ChoicesOf(work); err != nil {
		return seen, err
	}
	if seen.Destinations, err = r.fleetFor(ctx, work, seen); err != nil {
		return seen, err
	}
	owner, owned := index.OwnerOf(work)
	if !owned || owner.IsPromise() || !seen.Policy.KeepTogether && !seen.Policy.Movable && seen.Policy.Copies == 0 && len(seen.Moves) == 0 {
		return seen, nil
	}
	var siblings api.WorkList
	err = r.List(ctx, &siblings, index.WorksOf(owner), client.UnsafeDisableDeepCopy)
	for i := range siblings.Items {
		if other := &siblings.Items[i]; other.UID != work.UID && other.DeletionTimestamp == nil {
			var theirs api.WorkPlacementList
			err = errors.Join(err, r.List(ctx, &theirs, index.PlacementsOf(client.ObjectKeyFromObject(other)), client.UnsafeDisableDeepCopy))
			seen.Others = append(seen.Others, schedule.Other{Work: other, Placements: theirs.Items})
		}
	}
	// Caches list in any order, and a cause must not change with it.
	slices.SortFunc(seen.Others, func(a, b schedule.Other) int { return cmp.Compare(a.Work.Name, b.Work.Name) })
	return seen, err
}

// fleetFor gives the Destinations that bear on a Work. They are the cache's own.
func (r *reconciler) fleetFor(ctx context.Context, work *api.Work, seen schedule.Observed) ([]api.Destination, error) {
	var fleet api.DestinationList
	bound, settled := schedule.Bound(work, seen)
	for name := range bound {
		var destination api.Destination
		if err := r.Get(ctx, client.ObjectKey{Name: name}, &destination, client.UnsafeDisableDeepCopy); err == nil {
			fleet.Items, settled = append(fleet.Items, destination), settled && destination.Spec.Drain == nil
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	if settled {
		return fleet.Items, nil
	}
	err := r.List(ctx, &fleet, client.UnsafeDisableDeepCopy)
	return fleet.Items, err
}

func (r *reconciler) finalize(ctx context.Context, work *api.Work, placements []api.WorkPlacement) (result ctrl.Result, _ error) {
	if len(placements) == 0 {
		var live api.WorkPlacementList
		if err := r.ListRecent(ctx, &live, client.InNamespace(work.Namespace), client.MatchingLabels{api.WorkLabel: names.Label(work.Name)}); err != nil {
			return result, err
		}
		// If it is the list that is behind, no event will follow.
		placements, result.RequeueAfter = live.Items, time.Second
	}
	if len(placements) > 0 {
		err := eachAtOnce(placements, func(placement api.WorkPlacement) error { return r.Remove(ctx, &placement) })
		return result, errors.Join(err, r.EditStatus(ctx, work, func() { summarizeRemoval(work, placements) }))
	}
	if err := workload.Sweep(ctx, r.Live, work, nil); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.Edit(ctx, work, func() { kube.Release(work) })
}
