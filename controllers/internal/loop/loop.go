// Package loop holds the mechanics that every controller shares: when to
// reconcile, when to retry, and how conditions and events are written.
package loop

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/troth-platform/troth/lib/kube"
)

const (
	workers = 16
	// The longest back-off is short, so that what has been fixed recovers soon.
	firstRetry = 20 * time.Millisecond
	// LongestRetry is the most that a failed reconcile waits.
	LongestRetry = 10 * time.Second
)

// Options are those of every controller.
func Options() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		NewQueue:                newFairQueue,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, LongestRetry),
		// A kind's controller starts again when its Promise is reinstalled.
		SkipNameValidation: new(true),
	}
}

// Of reconciles objects of one kind. It skips a cached object that is older
// than what the last reconcile wrote: that write's own event is still to come.
type Of[T client.Object] struct {
	// Get reads the cache. Its object is the caller's to change.
	Get func(context.Context, client.ObjectKey) (T, error)
	// Exists must leave in its object the resource version of its last write.
	Exists func(context.Context, T) (reconcile.Result, error)
	// Gone, if set, is called for an object that no longer exists.
	Gone func(context.Context, client.ObjectKey) error

	written sync.Map
	// awaited holds the *echoes of each object's last reconcile, until the next.
	awaited sync.Map
}

// Cached is a Get for objects like kind.
func Cached[T client.Object](cache client.Reader, kind T) func(context.Context, client.ObjectKey) (T, error) {
	return func(ctx context.Context, key client.ObjectKey) (T, error) {
		object := kube.Copy(kind)
		return object, cache.Get(ctx, key, object)
	}
}

// Reconcile implements reconcile.Reconciler.
func (l *Of[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// A queue that is shut down still hands out all that it holds.
	if ctx.Err() != nil {
		return reconcile.Result{}, nil //nolint:nilerr // The next manager starts from what is stored.
	}
	if last, found := l.awaited.Load(request); found {
		if wait := last.(*echoes).wait(ctx, time.Now()); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		l.awaited.Delete(request)
	}
	object, err := l.Get(ctx, request.NamespacedName)
	if apierrors.IsNotFound(err) {
		l.written.Delete(request)
		if l.Gone == nil {
			return reconcile.Result{}, nil
		}
		return reconcile.Result{}, l.Gone(ctx, request.NamespacedName)
	}
	if err != nil || l.stale(request, object) {
		return reconcile.Result{}, err
	}
	read := object.GetResourceVersion()
	end := trace(ctx, object)
	made := &echoes{}
	result, err := l.Exists(context.WithValue(ctx, echoesKey{}, made), object)
	end(err)
	if len(made.pending) > 0 {
		l.awaited.Store(request, made)
	}
	if object.GetResourceVersion() != read {
		l.written.Store(request, object.GetResourceVersion())
	}
	switch {
	case ctx.Err() != nil:
		return reconcile.Result{}, nil //nolint:nilerr // The manager is stopping, and the next one starts from what is stored.
	case Passing(err):
		return reconcile.Result{RequeueAfter: firstRetry}, nil
	case object.GetDeletionTimestamp() != nil && len(object.GetFinalizers()) == 0 && client.IgnoreNotFound(err) == nil:
		// The write that removes the last finalizer returns the old version, so the cache's copy would look current.
		l.written.Store(request, released(object.GetUID()))
		return reconcile.Result{}, nil
	case err != nil:
		return reconcile.Result{}, err
	}
	return result, nil
}

// released stands for a version later than any that the object with this UID had.
type released string

func (l *Of[T]) stale(request reconcile.Request, object metav1.Object) bool {
	switch written, _ := l.written.Load(request); written := written.(type) {
	case released:
		if written == released(object.GetUID()) {
			return true
		}
	case string:
		if older(object, written) {
			return true
		}
	}
	l.written.Delete(request)
	return false
}

// Passing reports whether err only means that a read was out of date, which is not worth a status.
func Passing(err error) bool { return apierrors.IsConflict(err) || errors.Is(err, ErrStale) }

// ErrStale asks for another reconcile, once the cache has caught up.
var ErrStale = errors.New("the cache is behind")

// Sooner is the shorter of two waits, of which 0 is none.
func Sooner(a, b time.Duration) time.Duration {
	if a <= 0 || b <= 0 {
		return max(a, b, 0)
	}
	return min(a, b)
}
