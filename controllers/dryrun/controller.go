// Package dryrun previews a request. It has the pipelines run once for a temporary
// one, and writes how their output differs from the live request's, which it only reads.
package dryrun

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=dryruns,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=platform.kratix.io,resources=dryruns/status,verbs=patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=dryruns/finalizers,verbs=update

// Reasons of Completed.
const (
	writtenReason        = "SummaryWritten"
	disabledReason       = "FeatureDisabled"
	invalidRequestReason = "InvalidRequest"
	runningReason        = "InProgress"
	troubleReason        = "Retrying"
)

type reconciler struct {
	*workflow.Engine
	kinds *request.Kinds
}

// Setup adds the controller. It runs with the feature off too, to say so and to clean up.
func Setup(mgr ctrl.Manager, engine *workflow.Engine, kinds *request.Kinds) error {
	r, waker := &reconciler{engine, kinds}, &loop.Waker{}
	kinds.Observe(func(_ string, changed *request.Cached) {
		if owner := metav1.GetControllerOf(changed); owner != nil && owner.Kind == api.DryRunKind {
			waker.Wake(client.ObjectKey{Namespace: changed.GetNamespace(), Name: owner.Name})
		}
	})
	return ctrl.NewControllerManagedBy(mgr).For(&api.DryRun{}).Owns(&api.DryRun{}).Owns(&api.Work{}).
		Watches(&api.Promise{}, handler.EnqueueRequestsFromMapFunc(r.waiting)).
		Watches(&api.Destination{}, handler.EnqueueRequestsFromMapFunc(r.waiting)).
		WatchesRawSource(waker).WithOptions(loop.Options()).
		Complete(&loop.Of[*api.DryRun]{Get: loop.Cached(engine, &api.DryRun{}), Exists: r.reconcile})
}

// waiting gives the DryRuns that have something left to do.
func (r *reconciler) waiting(ctx context.Context, _ client.Object) (requests []ctrl.Request) {
	var all api.DryRunList
	if err := r.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Listing the DryRuns that a change affects")
	}
	for i := range all.Items {
		if run := &all.Items[i]; run.DeletionTimestamp != nil || !finished(run) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(run)})
		}
	}
	return requests
}

func condition(run *api.DryRun, conditionType string) loop.Verdict {
	return loop.VerdictOf(apimeta.FindStatusCondition(run.Status.Conditions, conditionType))
}

// finished reports whether a DryRun has its result, which nothing changes afterwards.
func finished(run *api.DryRun) bool {
	completed := condition(run, api.CompletedCondition)
	return completed.Holds() || completed.Reason == api.PipelineFailedReason
}

// progress is how far a DryRun has come.
type progress struct {
	completed loop.Verdict
	parts     parts
	// recheck is the time until something happens that no watch tells of.
	recheck time.Duration
}

func (r *reconciler) reconcile(ctx context.Context, run *api.DryRun) (ctrl.Result, error) {
	if run.DeletionTimestamp != nil {
		return r.finalize(ctx, run)
	}
	if err := r.Edit(ctx, run, func() { kube.Hold(run) }); err != nil || finished(run) {
		return ctrl.Result{}, err
	}
	now, err := r.advance(ctx, run)
	if loop.Passing(err) {
		return ctrl.Result{}, err
	} else if err != nil {
		now.completed = loop.False(troubleReason, err.Error())
	}
	var news bool
	saving := r.EditStatus(ctx, run, func() {
		news = now.completed.Set(&run.Status.Conditions, api.CompletedCondition, run.Generation)
		if run.Status.Components = now.parts.listed(); now.parts.verdict == (loop.Verdict{}) {
			apimeta.RemoveStatusCondition(&run.Status.Conditions, api.ComponentsSucceededCondition)
		} else {
			now.parts.verdict.Set(&run.Status.Conditions, api.ComponentsSucceededCondition, run.Generation)
		}
	})
	if saving == nil && news && now.completed.Status != metav1.ConditionUnknown {
		now.completed.Announce(r.Recorder, run)
	}
	return ctrl.Result{RequeueAfter: now.recheck}, errors.Join(err, saving)
}

// advance takes the next step: run the pipelines, wait for the components, write the summary.
func (r *reconciler) advance(ctx context.Context, run *api.DryRun) (progress, error) {
	if why, err := r.obstacle(ctx, run); err != nil || why != (loop.Verdict{}) {
		return progress{completed: why}, err
	}
	made, err := r.inventory(ctx, run)
	if errors.Is(err, errNotServed) {
		return progress{completed: loop.Unknown(api.PromiseUnavailableReason, err.Error()), recheck: servingRecheck}, nil
	} else if err != nil {
		return progress{}, err
	}
	if outdated := made.apartFrom(attemptOf(run)); len(outdated) > 0 {
		return progress{completed: loop.Unknown(runningReason, "Removing what was made for an earlier spec")}, r.remove(ctx, made, outdated)
	}
	if made.request == nil {
		return r.start(ctx, run)
	}
	if verdict, err := standing(made.request); err != nil || !verdict.Holds() {
		return progress{completed: verdict}, err
	}
	return r.conclude(ctx, run, made)
}

// obstacle says what keeps a DryRun from starting, if anything.
func (r *reconciler) obstacle(ctx context.Context, run *api.DryRun) (loop.Verdict, error) {
	if !r.Settings.Features.DryRun {
		return loop.False(disabledReason, fmt.Sprintf("Dry runs are off; set featureFlags.dryRun to true in ConfigMap %s/%s, and restart the manager",
			api.SystemNamespace, settings.ConfigMapName)), nil
	}
	if run.Spec.ResourceRequestRef.Name == "" {
		return loop.False(invalidRequestReason, "spec.resourceRequestRef.name is empty; name the request, which need not exist yet"), nil
	}
	var destinations api.DestinationList
	if err := r.List(ctx, &destinations, client.MatchingLabels{api.DryRunLabel: "true"}); err != nil {
		return loop.Verdict{}, err
	}
	if len(destinations.Items) == 0 {
		return loop.False(string(api.DeliveryNoDestination), fmt.Sprintf("No Destination has the label %s=true; register one that no worker syncs from", api.DryRunLabel)), nil
	}
	var promise api.Promise
	name := run.Spec.PromiseRef.Name
	switch err := r.Get(ctx, client.ObjectKey{Name: name}, &promise, client.UnsafeDisableDeepCopy); {
	case apierrors.IsNotFound(err):
		return loop.False(api.PromiseUnavailableReason, fmt.Sprintf("Promise %q is not installed; install it, or correct spec.promiseRef.name", name)), nil
	case err != nil:
		return loop.Verdict{}, err
	case promise.DeletionTimestamp != nil:
		return loop.False(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is being deleted", name)), nil
	case promise.Status.Kind == "":
		return loop.False(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s serves no API, or does not yet", name)), nil
	}
	return loop.Verdict{}, nil
}

// conclude previews the components of a request whose pipelines have run, and writes the summary.
func (r *reconciler) conclude(ctx context.Context, run *api.DryRun, made inventory) (progress, error) {
	proposed, err := r.output(ctx, temporaryOwner(run))
	if err != nil {
		return progress{}, err
	}
	// Time spent waiting for the flag, a Destination or the Promise does not count.
	left := time.Until(made.request.GetCreationTimestamp().Add(componentsTimeout))
	var now progress
	if now.parts, err = r.previewParts(ctx, run, proposed, made.children, left <= 0); err != nil {
		return now, err
	}
	if now.parts.verdict.Status == metav1.ConditionUnknown {
		now.completed, now.recheck = loop.Unknown(runningReason, now.parts.verdict.Message), left
		return now, nil
	}
	now.completed, err = r.publish(ctx, run, made, proposed, now.parts)
	return now, err
}
