package kube

import (
	"context"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Clients is a client that reads from a cache, and one that does not.
type Clients struct {
	client.Client
	// Live is for decisions that a cache's delay would make wrong.
	Live client.Client
	// Marks, if set, make ListRecent cheap.
	Marks *Marks
}

// Find asks the server for an object that the cache does not hold.
func (c Clients) Find(ctx context.Context, key client.ObjectKey, object client.Object) error {
	if err := c.Get(ctx, key, object); !apierrors.IsNotFound(err) {
		return err
	}
	return c.Live.Get(ctx, key, object)
}

// Edit patches what change changes, if anything, unless object has changed since it was read. It fails for a while if a rival keeps undoing that.
func (c Clients) Edit(ctx context.Context, object client.Object, change func()) error {
	before := Copy(object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return c.Bounded(before, object, func() error {
		return c.marking(object, func() error { return c.Patch(ctx, object, lockedPatch(before)) })
	})
}

// EditStatus is Edit for the status.
func (c Clients) EditStatus(ctx context.Context, object client.Object, change func()) error {
	before := Copy(object)
	change()
	if equality.Semantic.DeepEqual(before, object) {
		return nil
	}
	return c.marking(object, func() error { return c.Status().Patch(ctx, object, lockedPatch(before)) })
}

func lockedPatch(before client.Object) client.Patch {
	return client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
}

// Remove deletes an object, unless it is already going. Its dependants go in the background.
func (c Clients) Remove(ctx context.Context, object client.Object) error {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	return client.IgnoreNotFound(c.Delete(ctx, object, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// RemoveAll deletes every object of the lists' kinds that has these labels.
func (c Clients) RemoveAll(ctx context.Context, labels client.MatchingLabels, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := c.Live.List(ctx, list, labels); err != nil {
			return err
		}
		if err := apimeta.EachListItem(list, func(item runtime.Object) error { return c.Remove(ctx, item.(client.Object)) }); err != nil {
			return err
		}
	}
	return nil
}

// Describe names an object for a message: its kind, then namespace/name.
func (c Clients) Describe(object client.Object) string {
	kind, _ := c.GroupVersionKindFor(object)
	return kind.Kind + " " + strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
}

// Copy is a deep copy that keeps the type.
func Copy[T client.Object](object T) T { return object.DeepCopyObject().(T) }

// Blank is an empty object of the same type.
func Blank(like client.Object) client.Object {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(client.Object)
}
