package request

import (
	"context"
	"fmt"
	"math"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

// Kinds runs one controller for each Promise that serves an API.
type Kinds struct {
	engine *workflow.Engine
	// running maps a Promise's name to its *Kind. Only that Promise's reconcile changes an entry.
	running   sync.Map
	observers []func(promise string, request *Cached)
}

// Kind is the running controller of one Promise's requests. It has an informer
// of its own, so that stopping it leaves nothing behind.
type Kind struct {
	Resource schema.GroupVersionResource
	crd      types.UID
	informer toolscache.SharedIndexInformer
	waker    loop.Waker
	lenses   conversion.Lenses
	stop     func()
	// slipped maps the key of a request that went in spite of its finalizer to its UID, until it has been tidied up after.
	slipped sync.Map
	// terms is what the requests last saw of their Promise. Only the Promise's watch uses it.
	terms string
}

// NewKinds follows in informers what concerns requests.
func NewKinds(ctx context.Context, engine *workflow.Engine, informers cache.Informers) (*Kinds, error) {
	k := &Kinds{engine: engine}
	return k, k.watch(ctx, informers)
}

// Observe reports every change of any request, which must not be changed. Call it before the manager starts.
func (k *Kinds) Observe(changed func(promise string, request *Cached)) {
	k.observers = append(k.observers, changed)
}

// Of gives a Promise's running controller, or nil.
func (k *Kinds) Of(promise string) *Kind {
	kind, _ := k.running.Load(promise)
	running, _ := kind.(*Kind)
	return running
}

// Serve makes sure that a controller runs for the CRD with this UID, until Stop is called or ctx ends.
func (k *Kinds) Serve(ctx context.Context, promise string, crd types.UID, resource schema.GroupVersionResource) error {
	if kind := k.Of(promise); kind != nil && kind.crd == crd && kind.Resource == resource {
		return nil
	}
	k.Stop(promise)
	// An informer that meets a refusal backs off for seconds, and a new CRD or role takes a moment to count.
	// A conversion webhook that is down is left to the informer, since it may be this Promise that has yet to deliver it.
	if _, err := k.engine.Dynamic.Resource(resource).List(ctx, metav1.ListOptions{Limit: 1}); err != nil && !apierrors.IsInternalError(err) {
		return fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
	}
	informer, err := newInformer(k.engine.Dynamic, resource)
	if err != nil {
		return err
	}
	kind := &Kind{Resource: resource, crd: crd, informer: informer}
	requests, err := k.newController(promise, kind)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(ctx)
	detach := k.engine.Hub.Attach(promise, &kind.waker)
	var running sync.WaitGroup
	kind.stop = func() { detach(); cancel(); running.Wait() }
	k.running.Store(promise, kind)
	running.Go(func() { kind.informer.RunWithContext(ctx) })
	running.Go(func() {
		if err := requests.Start(ctx); err != nil && ctx.Err() == nil {
			ctrl.LoggerFrom(ctx).Error(err, "The controller of a Promise's requests has stopped")
		}
	})
	return nil
}

func (k *Kinds) newController(promise string, kind *Kind) (controller.Controller, error) {
	r := &reconciler{Engine: k.engine, promise: promise, kind: kind}
	options := loop.Options()
	options.Logger, options.CacheSyncTimeout = ctrl.Log, math.MaxInt64
	options.Reconciler = &loop.Of[*unstructured.Unstructured]{
		Get: func(_ context.Context, key client.ObjectKey) (*unstructured.Unstructured, error) {
			return kind.Get(key)
		},
		Exists: r.reconcile,
		Gone:   r.gone,
	}
	requests, err := controller.NewUnmanaged("request/"+promise, options)
	if err != nil {
		return nil, err
	}
	return requests, requests.Watch(source.Func(func(ctx context.Context, queue loop.Queue) error {
		// Until the first list is in, a request that exists would look as if it had gone.
		if !toolscache.WaitFor(ctx, "", kind.informer.HasSyncedChecker()) {
			return ctx.Err()
		}
		if err := kind.waker.Start(ctx, queue); err != nil {
			return err
		}
		k.engine.Hub.Wake(pipelines.Owner{Promise: promise})
		_, err := kind.informer.AddEventHandler(k.handler(ctx, promise, kind))
		return err
	}))
}

// handler lets new requests pass those that were there when the controller started.
func (k *Kinds) handler(ctx context.Context, promise string, kind *Kind) toolscache.ResourceEventHandler {
	waking := func(wake func(client.ObjectKey)) toolscache.ResourceEventHandlerFuncs {
		return kube.AnyChange(func(request *Cached) {
			wake(client.ObjectKeyFromObject(request))
			k.wakeIfClosing(ctx, promise)
			for _, changed := range k.observers {
				changed(promise, request)
			}
		})
	}
	news, old := waking(kind.waker.Wake), waking(kind.waker.WakeInTurn)
	deleted := func(last any) {
		kind.noteDeletion(last)
		news.DeleteFunc(last)
	}
	return toolscache.ResourceEventHandlerDetailedFuncs{UpdateFunc: news.UpdateFunc, DeleteFunc: deleted, AddFunc: func(item any, initial bool) {
		if initial {
			old.AddFunc(item)
		} else {
			news.AddFunc(item)
		}
	}}
}

// Stop ends a Promise's controller, and waits for its last reconcile.
func (k *Kinds) Stop(promise string) {
	if kind, found := k.running.LoadAndDelete(promise); found {
		kind.(*Kind).stop()
	}
}

// Synced reports whether Requests is complete. The Promise is woken once it is.
func (k *Kind) Synced() bool { return k.informer.HasSynced() }

// Requests are the cache's own, and must not be changed.
func (k *Kind) Requests() []*Cached {
	var requests []*Cached
	for _, item := range k.informer.GetStore().List() {
		requests = append(requests, item.(*Cached))
	}
	return requests
}

// Get gives a copy of a request from the cache.
func (k *Kind) Get(key client.ObjectKey) (*unstructured.Unstructured, error) {
	item, found, err := k.informer.GetStore().GetByKey(key.String())
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, apierrors.NewNotFound(k.Resource.GroupResource(), key.Name)
	}
	return item.(*Cached).whole()
}
