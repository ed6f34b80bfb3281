package loop

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/kube"
)

// echoPatience ends the wait for a write that the cache will never show, as when the object was deleted at once.
const echoPatience = 3 * time.Second

// echoes are one reconcile's writes to other objects than its own.
type echoes struct {
	lock    sync.Mutex
	pending []func(context.Context) (heard bool)
	until   time.Time
}

type echoesKey struct{}

// Wrote puts off the next reconcile until the cache shows an object as it was just written, which saves repeating
// the write or asking the API server. That object's watch must wake the controller. Nothing may depend on the wait.
func Wrote(ctx context.Context, cache client.Reader, object client.Object) {
	e, found := ctx.Value(echoesKey{}).(*echoes)
	if !found {
		return
	}
	cached, key, version := kube.Blank(object), client.ObjectKeyFromObject(object), object.GetResourceVersion()
	e.lock.Lock()
	defer e.lock.Unlock()
	e.until = time.Now().Add(echoPatience)
	e.pending = append(e.pending, func(ctx context.Context) bool {
		return cache.Get(ctx, key, cached, client.UnsafeDisableDeepCopy) == nil && !older(cached, version)
	})
}

// WroteIfChanged is Wrote after an edit that may have had nothing to write. read is the object's resource version before it.
func WroteIfChanged(ctx context.Context, cache client.Reader, object client.Object, read string) {
	if object.GetResourceVersion() != read {
		Wrote(ctx, cache, object)
	}
}

// wait gives how much longer the next reconcile may have to wait, or 0.
func (e *echoes) wait(ctx context.Context, now time.Time) time.Duration {
	if e.pending = slices.DeleteFunc(e.pending, func(heard func(context.Context) bool) bool { return heard(ctx) }); len(e.pending) == 0 {
		return 0
	}
	return max(e.until.Sub(now), 0)
}

func older(object metav1.Object, than string) bool {
	order, err := resourceversion.CompareResourceVersion(object.GetResourceVersion(), than)
	return err == nil && order < 0
}
