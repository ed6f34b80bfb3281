package request

import (
	"context"

	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
)

// listPage is how many requests are held as maps at once, which take ten times the memory of the cache's form.
const listPage = 250

// newInformer caches one kind of request in compact form. Where the API server cannot stream the first list, it reads that in pages.
func newInformer(cluster dynamic.Interface, resource schema.GroupVersionResource) (toolscache.SharedIndexInformer, error) {
	requests := cluster.Resource(resource)
	source := &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return listCompact(ctx, requests)
		},
		WatchFuncWithContext: requests.Watch,
	}
	informer := toolscache.NewSharedIndexInformerWithOptions(toolscache.ToListWatcherWithWatchListSemantics(source, cluster),
		&unstructured.Unstructured{}, toolscache.SharedIndexInformerOptions{ObjectDescription: resource.String()})
	return informer, informer.SetTransform(compact)
}

// listCompact names no resource version, since the API server ignores the page size of a list that does. The latest is new enough for any caller.
func listCompact(ctx context.Context, requests dynamic.ResourceInterface) (runtime.Object, error) {
	all := &metainternalversion.List{}
	for options := (metav1.ListOptions{Limit: listPage}); ; {
		page, err := requests.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for i := range page.Items {
			cached, err := compact(&page.Items[i])
			if err != nil {
				return nil, err
			}
			all.Items = append(all.Items, cached.(*Cached))
		}
		if all.ResourceVersion, options.Continue = page.GetResourceVersion(), page.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}
