package loop

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Queue is a controller's.
type Queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Waker is a controller's source for news that no watch carries. It never
// blocks. News from before the controller starts is dropped, since a starting
// controller looks at everything.
type Waker struct {
	queue atomic.Pointer[Queue]
}

// Start implements source.Source.
func (w *Waker) Start(_ context.Context, queue Queue) error {
	w.queue.Store(&queue)
	return nil
}

// Wake asks for a reconcile.
func (w *Waker) Wake(key client.ObjectKey) { w.WakeAfter(key, 0) }

// WakeAfter asks for a reconcile after a delay, unless one is due sooner.
func (w *Waker) WakeAfter(key client.ObjectKey, delay time.Duration) {
	if queue := w.queue.Load(); queue != nil {
		(*queue).AddAfter(reconcile.Request{NamespacedName: key}, delay)
	}
}

// WakeInTurn asks for a reconcile that may wait behind others, as one of very many.
func (w *Waker) WakeInTurn(key client.ObjectKey) {
	if queue := w.queue.Load(); queue != nil {
		(*queue).(*fairQueue).addLow(reconcile.Request{NamespacedName: key})
	}
}

// String names the source in logs.
func (*Waker) String() string { return "waker" }
