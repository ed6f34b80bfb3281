// Package request reconciles the requests of Promises. Each Promise's kind has
// a controller of its own, which starts and stops while the manager runs.
package request

import (
	"context"
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
)

type reconciler struct {
	engine   *workflow.Engine
	promise  string
	resource schema.GroupVersionResource
}

func (r *reconciler) reconcile(ctx context.Context, object *unstructured.Unstructured) (ctrl.Result, error) {
	var promise api.Promise
	if err := r.engine.Get(ctx, client.ObjectKey{Name: r.promise}, &promise, client.UnsafeDisableDeepCopy); err != nil {
		// This controller is about to be stopped.
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	s, err := r.engine.NewSubject(object, r.resource, &promise)
	if err != nil {
		return ctrl.Result{}, err
	}
	paused := workflow.Labelled(object, api.PausedLabel) || workflow.Labelled(&promise, api.PausedLabel)
	if object.GetDeletionTimestamp() != nil {
		return r.finalize(ctx, s, paused)
	}
	if err := s.EditMetadata(ctx, func(object client.Object) {
		controllerutil.AddFinalizer(object, api.CleanupFinalizer)
		workflow.SetLabel(object, api.PromiseNameLabel, r.promise)
	}); err != nil {
		return ctrl.Result{}, err
	}

	offer := offerOf(&promise)
	gate := workflow.Gate{Paused: paused, Held: !offer.open, Closing: promise.DeletionTimestamp != nil}
	return r.engine.Reconcile(ctx, s, gate, func(standing workflow.Standing) {
		notePromise(s, standing, offer)
		s.SetReady(s.Assess(standing, paused, offer.why))
	})
}

// offer is whether a Promise serves requests.
type offer struct {
	open bool
	// undecided is true until the Promise's controller has seen its latest spec.
	undecided bool
	why       loop.Verdict
}

func offerOf(promise *api.Promise) offer {
	ready := promise.Status.Troth.Ready
	switch {
	case promise.DeletionTimestamp != nil:
		return offer{why: loop.False(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is being deleted", promise.Name))}
	case ready == nil || ready.ObservedGeneration != promise.Generation:
		return offer{undecided: true, why: loop.Unknown(api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is being updated", promise.Name))}
	case promise.Status.Status != api.PromiseAvailable:
		// Whoever made the request may not be able to read the Promise.
		why := loop.VerdictOf(ready)
		if why.Reason == api.PipelineFailingReason || why.Reason == api.PipelineFailedReason {
			why.Message = "Its own pipeline is failing. The log is on the Promise, since it may hold the platform's secrets"
		}
		why.Reason, why.Message = api.PromiseUnavailableReason, fmt.Sprintf("Promise %s is unavailable: %s", promise.Name, why.Message)
		return offer{why: why}
	}
	return offer{open: true}
}

// notePromise keeps Kratix's PromiseAvailable, which a request has only once it has had to wait.
func notePromise(s *workflow.Subject, standing workflow.Standing, promise offer) {
	switch {
	case standing.Held && !promise.open && !promise.undecided:
		s.Set(api.PromiseAvailableCondition, loop.False("PromiseRequirementsNotInstalled", "Promise Requirements are not installed"))
		// A request that is up to date may not run again, and would lose its pipeline's message.
		if s.Status.ObservedGeneration != s.Object.GetGeneration() {
			s.Status.Message = "Pending"
		}
	case promise.open && apimeta.FindStatusCondition(s.Status.Conditions, api.PromiseAvailableCondition) != nil:
		s.Set(api.PromiseAvailableCondition, loop.True("PromiseAvailable", "Promise Requirements are met"))
	}
}

func (r *reconciler) finalize(ctx context.Context, s *workflow.Subject, paused bool) (ctrl.Result, error) {
	if !controllerutil.ContainsFinalizer(s.Object, api.CleanupFinalizer) {
		return ctrl.Result{}, nil
	}
	if done, result, err := r.engine.RunDeleteWorkflow(ctx, s, workflow.Gate{Paused: paused}, loop.Verdict{}); !done || err != nil {
		return result, err
	}
	if gone, err := r.engine.RemoveOutput(ctx, s); !gone {
		return ctrl.Result{}, err
	}
	if err := r.engine.Executor.Prune(ctx, s.Owner, 0); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, s.Release(ctx)
}
