package workflow

import (
	"context"
	"slices"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// Hub carries news and results to the controller of their owner, so that each
// status keeps one writer. It implements pipelines.Sink, and its zero value is ready.
type Hub struct {
	// Promises wakes the Promise controller.
	Promises loop.Waker
	// RunEnded, if set, is told once of each run that a status records as ended.
	RunEnded func(promise string, action api.WorkflowAction, result RunResult)
	// requests maps a Promise's name to the *loop.Waker of its kind's controller.
	requests sync.Map

	lock  sync.Mutex
	inbox map[pipelines.Owner][]*parcel
}

// parcel is a result whose sender waits for it to be stored.
type parcel struct {
	ref    pipelines.Ref
	result *bundle.Bundle
	stored chan struct{}
}

// Attach routes a Promise's requests to waker, until detach is called.
func (h *Hub) Attach(promise string, waker *loop.Waker) (detach func()) {
	h.requests.Store(promise, waker)
	return func() { h.requests.CompareAndDelete(promise, waker) }
}

// Wake implements pipelines.Sink.
func (h *Hub) Wake(owner pipelines.Owner) {
	if owner.IsPromise() {
		h.Promises.Wake(client.ObjectKey{Name: owner.Promise})
	} else if waker, found := h.requests.Load(owner.Promise); found {
		waker.(*loop.Waker).Wake(client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name})
	}
}

// Deliver implements pipelines.Sink.
func (h *Hub) Deliver(ctx context.Context, ref pipelines.Ref, result *bundle.Bundle) error {
	sent := &parcel{ref: ref, result: result, stored: make(chan struct{})}
	h.lock.Lock()
	if h.inbox == nil {
		h.inbox = map[pipelines.Owner][]*parcel{}
	}
	h.inbox[ref.Owner] = append(h.inbox[ref.Owner], sent)
	h.lock.Unlock()

	h.Wake(ref.Owner)
	select {
	case <-sent.stored:
		return nil
	case <-ctx.Done():
		h.release(ref.Owner, func(p *parcel) bool { return p == sent })
		return ctx.Err()
	}
}

// Dismiss tells the senders of an owner's results that they are not wanted.
func (h *Hub) Dismiss(owner pipelines.Owner) { h.release(owner, func(*parcel) bool { return true }) }

// result gives what has arrived for a run, or nil.
func (h *Hub) result(ref pipelines.Ref) *bundle.Bundle {
	h.lock.Lock()
	defer h.lock.Unlock()
	for _, waiting := range h.inbox[ref.Owner] {
		if waiting.ref == ref {
			return waiting.result
		}
	}
	return nil
}

func (h *Hub) release(owner pipelines.Owner, done func(*parcel) bool) {
	h.lock.Lock()
	defer h.lock.Unlock()
	left := slices.DeleteFunc(h.inbox[owner], func(p *parcel) bool {
		if !done(p) {
			return false
		}
		close(p.stored)
		return true
	})
	if len(left) == 0 {
		delete(h.inbox, owner)
	} else {
		h.inbox[owner] = left
	}
}
