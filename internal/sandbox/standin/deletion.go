package standin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	claimProtection  = "kubernetes.io/pvc-protection"
	volumeProtection = "kubernetes.io/pv-protection"
)

var podKind = schema.GroupKind{Kind: "Pod"}

// finishDeletion does the part of a deletion that falls to Kubernetes' own controllers.
func (s *standIn) finishDeletion(ctx context.Context, kind *kind, obj *object) error {
	var remaining []string
	for _, finalizer := range obj.Finalizers {
		var done bool
		var err error
		switch finalizer {
		case claimProtection, volumeProtection:
			done = true
		case metav1.FinalizerOrphanDependents:
			done, err = true, s.orphanDependents(ctx, obj)
		case metav1.FinalizerDeleteDependents:
			done, err = s.deleteDependents(ctx, obj)
		}
		if err != nil {
			return err
		}
		if !done {
			remaining = append(remaining, finalizer)
		}
	}

	switch {
	case len(remaining) < len(obj.Finalizers):
		return s.setMetadata(ctx, kind, obj, obj.OwnerReferences, remaining)
	case kind.GroupKind == namespaceKind:
		return s.finishNamespace(ctx, obj.Name)
	case kind.GroupKind == podKind && obj.DeletionGracePeriodSeconds != nil && *obj.DeletionGracePeriodSeconds > 0:
		// A pod that names a node waits for its kubelet.
		return client.IgnoreNotFound(s.metadata.Resource(kind.resource).Namespace(obj.Namespace).Delete(ctx, obj.Name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &obj.UID}}))
	default:
		return nil
	}
}

func (s *standIn) orphanDependents(ctx context.Context, owner *object) error {
	return s.eachDependent(ctx, owner, func(kind *kind, dependent *object, reference int) error {
		return s.setMetadata(ctx, kind, dependent, slices.Delete(dependent.OwnerReferences, reference, reference+1), dependent.Finalizers)
	})
}

// deleteDependents leaves the deleting to collect, which knows of their other owners.
func (s *standIn) deleteDependents(ctx context.Context, owner *object) (done bool, err error) {
	done = true
	err = s.eachDependent(ctx, owner, func(kind *kind, dependent *object, reference int) error {
		s.queue.Add(key{kind.GroupKind, dependent.Namespace, dependent.Name})
		if blocks := dependent.OwnerReferences[reference].BlockOwnerDeletion; blocks != nil && *blocks {
			done = false
		}
		return nil
	})
	return done, err
}

// eachDependent asks the server, because an orphan that the cache had not seen yet would be collected.
func (s *standIn) eachDependent(ctx context.Context, owner *object, visit func(kind *kind, dependent *object, reference int) error) error {
	return s.eachKindIn(ctx, owner.Namespace, func(kind *kind, objects []object) error {
		for i := range objects {
			reference := slices.IndexFunc(objects[i].OwnerReferences, func(each metav1.OwnerReference) bool { return each.UID == owner.UID })
			if reference < 0 || objects[i].UID == owner.UID {
				continue
			}
			if err := visit(kind, &objects[i], reference); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachKindIn lists a namespace, or with none the whole cluster, and visits the kinds that have objects there.
func (s *standIn) eachKindIn(ctx context.Context, namespace string, visit func(kind *kind, objects []object) error) error {
	for _, kind := range s.kinds.served() {
		if namespace != "" && !kind.namespaced {
			continue
		}
		list, err := s.metadata.Resource(kind.resource).Namespace(namespace).List(ctx, metav1.ListOptions{})
		if err == nil && len(list.Items) > 0 {
			err = visit(kind, list.Items)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("%s: %w", kind.resource.GroupResource(), err)
		}
	}
	return nil
}

// finishNamespace deletes a namespace's content, and lets the namespace go once that has gone.
func (s *standIn) finishNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{}
	if err := s.client.Get(ctx, client.ObjectKey{Name: name}, namespace); err != nil {
		return client.IgnoreNotFound(err)
	}
	if namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}

	var remaining []string
	deleted := false
	err := s.eachKindIn(ctx, name, func(kind *kind, objects []object) error {
		remaining = append(remaining, fmt.Sprintf("%s has %d", kind.resource.GroupResource(), len(objects)))
		if !slices.ContainsFunc(objects, func(obj object) bool { return obj.DeletionTimestamp == nil }) {
			return nil
		}
		deleted = true
		return s.metadata.Resource(kind.resource).Namespace(name).DeleteCollection(ctx,
			metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}, metav1.ListOptions{})
	})
	switch {
	case err != nil:
		return err
	case deleted:
		return errLater
	case len(remaining) > 0:
		return s.reportRemaining(ctx, namespace, remaining)
	}
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(each corev1.FinalizerName) bool {
		return each == corev1.FinalizerKubernetes
	})
	return client.IgnoreNotFound(s.client.SubResource("finalize").Update(ctx, namespace))
}

func (s *standIn) reportRemaining(ctx context.Context, namespace *corev1.Namespace, remaining []string) error {
	slices.Sort(remaining)
	message := "Objects are waiting for their finalizers: " + strings.Join(remaining, ", ")
	if slices.ContainsFunc(namespace.Status.Conditions, func(each corev1.NamespaceCondition) bool { return each.Message == message }) {
		return nil
	}
	namespace.Status.Conditions = []corev1.NamespaceCondition{{
		Type: corev1.NamespaceContentRemaining, Status: corev1.ConditionTrue,
		Reason: "SomeResourcesRemain", Message: message, LastTransitionTime: metav1.Now(),
	}}
	return client.IgnoreNotFound(s.client.Status().Update(ctx, namespace))
}
