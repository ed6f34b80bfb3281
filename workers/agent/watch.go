package agent

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
	runtimecache "sigs.k8s.io/controller-runtime/pkg/cache"
)

// selection is the objects that one informer follows.
type selection struct {
	resource       schema.GroupVersionResource
	namespace      string
	labels, fields string
}

// follow calls changed for every event until ctx ends. It waits for nothing, and outlasts a server that is down.
func follow(ctx context.Context, client dynamic.Interface, what selection, changed func(object *unstructured.Unstructured, gone bool)) following {
	informer := dynamicinformer.NewFilteredDynamicInformer(client, what.resource, what.namespace, 0, nil, func(options *metav1.ListOptions) {
		options.LabelSelector, options.FieldSelector = what.labels, what.fields
	}).Informer()
	notify := func(item any, gone bool) {
		if unknown, ok := item.(cache.DeletedFinalStateUnknown); ok {
			item = unknown.Obj
		}
		if object, ok := item.(*unstructured.Unstructured); ok {
			changed(object, gone)
		}
	}
	// These two fail only on an informer that has been started.
	_ = informer.SetTransform(runtimecache.TransformStripManagedFields())
	handler, _ := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { notify(item, false) },
		UpdateFunc: func(_, item any) { notify(item, false) },
		DeleteFunc: func(item any) { notify(item, true) },
	})
	ctx, stop := context.WithCancel(ctx)
	go informer.RunWithContext(ctx)
	return following{objects: informer.GetStore(), synced: handler.HasSynced, stop: stop}
}

// watches follows the agent's own objects on the worker, with one informer for each kind in use.
// With a scope, it has one for each namespace in which the kind is used.
type watches struct {
	client  dynamic.Interface
	scope   scope
	changed func(object *unstructured.Unstructured, gone bool)

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]kindWatch
}

type kindWatch struct {
	resource    schema.GroupVersionResource
	byNamespace map[string]following
}

type following struct {
	objects cache.Store
	// synced tells whether every object of the first list has been passed on.
	synced func() bool
	stop   context.CancelFunc
}

func (k kindWatch) stop() {
	for _, running := range k.byNamespace {
		running.stop()
	}
}

// cached gives the last seen state of an object, or nil. The first call for a kind starts to follow it, until ctx ends.
func (w *watches) cached(ctx context.Context, mapping *meta.RESTMapping, r ref) *unstructured.Unstructured {
	w.mu.Lock()
	defer w.mu.Unlock()
	watch := w.kinds[mapping.GroupVersionKind]
	if watch.resource != mapping.Resource {
		watch.stop()
		watch = kindWatch{mapping.Resource, map[string]following{}}
		w.kinds[mapping.GroupVersionKind] = watch
	}
	namespace := w.scope.watched(r)
	if _, started := watch.byNamespace[namespace]; !started {
		own := selection{resource: mapping.Resource, namespace: namespace, labels: placementLabel}
		watch.byNamespace[namespace] = follow(ctx, w.client, own, w.changed)
	}
	item, _, _ := watch.byNamespace[namespace].objects.GetByKey(cache.NewObjectName(r.namespace, r.name).String())
	object, _ := item.(*unstructured.Unstructured)
	return object
}

// keepOnly stops following the other kinds, whose CRDs may be about to go.
func (w *watches) keepOnly(inUse map[schema.GroupVersionKind]int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for kind, watch := range w.kinds {
		if inUse[kind] == 0 {
			watch.stop()
			delete(w.kinds, kind)
		}
	}
}
