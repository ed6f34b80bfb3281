package loop

import (
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// newFairQueue is a controller's queue in which namespaces take turns, so that a flood in one delays the others by one item each.
func newFairQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	ready := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: &turns{waiting: map[string][]reconcile.Request{}}})
	delayed := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: ready})
	return workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{DelayingQueue: delayed})
}

// turns is a workqueue.Queue, whose caller locks it and leaves out duplicates.
type turns struct {
	// order holds each namespace that has something waiting, once.
	order   []string
	waiting map[string][]reconcile.Request
	length  int
}

func (t *turns) Touch(reconcile.Request) {}
func (t *turns) Len() int                { return t.length }

func (t *turns) Push(item reconcile.Request) {
	if len(t.waiting[item.Namespace]) == 0 {
		t.order = append(t.order, item.Namespace)
	}
	t.waiting[item.Namespace] = append(t.waiting[item.Namespace], item)
	t.length++
}

func (t *turns) Pop() reconcile.Request {
	namespace := t.order[0]
	items := t.waiting[namespace]
	t.order = t.order[1:]
	if len(items) == 1 {
		delete(t.waiting, namespace)
	} else {
		t.order, t.waiting[namespace] = append(t.order, namespace), items[1:]
	}
	t.length--
	return items[0]
}
