// Package work schedules each Work: it records which Destinations were chosen,
// keeps one WorkPlacement for each choice, and sums up how they fare.
package work

import (
	"context"
	"errors"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
}

// Setup adds the controller.
func Setup(mgr ctrl.Manager, clients kube.Clients, recorder events.EventRecorder) error {
	r := &reconciler{clients, recorder}
	return ctrl.NewControllerManagedBy(mgr).For(&api.Work{}).
		Watches(&api.WorkPlacement{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, placement client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: index.WorkOf(placement.(*api.WorkPlacement))}}
		})).
		Watches(&api.Destination{}, handler.EnqueueRequestsFromMapFunc(r.affectedBy),
			builder.WithPredicates(loop.AfterStart, predicate.Or[client.Object](predicate.LabelChangedPredicate{}, predicate.GenerationChangedPredicate{}))).
		WithOptions(loop.Options()).
		Complete(&loop.Of[*api.Work]{Get: loop.Cached(clients, &api.Work{}), Exists: r.reconcile})
}

// affectedBy leaves out the output of requests that has settled elsewhere.
func (r *reconciler) affectedBy(ctx context.Context, destination client.Object) []ctrl.Request {
	var works api.WorkList
	if err := r.List(ctx, &works, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Listing the Works that a Destination affects")
	}
	var requests []ctrl.Request
	for i := range works.Items {
		if work := &works.Items[i]; !settledElsewhere(work, destination.GetName()) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(work)})
		}
	}
	return requests
}

func settledElsewhere(work *api.Work, destination string) bool {
	if work.Spec.ResourceName == "" || work.Status.ObservedGeneration != work.Generation {
		return false
	}
	for _, placed := range work.Status.Destinations {
		if !placed.Ready || placed.Name == destination {
			return false
		}
	}
	return true
}

func (r *reconciler) reconcile(ctx context.Context, work *api.Work) (ctrl.Result, error) {
	var placements api.WorkPlacementList
	if err := r.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work))); err != nil {
		return ctrl.Result{}, err
	}
	if work.DeletionTimestamp != nil {
		return r.finalize(ctx, work, placements.Items)
	}
	seen, err := r.observe(ctx, work, placements.Items)
	var decision schedule.Decision
	if err == nil {
		decision = schedule.Plan(work, seen)
		err = r.apply(ctx, work, seen, decision)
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

func (r *reconciler) observe(ctx context.Context, work *api.Work, placements []api.WorkPlacement) (schedule.Observed, error) {
	seen := schedule.Observed{Placements: placements, Siblings: sets.New[string]()}
	var err error
	if seen.Choices, err = schedule.ChoicesOf(work); err != nil {
		return seen, err
	}
	if seen.Destinations, err = r.fleetFor(ctx, work, seen); err != nil {
		return seen, err
	}

	owner, owned := index.OwnerOf(work)
	if !owned || owner.IsPromise() {
		return seen, nil
	}
	var siblings api.WorkList
	err = r.List(ctx, &siblings, index.WorksOf(owner), client.UnsafeDisableDeepCopy)
	for i := range siblings.Items {
		// A sibling reports its own unreadable choices.
		choices, _ := schedule.ChoicesOf(&siblings.Items[i])
		for chosen := range maps.Values(choices) {
			seen.Siblings.Insert(chosen...)
		}
	}
	return seen, err
}

// fleetFor gives the Destinations that bear on a Work. They are the cache's own.
func (r *reconciler) fleetFor(ctx context.Context, work *api.Work, seen schedule.Observed) ([]api.Destination, error) {
	var fleet api.DestinationList
	bound, settled := schedule.Bound(work, seen)
	if !settled {
		err := r.List(ctx, &fleet, client.UnsafeDisableDeepCopy)
		return fleet.Items, err
	}
	for name := range bound {
		var destination api.Destination
		if err := r.Get(ctx, client.ObjectKey{Name: name}, &destination, client.UnsafeDisableDeepCopy); err == nil {
			fleet.Items = append(fleet.Items, destination)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return fleet.Items, nil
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
