package loop

import (
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// backlog is the lane of what has a low priority, and is no namespace's name.
const backlog = "/"

// fairQueue is a controller's queue in which namespaces take turns, so that a flood in one delays the others by one item each.
// What has a low priority, as after a restart or an upgrade, takes its turns as one more namespace.
type fairQueue struct {
	Queue
	turns *turns
	// lowering is held while turns.low is set.
	lowering sync.Mutex
}

var _ priorityqueue.PriorityQueue[reconcile.Request] = &fairQueue{}

func newFairQueue(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) Queue {
	order := &turns{waiting: map[string][]reconcile.Request{}, backlogged: sets.New[reconcile.Request]()}
	ready := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[reconcile.Request]{Name: name, Queue: order})
	delayed := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[reconcile.Request]{Name: name, Queue: ready})
	return &fairQueue{turns: order, Queue: workqueue.NewTypedRateLimitingQueueWithConfig(limiter, workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{DelayingQueue: delayed})}
}

func (q *fairQueue) AddWithOpts(options priorityqueue.AddOpts, items ...reconcile.Request) {
	for _, item := range items {
		switch {
		case options.RateLimited:
			q.AddRateLimited(item)
		case options.After > 0 || ptr.Deref(options.Priority, 0) >= 0:
			q.AddAfter(item, options.After)
		default:
			q.addLow(item)
		}
	}
}

func (q *fairQueue) addLow(item reconcile.Request) {
	q.lowering.Lock()
	defer q.lowering.Unlock()
	q.turns.low.Store(&item)
	defer q.turns.low.Store(nil)
	q.Add(item)
}

func (q *fairQueue) GetWithPriority() (item reconcile.Request, priority int, shutdown bool) {
	item, shutdown = q.Get()
	return item, 0, shutdown
}

// turns is a workqueue.Queue, whose caller locks it and leaves out duplicates.
type turns struct {
	// order holds each lane that has something waiting, once.
	order   []string
	waiting map[string][]reconcile.Request
	length  int
	// low is the item that is being added with a low priority, if any.
	low atomic.Pointer[reconcile.Request]
	// backlogged are those in the backlog that have not moved to their namespace's lane since.
	backlogged sets.Set[reconcile.Request]
}

func (t *turns) Len() int { return t.length }

func (t *turns) isLow(item reconcile.Request) bool { return ptr.Equal(t.low.Load(), &item) }

// Touch takes out of the backlog an item that has news.
func (t *turns) Touch(item reconcile.Request) {
	if t.backlogged.Has(item) && !t.isLow(item) {
		t.backlogged.Delete(item)
		t.join(item.Namespace, item)
	}
}

func (t *turns) Push(item reconcile.Request) {
	lane := item.Namespace
	if t.isLow(item) {
		lane = backlog
		t.backlogged.Insert(item)
	}
	t.join(lane, item)
	t.length++
}

func (t *turns) join(lane string, item reconcile.Request) {
	if len(t.waiting[lane]) == 0 {
		t.order = append(t.order, lane)
	}
	t.waiting[lane] = append(t.waiting[lane], item)
}

func (t *turns) Pop() reconcile.Request {
	for {
		lane := t.order[0]
		items := t.waiting[lane]
		t.order = t.order[1:]
		if len(items) == 1 {
			delete(t.waiting, lane)
		} else {
			t.order, t.waiting[lane] = append(t.order, lane), items[1:]
		}
		if lane != backlog || t.backlogged.Has(items[0]) {
			t.backlogged.Delete(items[0])
			t.length--
			return items[0]
		}
	}
}
