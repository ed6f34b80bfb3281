package standin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

const ownerIndex = "owner"

// kind is a kind that the server serves, or did. It does not change once it is in kinds.
type kind struct {
	schema.GroupKind
	resource   schema.GroupVersionResource
	namespaced bool
	// removed is true once the kind's CRD has gone, and so all its objects.
	removed bool
	objects cache.Indexer
	stop    context.CancelFunc
}

// kinds caches the metadata of every object in a cluster, following its CRDs as they come and go.
type kinds struct {
	client  metadata.Interface
	changed func(kind schema.GroupKind, before, after *object)

	mutex  sync.RWMutex
	byName map[schema.GroupKind]*kind
}

func newKinds(client metadata.Interface, changed func(schema.GroupKind, *object, *object)) *kinds {
	return &kinds{client: client, changed: changed, byName: map[schema.GroupKind]*kind{}}
}

// start returns once every kind is known. Their caches fill later.
func (k *kinds) start(ctx context.Context, config *rest.Config) error {
	if err := k.watchBuiltIn(ctx, config); err != nil {
		return fmt.Errorf("listing the server's kinds: %w", err)
	}
	crds, err := apiextensions.NewForConfig(config)
	if err != nil {
		return err
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(crds.RESTClient(), "customresourcedefinitions", "", fields.Everything()),
		ObjectType:    &apiextensionsv1.CustomResourceDefinition{},
		Handler: onChange(func(before, after *apiextensionsv1.CustomResourceDefinition) {
			if after == nil {
				k.remove(before)
			} else {
				k.watchCustom(ctx, after)
			}
		}),
	})
	go informer.RunWithContext(ctx)
	cache.WaitForCacheSync(ctx.Done(), informer.HasSynced)
	return nil
}

func (k *kinds) watchBuiltIn(ctx context.Context, config *rest.Config) error {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return err
	}
	// An aggregated API has no pods to serve it here, so its discovery always fails.
	lists, err := server.ServerPreferredResources()
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "watch", "delete"}}, lists) {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			return err
		}
		if !scheme.Scheme.IsGroupRegistered(version.Group) && version.Group != apiextensionsv1.GroupName {
			continue
		}
		for _, resource := range list.APIResources {
			k.watch(ctx, &kind{
				GroupKind:  version.WithKind(resource.Kind).GroupKind(),
				resource:   version.WithResource(resource.Name),
				namespaced: resource.Namespaced,
			})
		}
	}
	return nil
}

func (k *kinds) watchCustom(ctx context.Context, crd *apiextensionsv1.CustomResourceDefinition) {
	// The storage version can be read without a conversion webhook, which has no pod to run in.
	version := ""
	for _, candidate := range crd.Spec.Versions {
		if candidate.Served && (version == "" || candidate.Storage) {
			version = candidate.Name
		}
	}
	if version == "" || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return
	}
	k.watch(ctx, &kind{
		GroupKind:  schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Status.AcceptedNames.Kind},
		resource:   schema.GroupVersionResource{Group: crd.Spec.Group, Version: version, Resource: crd.Spec.Names.Plural},
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
	})
}

func (k *kinds) watch(ctx context.Context, added *kind) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if old := k.byName[added.GroupKind]; old != nil && !old.removed {
		if old.resource == added.resource && old.namespaced == added.namespaced {
			return
		}
		old.stop()
	}

	resource := k.client.Resource(added.resource)
	objects, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return resource.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return resource.Watch(ctx, options)
			},
		},
		ObjectType: &object{},
		Indexers:   cache.Indexers{ownerIndex: ownerUIDs},
		Transform:  dropBulk,
		Handler:    onChange(func(before, after *object) { k.changed(added.GroupKind, before, after) }),
	})
	added.objects = objects.(cache.Indexer)
	ctx, added.stop = context.WithCancel(ctx)
	k.byName[added.GroupKind] = added
	go informer.RunWithContext(ctx)
}

func (k *kinds) remove(crd *apiextensionsv1.CustomResourceDefinition) {
	old := k.get(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Status.AcceptedNames.Kind})
	if old == nil || old.resource.Resource != crd.Spec.Names.Plural {
		return
	}
	old.stop()
	removed := *old
	removed.removed = true
	removed.objects = cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{ownerIndex: ownerUIDs})
	k.mutex.Lock()
	k.byName[old.GroupKind] = &removed
	k.mutex.Unlock()
	// The watch may have ended before it told of the last deletions.
	for _, obj := range old.objects.List() {
		k.changed(old.GroupKind, obj.(*object), nil)
	}
}

// get returns nil for a kind that the server has never served.
func (k *kinds) get(name schema.GroupKind) *kind {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	return k.byName[name]
}

func (k *kinds) served() []*kind {
	k.mutex.RLock()
	defer k.mutex.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(k.byName)), func(each *kind) bool { return each.removed })
}

// cached returns nil for an object that is not in the cache.
func (k *kinds) cached(item key) *object {
	kind := k.get(item.kind)
	if kind == nil {
		return nil
	}
	found, _, _ := kind.objects.GetByKey(cache.NewObjectName(item.namespace, item.name).String())
	obj, _ := found.(*object)
	return obj
}

// dependents are the cached objects that name owner.
func (k *kinds) dependents(owner types.UID) map[key]*object {
	dependents := map[key]*object{}
	for _, kind := range k.served() {
		found, _ := kind.objects.ByIndex(ownerIndex, string(owner))
		for _, each := range found {
			obj := each.(*object)
			dependents[key{kind.GroupKind, obj.Namespace, obj.Name}] = obj
		}
	}
	return dependents
}

func ownerUIDs(obj any) ([]string, error) {
	var uids []string
	for _, owner := range obj.(*object).OwnerReferences {
		uids = append(uids, string(owner.UID))
	}
	return uids, nil
}

func dropBulk(cached any) (any, error) {
	if obj, ok := cached.(*object); ok {
		obj.ManagedFields, obj.Annotations, obj.Labels = nil, nil, nil
	}
	return cached, nil
}

// onChange passes nil as before for a new object, and as after for a deleted one.
func onChange[T any](changed func(before, after *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { changed(nil, obj.(*T)) },
		UpdateFunc: func(before, after any) { changed(before.(*T), after.(*T)) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			if last, ok := obj.(*T); ok {
				changed(last, nil)
			}
		},
	}
}
