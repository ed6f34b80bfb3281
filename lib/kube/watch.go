package kube

import (
	"context"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// HasLabel selects objects that have key, a constant of ours, with any value.
func HasLabel(key string) labels.Selector {
	exists, err := labels.NewRequirement(key, selection.Exists, nil)
	utilruntime.Must(err)
	return labels.NewSelector().Add(*exists)
}

// OnChange calls changed whenever a cached object of a kind is added, updated or deleted.
func OnChange[T client.Object](ctx context.Context, informers cache.Informers, kind T, changed func(T)) error {
	informer, err := informers.GetInformer(ctx, kind, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(AnyChange(changed))
	return err
}

// AnyChange is an informer's handler that treats every event alike.
func AnyChange[T client.Object](changed func(T)) toolscache.ResourceEventHandler {
	handle := func(item any) {
		if missed, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = missed.Obj
		}
		if object, ok := item.(T); ok {
			changed(object)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{AddFunc: handle, DeleteFunc: handle, UpdateFunc: func(_, item any) { handle(item) }}
}
