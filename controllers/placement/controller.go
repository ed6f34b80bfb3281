// Package placement writes each WorkPlacement's files to its Destination's
// store, follows them to the worker, and removes them again. It never publishes
// from a partial view: while anything is missing, the store stays as it is.
package placement

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/kube"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=workplacements/status,verbs=patch
// +kubebuilder:rbac:groups=platform.troth.dev,resources=placementreports,verbs=get;list;watch;delete

const ownerKind = "WorkPlacement"

type reconciler struct {
	kube.Clients
	stores *statestore.Registry
	// announce tells a Destination's agent of a new revision.
	announce func(destination *api.Destination, revision string)
	waker    loop.Waker
	// changes holds each placement's latest *change.
	changes sync.Map
	ledgers ledgers
	// aggregates maps a Destination's UID to its *aggregate.
	aggregates sync.Map
	recorder   events.EventRecorder
}

// Setup adds the controller.
func Setup(ctx context.Context, mgr ctrl.Manager, clients kube.Clients, stores *statestore.Registry, recorder events.EventRecorder, announce func(*api.Destination, string)) error {
	r := &reconciler{Clients: clients, stores: stores, recorder: recorder, announce: announce, ledgers: ledgers{byDestination: map[types.UID]*ledger{}}}
	stores.Subscribe(aggregateKind, statestore.Subscriber{
		Outcome: func(destination client.ObjectKey) { r.wake(r.placementsOn(ctx, destination.Name)) },
		Store:   func(api.StateStoreReference) {},
	})
	stores.Subscribe(ownerKind, statestore.Subscriber{
		Outcome: r.waker.Wake,
		Store: func(store api.StateStoreReference) {
			for _, destination := range loop.Requests(ctx, r, &api.DestinationList{}, index.DestinationsIn(store)) {
				r.wake(r.placementsOn(ctx, destination.Name))
			}
		},
	})
	return ctrl.NewControllerManagedBy(mgr).For(&api.WorkPlacement{}).
		Watches(&api.WorkPlacement{}, handler.Funcs{DeleteFunc: func(ctx context.Context, deleted event.DeleteEvent, _ loop.Queue) {
			r.wake(loop.Requests(ctx, r, &api.WorkPlacementList{}, index.PlacementsBeside(deleted.Object.(*api.WorkPlacement))))
		}}).
		Watches(&api.Work{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, work client.Object) []ctrl.Request {
			return loop.Requests(ctx, r, &api.WorkPlacementList{}, index.PlacementsOf(client.ObjectKeyFromObject(work)))
		}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, keepingChanged))).
		Watches(&api.Destination{}, handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, destination client.Object) []ctrl.Request {
			return r.placementsOn(ctx, destination.GetName())
		}), builder.WithPredicates(predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, agentChanged))).
		Watches(&api.Destination{}, handler.Funcs{DeleteFunc: func(_ context.Context, deleted event.DeleteEvent, _ loop.Queue) { r.forgetDestination(deleted.Object) }}).
		Watches(&troth.PlacementReport{}, handler.EnqueueRequestsFromMapFunc(r.reportedOn)).
		WatchesRawSource(&r.waker).WithOptions(loop.Options()).
		Complete(&loop.Of[*api.WorkPlacement]{Get: loop.Cached(clients, &api.WorkPlacement{}), Exists: r.reconcile, Gone: r.forget})
}

func (r *reconciler) wake(requests []ctrl.Request) {
	for _, request := range requests {
		r.waker.Wake(request.NamespacedName)
	}
}

func (r *reconciler) placementsOn(ctx context.Context, destination string) []ctrl.Request {
	return loop.Requests(ctx, r, &api.WorkPlacementList{}, index.PlacementsOn(destination))
}

func (r *reconciler) reportedOn(ctx context.Context, object client.Object) []ctrl.Request {
	if object.GetName() == troth.StoreReportName {
		if found := loop.Requests(ctx, r, &api.DestinationList{}, index.DestinationReportingIn(object.GetNamespace())); len(found) > 0 {
			return r.placementsOn(ctx, found[0].Name)
		}
	}
	namespace, name, found := strings.Cut(object.(*troth.PlacementReport).Report.Placement, "/")
	if !found {
		return nil
	}
	return []ctrl.Request{{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}}}
}

func (r *reconciler) reconcile(ctx context.Context, placement *api.WorkPlacement) (ctrl.Result, error) {
	destination, err := r.destinationOf(ctx, placement)
	if err != nil {
		return ctrl.Result{}, err
	}
	if placement.DeletionTimestamp != nil {
		if waiting, err := r.awaitDependants(ctx, placement); waiting || err != nil {
			return ctrl.Result{RequeueAfter: dependantsRecheck}, err
		}
		err = r.finalize(ctx, placement, destination)
		return ctrl.Result{RequeueAfter: r.recheck(destination)}, err
	}
	if err := r.Edit(ctx, placement, func() { kube.Hold(placement) }); err != nil {
		return ctrl.Result{}, err
	}
	seen, err := r.publish(ctx, placement, destination)
	if loop.Passing(err) {
		return ctrl.Result{}, err
	}
	before := placement.Status.DeepCopy()
	saving := r.EditStatus(ctx, placement, func() { summarize(placement, seen) })
	if saving == nil {
		r.tell(ctx, before, placement)
	}
	again := r.recheck(destination)
	if seen.keyed {
		again = cmp.Or(again, keyRecheck)
	}
	return ctrl.Result{RequeueAfter: again}, errors.Join(err, saving)
}

// destinationOf gives nil for a Destination that has gone, or is going and leaves its files.
func (r *reconciler) destinationOf(ctx context.Context, placement *api.WorkPlacement) (*api.Destination, error) {
	if placement.Spec.TargetDestinationName == "" {
		return nil, nil
	}
	destination := &api.Destination{}
	err := r.Find(ctx, client.ObjectKey{Name: placement.Spec.TargetDestinationName}, destination)
	if apierrors.IsNotFound(err) || destination.DeletionTimestamp != nil && destination.Spec.Cleanup != api.CleanupAll {
		return nil, nil
	}
	return destination, err
}
