// Package promise installs Promises: it serves each one's API, delivers its
// dependencies and runs its own workflow. Deleting one undoes all that, in order.
package promise

import (
	"cmp"
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/rollout"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=promises,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=promises/status,verbs=patch

type reconciler struct {
	*workflow.Engine
	kinds     *request.Kinds
	converter *conversion.Endpoint
}

// Setup adds the controller.
func Setup(mgr ctrl.Manager, engine *workflow.Engine, kinds *request.Kinds, converter *conversion.Endpoint) error {
	r := &reconciler{Engine: engine, kinds: kinds, converter: converter}
	kinds.Observe(r.requestChanged)
	if err := mgr.Add(manager.RunnableFunc(engine.KeepSweeping)); err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).For(&api.Promise{}).
		Watches(&api.Promise{}, r.each(func(promise *api.Promise, changed client.Object) bool {
			return requirementOn(promise, changed.GetName()) != nil || requirementOn(changed.(*api.Promise), promise.Name) != nil
		})).
		Watches(&api.PromiseRevision{}, r.each(func(promise *api.Promise, revision client.Object) bool {
			return requirementOn(promise, revision.(*api.PromiseRevision).Spec.PromiseRef.Name) != nil
		})).
		Watches(&api.PromiseRevision{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, revision client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKey{Name: revision.(*api.PromiseRevision).Spec.PromiseRef.Name}}}
		})).
		Watches(&apiextensionsv1.CustomResourceDefinition{}, r.each(func(promise *api.Promise, crd client.Object) bool {
			// A Promise that was refused a kind gets it once its owner has gone.
			wanted := r.Definitions.Of(promise).CRD
			return crd.GetLabels()[api.PromiseNameLabel] == promise.Name || wanted != nil && wanted.Name == crd.GetName()
		})).
		WatchesRawSource(&engine.Hub.Promises).WithOptions(loop.Options()).
		Complete(&loop.Of[*unstructured.Unstructured]{Get: r.get, Exists: r.reconcile, Gone: r.forget})
}

// Check says why a Promise would be reported as invalid, as far as its spec alone tells.
func Check(promise *api.Promise) error { return definition.Read(promise).Invalid }

// each reconciles the Promises that a changed object concerns.
func (r *reconciler) each(concerns func(promise *api.Promise, changed client.Object) bool) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, changed client.Object) (requests []ctrl.Request) {
		var promises api.PromiseList
		if err := r.List(ctx, &promises, client.UnsafeDisableDeepCopy); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Listing the Promises that a change affects")
		}
		for i := range promises.Items {
			if promise := &promises.Items[i]; concerns(promise, changed) {
				requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(promise)})
			}
		}
		return requests
	})
}

// get gives a Promise in the form that it shares with requests.
func (r *reconciler) get(ctx context.Context, key client.ObjectKey) (*unstructured.Unstructured, error) {
	var promise api.Promise
	if err := r.Get(ctx, key, &promise); err != nil {
		return nil, err
	}
	promise.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&promise)
	return &unstructured.Unstructured{Object: fields}, err
}

func (r *reconciler) forget(ctx context.Context, key client.ObjectKey) error {
	owner := pipelines.Owner{Promise: key.Name}
	r.kinds.Stop(key.Name)
	r.Definitions.Forget(key.Name)
	r.Hub.Dismiss(owner)
	revisions, err := r.Revisions(ctx, key.Name)
	return errors.Join(err, r.releaseRevisions(ctx, revisions), r.Executor.Prune(ctx, owner, 0))
}

func (r *reconciler) reconcile(ctx context.Context, object *unstructured.Unstructured) (ctrl.Result, error) {
	var promise api.Promise
	if err := r.Get(ctx, client.ObjectKeyFromObject(object), &promise, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if promise.ResourceVersion != object.GetResourceVersion() {
		return ctrl.Result{}, loop.ErrStale
	}
	s, err := r.NewSubject(object, api.GroupVersion.WithResource("promises"), &promise)
	if err != nil {
		return ctrl.Result{}, err
	}
	revisions, err := r.Revisions(ctx, promise.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	s.Terms, _ = r.TermsAt(&promise, revisions, promise.CurrentVersion())
	seen := observed{paused: workflow.Labelled(object, api.PausedLabel)}
	if seen.blocked, err = r.Recover(ctx, s, "", func(client.Object) {}); err != nil {
		return ctrl.Result{}, err
	}
	if promise.DeletionTimestamp != nil {
		return r.finalize(ctx, s, seen.paused)
	}
	if err := startRound(ctx, s, seen.paused); err != nil {
		return ctrl.Result{}, err
	}

	retry := r.install(ctx, s, &seen, func() error {
		if err := r.beginRollout(ctx, s, &promise, revisions); err != nil {
			return err
		}
		if err := r.keepRevisions(ctx, s, &promise, revisions); err != nil {
			return err
		}
		return r.followRollout(s, &promise, revisions)
	})
	if loop.Passing(retry) {
		return ctrl.Result{}, retry
	}
	if seen.requirements, err = r.requirements(ctx, promise.Spec.RequiredPromises); err != nil {
		return ctrl.Result{}, err
	}
	if seen.dependants, err = r.dependants(ctx, promise.Name); err != nil {
		return ctrl.Result{}, err
	}
	gate := workflow.Gate{Paused: seen.paused, Held: seen.blocked != loop.Verdict{}}
	if gate.Held || gate.Paused {
		retry = cmp.Or(retry, r.followRollout(s, &promise, revisions))
	}
	var works []api.Work
	var step rollout.Step
	var rolling error
	result, err := r.Reconcile(ctx, s, gate, func(standing workflow.Standing) {
		standing.Works = seen.withDependencies(standing.Works)
		works = standing.Works
		ready := summarize(s, standing, seen)
		if s.Status.Troth.Rollout != nil && !gate.Held && !gate.Paused {
			step, rolling = r.advanceRollout(ctx, s, &promise, standing)
			ready = rollout.Verdict(s.Status.Troth.Rollout, ready)
		}
		s.SetReady(ready)
		r.notePools(s, revisions)
	})
	if err == nil {
		rolling = errors.Join(rolling, r.admit(ctx, promise.Name, s.Status.Troth.Rollout, step.Batch))
	}
	result.RequeueAfter = loop.Sooner(result.RequeueAfter, step.After)
	if s.Restored() {
		result.RequeueAfter = workflow.RestoreRecheck
	}
	return result, errors.Join(retry, err, rolling, r.Checkpoint(ctx, s, works))
}

// startRound answers the label that runs every request again. The requests follow the status, so a restart loses none.
func startRound(ctx context.Context, s *workflow.Subject, paused bool) error {
	if paused || !workflow.Labelled(s.Object, api.ReconcileResourcesLabel) {
		return nil
	}
	s.Status.Troth.RequestsRound = names.ID(string(s.Object.GetUID()), s.Object.GetResourceVersion())
	s.Announce(loop.True("ReconcilingResources", "Running the workflow of every request again"))
	if err := s.Save(ctx); err != nil {
		return err
	}
	return s.EditMetadata(ctx, func(object client.Object) { workflow.SetLabel(object, api.ReconcileResourcesLabel, "") })
}

// install serves the API, keeps the revisions and publishes the static dependencies. It
// records in seen what keeps it from that, and gives an error if a retry might help.
func (r *reconciler) install(ctx context.Context, s *workflow.Subject, seen *observed, keepRevisions func() error) (err error) {
	// The requests of a Promise that has become invalid still need their controller.
	invalid := s.Definition.Invalid
	seen.crd, err = r.serve(ctx, s, !seen.paused && invalid == nil)
	if invalid != nil && (err == nil || errors.Is(err, errNotServedYet)) {
		err = refusal{invalid}
	}
	if err == nil && !seen.paused {
		// A spec that was refused never replaces the revision that works.
		if err = keepRevisions(); err == nil && !s.Restored() {
			seen.dependencies, err = r.PublishDependencies(ctx, s)
		}
	}
	switch {
	case err == nil:
	case errors.As(err, &refusal{}):
		seen.blocked = loop.False(api.InvalidPromiseReason, err.Error())
		return nil
	case errors.Is(err, errNotServedYet):
		seen.blocked = loop.Unknown(api.InstallingReason, "Waiting for the API server to serve the API")
		return nil
	default:
		seen.blocked = loop.False(api.InstallingReason, err.Error())
	}
	return err
}
