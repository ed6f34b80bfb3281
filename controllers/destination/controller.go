// Package destination prepares each Destination: its canary files, and its
// agent's place on the platform. It reports whether the Destination can be written to.
package destination

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/apis/meta"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=destinations,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=destinations/status,verbs=patch

const (
	ownerKind      = "Destination"
	notReadyReason = "DestinationNotReady"
)

// Reconciler reconciles Destinations.
type Reconciler struct {
	clients  kube.Clients
	stores   *statestore.Registry
	recorder events.EventRecorder
	waker    loop.Waker
	// revisions holds, for each Destination, the latest revision that its agent should pull.
	revisions sync.Map
	// enrolled holds the UIDs of the Destinations whose agents' rights were checked lately.
	enrolled *cache.Expiring
	contacts contacts
}

// Setup adds the controller.
func Setup(ctx context.Context, mgr ctrl.Manager, clients kube.Clients, stores *statestore.Registry, recorder events.EventRecorder) (*Reconciler, error) {
	r := &Reconciler{clients: clients, stores: stores, recorder: recorder, enrolled: cache.NewExpiring(), contacts: contacts{byDestination: map[string]contact{}}}
	stores.Subscribe(ownerKind, statestore.Subscriber{
		Outcome: r.waker.Wake,
		Store: func(store api.StateStoreReference) {
			for _, request := range loop.Requests(ctx, clients, &api.DestinationList{}, index.DestinationsIn(store)) {
				r.waker.Wake(request.NamespacedName)
			}
		},
	})
	return r, ctrl.NewControllerManagedBy(mgr).For(&api.Destination{}).
		Watches(&api.WorkPlacement{}, handler.Funcs{CreateFunc: r.placementCreated, UpdateFunc: r.placementUpdated, DeleteFunc: func(_ context.Context, deleted event.DeleteEvent, _ loop.Queue) {
			r.waker.Wake(client.ObjectKey{Name: deleted.Object.(*api.WorkPlacement).Spec.TargetDestinationName})
		}}).
		Watches(&api.Work{}, handler.Funcs{UpdateFunc: r.workUpdated}).
		Watches(&coordinationv1.Lease{}, handler.Funcs{CreateFunc: r.leaseCreated, UpdateFunc: r.leaseUpdated}).
		WatchesRawSource(&r.waker).WithOptions(loop.Options()).
		Complete(&loop.Of[*api.Destination]{Get: loop.Cached(clients, &api.Destination{}), Exists: r.reconcile, Gone: r.forget})
}

// Written tells a Destination's agent that there is a new revision to pull.
func (r *Reconciler) Written(destination *api.Destination, revision string) {
	if destination.Spec.Agent != nil {
		r.revisions.Store(destination.Name, revision)
		r.waker.Wake(client.ObjectKeyFromObject(destination))
	}
}

func (r *Reconciler) forget(_ context.Context, key client.ObjectKey) error {
	r.stores.Forget(statestore.Owner{Kind: ownerKind, ObjectKey: key})
	r.revisions.Delete(key.Name)
	r.contacts.forget(key.Name)
	return nil
}

func (r *Reconciler) reconcile(ctx context.Context, destination *api.Destination) (ctrl.Result, error) {
	if destination.DeletionTimestamp != nil {
		err := r.finalize(ctx, destination)
		return r.nextLook(destination), err
	}
	if err := r.dismissAgent(ctx, destination); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.clients.Edit(ctx, destination, func() {
		setFinalizer(destination, api.DestinationCleanupFinalizer, destination.Spec.Cleanup == api.CleanupAll)
		setFinalizer(destination, api.CleanupFinalizer, destination.Spec.Agent != nil)
		// Its shared file needs guarding from the moment that it is restored, before any of its Works is.
		if destination.Spec.Filepath.Mode == api.FilepathModeAggregated && !kube.Restored(api.DestinationKind, destination) {
			kube.Identify(api.DestinationKind, destination)
		}
	}); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.enrolAgent(ctx, destination); err != nil {
		return ctrl.Result{}, errors.Join(err, r.report(ctx, destination, loop.False(notReadyReason, err.Error())))
	}
	err := r.report(ctx, destination, r.writeCanaries(ctx, destination))
	return r.nextLook(destination), err
}

func (r *Reconciler) finalize(ctx context.Context, destination *api.Destination) error {
	if destination.Spec.Cleanup == api.CleanupAll && controllerutil.ContainsFinalizer(destination, api.DestinationCleanupFinalizer) {
		if waiting, err := r.empty(ctx, destination); err != nil || !waiting.Holds() {
			return errors.Join(err, r.report(ctx, destination, waiting))
		}
	}
	if err := r.dismissAgent(ctx, destination); err != nil {
		return err
	}
	return r.clients.Edit(ctx, destination, func() {
		setFinalizer(destination, api.DestinationCleanupFinalizer, false)
		setFinalizer(destination, api.CleanupFinalizer, false)
	})
}

// empty removes a Destination's placements and then its canaries. Its verdict holds once they have gone.
func (r *Reconciler) empty(ctx context.Context, destination *api.Destination) (loop.Verdict, error) {
	const wayOut = "; set spec.cleanup to none to delete the Destination and leave its files"
	var placements api.WorkPlacementList
	if err := r.clients.List(ctx, &placements, index.PlacementsOn(destination.Name)); err != nil {
		return loop.Verdict{}, err
	}
	if len(placements.Items) == 0 {
		// The cache may lack one that was made just before the deletion.
		if err := r.clients.ListRecent(ctx, &placements, client.MatchingLabels{api.TargetDestinationLabel: names.Label(destination.Name)}); err != nil {
			return loop.Verdict{}, err
		}
		if slices.ContainsFunc(placements.Items, func(placement api.WorkPlacement) bool {
			return placement.Spec.TargetDestinationName == destination.Name
		}) {
			return loop.Verdict{}, loop.ErrStale
		}
		placements.Items = nil
	}
	// Requests' objects may need an operator among the dependencies in order to go.
	ofRequest := func(placement api.WorkPlacement) bool { return placement.Spec.ResourceName != "" }
	requestsLeft := slices.ContainsFunc(placements.Items, ofRequest)
	if protected := slices.DeleteFunc(slices.Clone(placements.Items), func(placement api.WorkPlacement) bool {
		return !api.IsProtected(placement.Annotations) || destination.Annotations[api.AbandonAnnotation] == "true"
	}); len(protected) > 0 {
		first := slices.MinFunc(protected, func(a, b api.WorkPlacement) int { return cmp.Compare(a.Namespace+"/"+a.Name, b.Namespace+"/"+b.Name) })
		return loop.False(api.DeletingReason, fmt.Sprintf("Nothing is removed while the request %s/%s in %s has the annotation %s; remove that%s",
			first.Spec.PromiseName, first.Spec.ResourceName, first.Namespace, api.ProtectedAnnotation, strings.Replace(wayOut, ";", ", or", 1))), nil
	}
	for _, placement := range placements.Items {
		if requestsLeft && !ofRequest(placement) {
			continue
		}
		if err := r.clients.Remove(ctx, &placement); err != nil {
			return loop.Verdict{}, err
		}
	}
	if len(placements.Items) > 0 {
		return loop.False(api.DeletingReason, fmt.Sprintf("Waiting for the WorkPlacements labelled %s=%s to go%s",
			api.TargetDestinationLabel, names.Label(destination.Name), wayOut)), nil
	}
	verdict := r.writeCanaries(ctx, destination)
	if verdict.Reason != "" && !verdict.Holds() {
		verdict.Message += wayOut
	}
	return verdict, nil
}

// report leaves the condition alone when the verdict is the zero one.
func (r *Reconciler) report(ctx context.Context, destination *api.Destination, verdict loop.Verdict) error {
	heard, err := r.listen(ctx, destination)
	if err != nil {
		return err
	}
	exposing, err := r.exposesSecrets(ctx, destination)
	if err != nil {
		return err
	}
	residents, err := r.residents(ctx, destination)
	if err != nil {
		return err
	}
	var news, agentNews, drainNews bool
	var drained loop.Verdict
	var warning *loop.Verdict
	err = r.clients.EditStatus(ctx, destination, func() {
		if verdict.Reason != "" {
			news = verdict.Set(&destination.Status.Conditions, meta.ReadyCondition, destination.Generation)
		}
		r.brief(destination)
		agentNews = heard.record(destination)
		warning = recordEncryption(destination, exposing)
		drained, drainNews = recordDrain(destination, residents)
	})
	if err == nil && drainNews {
		drained.Announce(r.recorder, destination)
	}
	if err == nil && warning != nil {
		warning.Announce(r.recorder, destination)
	}
	if err == nil && agentNews && delivery.Contact(destination).Status != metav1.ConditionUnknown {
		delivery.Contact(destination).Announce(r.recorder, destination)
	}
	if err != nil || !news {
		return err
	}
	if verdict.Reason = notReadyReason; verdict.Holds() {
		verdict = loop.True("DestinationReady", "Destination is Ready")
	}
	verdict.Announce(r.recorder, destination)
	return nil
}

// brief tells the agent where to report, and what to pull.
func (r *Reconciler) brief(destination *api.Destination) {
	status := &destination.Status
	if destination.Spec.Agent == nil {
		status.Agent = nil
		return
	}
	if _, enrolled := r.enrolled.Get(destination.UID); enrolled && status.Agent == nil {
		status.Agent = &api.AgentStatus{Namespace: names.AgentNamespace(destination.Name)}
	}
	if revision, found := r.revisions.Load(destination.Name); found && status.Agent != nil {
		status.Agent.Revision = revision.(string)
	}
}

func setFinalizer(object client.Object, finalizer string, wanted bool) {
	if wanted {
		controllerutil.AddFinalizer(object, finalizer)
	} else {
		controllerutil.RemoveFinalizer(object, finalizer)
	}
}
