package standin

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type ownerState int

const (
	ownerPresent ownerState = iota
	ownerGone
	// ownerWaiting is being deleted in the foreground.
	ownerWaiting
)

// collect deletes an object that has lost all its owners, and otherwise drops its references to the lost ones.
func (s *standIn) collect(ctx context.Context, kind *kind, obj *object) error {
	var kept []metav1.OwnerReference
	awaited := false
	for _, owner := range obj.OwnerReferences {
		state, err := s.ownerState(ctx, obj, owner)
		if err != nil {
			return err
		}
		if state == ownerPresent {
			kept = append(kept, owner)
		}
		awaited = awaited || state == ownerWaiting
	}
	if len(kept) == len(obj.OwnerReferences) {
		return nil
	}
	if len(kept) > 0 {
		return s.setMetadata(ctx, kind, obj, kept, obj.Finalizers)
	}

	propagation := metav1.DeletePropagationBackground
	switch {
	case slices.Contains(obj.Finalizers, metav1.FinalizerOrphanDependents):
		propagation = metav1.DeletePropagationOrphan
	case awaited && s.canWaitForDependents(obj):
		propagation = metav1.DeletePropagationForeground
	}
	return client.IgnoreNotFound(s.metadata.Resource(kind.resource).Namespace(obj.Namespace).Delete(ctx, obj.Name, metav1.DeleteOptions{
		PropagationPolicy: &propagation,
		Preconditions:     &metav1.Preconditions{UID: &obj.UID, ResourceVersion: &obj.ResourceVersion},
	}))
}

// canWaitForDependents is false if a dependent is waiting already, as happens in a cycle of owners.
func (s *standIn) canWaitForDependents(obj *object) bool {
	for _, dependent := range s.kinds.dependents(obj.UID) {
		if waitsForDependents(dependent) {
			return false
		}
	}
	return true
}

func waitsForDependents(obj *object) bool {
	return obj.DeletionTimestamp != nil && slices.Contains(obj.Finalizers, metav1.FinalizerDeleteDependents)
}

// locate fails for an unknown kind, and for a namespaced owner of a cluster-scoped object.
func (s *standIn) locate(dependent *object, owner metav1.OwnerReference) (*kind, key, bool) {
	kind := s.kinds.get(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
	switch {
	case kind == nil:
		return nil, key{}, false
	case kind.namespaced:
		return kind, key{kind.GroupKind, dependent.Namespace, owner.Name}, dependent.Namespace != ""
	default:
		return kind, key{kind.GroupKind, "", owner.Name}, true
	}
}

// ownerState trusts the cache only to say that an owner is present.
func (s *standIn) ownerState(ctx context.Context, dependent *object, owner metav1.OwnerReference) (ownerState, error) {
	kind, ownerKey, ok := s.locate(dependent, owner)
	if !ok {
		return ownerPresent, errLater
	}
	if cached := s.kinds.cached(ownerKey); cached != nil && cached.UID == owner.UID && cached.DeletionTimestamp == nil {
		return ownerPresent, nil
	}
	live, err := s.metadata.Resource(kind.resource).Namespace(ownerKey.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
	switch {
	// A version that is no longer served gives 404 too, but not as a Status.
	case apierrors.IsNotFound(err) && (kind.removed || !apierrors.IsUnexpectedServerError(err)):
		return ownerGone, nil
	case err != nil:
		return ownerPresent, err
	case live.UID != owner.UID:
		return ownerGone, nil
	case waitsForDependents(live):
		return ownerWaiting, nil
	default:
		return ownerPresent, nil
	}
}

// setMetadata fails with a conflict if the object has changed since it was read.
func (s *standIn) setMetadata(ctx context.Context, kind *kind, obj *object, owners []metav1.OwnerReference, finalizers []string) error {
	type fields struct {
		ResourceVersion string                  `json:"resourceVersion"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		Finalizers      []string                `json:"finalizers"`
	}
	patch, err := json.Marshal(map[string]fields{"metadata": {obj.ResourceVersion, owners, finalizers}})
	if err != nil {
		return err
	}
	_, err = s.metadata.Resource(kind.resource).Namespace(obj.Namespace).Patch(ctx, obj.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	return client.IgnoreNotFound(err)
}
