package request

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

// The API server looks for finalizers once, when a deletion begins. So a request that is deleted just after it was
// made can slip past the finalizer that it gets meanwhile, however long the deletion then takes to be admitted.

// slipped reports whether the last state of a deleted request still had the finalizer, and no deletion under way.
// A state that a broken watch left in the cache proves nothing.
func slipped(last any) (*Cached, bool) {
	cached, seen := last.(*Cached)
	if !seen || cached.DeletionTimestamp != nil {
		return nil, false
	}
	request, err := cached.whole()
	return cached, err == nil && kube.Held(request)
}

func (k *Kind) noteDeletion(last any) {
	if request, yes := slipped(last); yes {
		k.slipped.Store(client.ObjectKeyFromObject(request), request.UID)
	}
}

// inherit leaves to a request what a namesake that slipped away left behind.
func (k *Kind) inherit(request *unstructured.Unstructured) {
	key := client.ObjectKeyFromObject(request)
	if uid, found := k.slipped.Load(key); found && uid != request.GetUID() {
		k.slipped.CompareAndDelete(key, uid)
	}
}

// gone tidies up after a request. Its output stays if someone took its finalizer off.
func (r *reconciler) gone(ctx context.Context, key client.ObjectKey) error {
	owner := pipelines.Owner{Promise: r.promise, Namespace: key.Namespace, Name: key.Name}
	r.Hub.Dismiss(owner)
	r.Hooks.Forget(owner)
	err := r.Executor.Prune(ctx, owner, 0)
	uid, found := r.kind.slipped.Load(key)
	if !found {
		return err
	}
	_, removing := r.RemoveWorks(ctx, owner)
	bindings, listing := r.bindings(ctx, owner)
	if err = errors.Join(err, removing, listing, r.RemoveConnections(ctx, owner), r.removeApprovals(ctx, owner), r.unbind(ctx, bindings)); err == nil {
		r.kind.slipped.CompareAndDelete(key, uid)
	}
	return err
}
