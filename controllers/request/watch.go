package request

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/observation"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

// watch wakes requests when something that they read changes.
func (k *Kinds) watch(ctx context.Context, informers cache.Informers) error {
	wake := func(requests ...pipelines.Owner) {
		for _, request := range requests {
			if !request.IsPromise() {
				k.engine.Hub.Wake(request)
			}
		}
	}
	return cmp.Or(
		index.RegisterForRequests(ctx, informers),
		kube.OnChange(ctx, informers, &api.Promise{}, k.promiseChanged),
		kube.OnChange(ctx, informers, &api.PromiseRevision{}, func(revision *api.PromiseRevision) {
			if kind := k.Of(revision.Spec.PromiseRef.Name); kind != nil {
				kind.wakeAll()
			}
		}),
		kube.OnEitherSide(ctx, informers, &api.ResourceBinding{}, func(binding *api.ResourceBinding) {
			wake(append(index.Dependencies(binding), index.BoundBy(binding))...)
		}),
		kube.OnEitherSide(ctx, informers, &api.Work{}, func(work *api.Work) { wake(index.Dependencies(work)...) }),
		kube.OnChange(ctx, informers, &troth.Approval{}, func(approval *troth.Approval) { wake(index.ApprovedBy(approval)) }),
		kube.OnEitherSide(ctx, informers, &api.HealthRecord{}, func(record *api.HealthRecord) { wake(index.CheckedBy(record)) }),
		kube.OnEitherSide(ctx, informers, &corev1.Secret{}, func(secret *corev1.Secret) { wake(workflow.ConnectionOwner(secret)) }),
		observation.Watch(ctx, informers, k.engine.Client, k.engine.Hub.Wake),
		kube.OnChange(ctx, informers, &api.Work{}, func(work *api.Work) {
			if owner, owned := index.OwnerOf(work); owned {
				k.engine.Hub.Wake(owner)
				k.wakeIfClosing(ctx, owner.Promise)
			}
		}),
	)
}

func (k *Kinds) promiseChanged(promise *api.Promise) {
	kind := k.Of(promise.Name)
	terms := fmt.Sprintln(promise.Generation, promise.CurrentVersion(), promise.Labels[api.PausedLabel], promise.Status.Troth.RequestsRound, offerOf(promise))
	if status := promise.Status.Troth.Rollout; status != nil {
		terms += fmt.Sprint(status.ID, status.Phase == api.RolloutComplete)
	}
	if kind != nil && kind.terms != terms {
		kind.terms = terms
		kind.wakeAll()
	}
}

func (k *Kind) wakeAll() {
	for _, request := range k.Requests() {
		k.waker.WakeInTurn(client.ObjectKeyFromObject(request))
	}
}

// wakeIfClosing tells a Promise that is being deleted of a change to one of its requests, or their Works.
func (k *Kinds) wakeIfClosing(ctx context.Context, name string) {
	var promise api.Promise
	if k.engine.Get(ctx, client.ObjectKey{Name: name}, &promise, client.UnsafeDisableDeepCopy) == nil && promise.DeletionTimestamp != nil {
		k.engine.Hub.Wake(pipelines.Owner{Promise: name})
	}
}
