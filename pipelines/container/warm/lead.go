package warm

import (
	"context"
	"regexp"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	// tenders is how many pools may be waiting for the API server at once.
	tenders     = 8
	callTimeout = 30 * time.Second
	deleteRetry = 10 * time.Second
)

// podName varies with each attempt to create a pod, and would make the cause vary too.
var podName = regexp.MustCompile(`^[Pp]ods? "[^"]*" is `)

// Lead runs the pools, which only the leading replica may, until ctx ends.
func (e *Executor) Lead(ctx context.Context) error {
	if e.informed != nil {
		e.informed(ctx)
	}
	e.lock.Lock()
	e.leading, e.leadingSince = ctx, time.Now()
	for _, p := range e.pools {
		e.settle(p)
	}
	e.lock.Unlock()
	close(e.leads)

	context.AfterFunc(ctx, e.untended.ShutDown)
	var tending sync.WaitGroup
	for range tenders {
		tending.Go(func() {
			for key, stopped := e.untended.Get(); !stopped && ctx.Err() == nil; key, stopped = e.untended.Get() {
				e.tend(ctx, key)
				e.untended.Done(key)
			}
		})
	}
	tending.Wait()
	return nil
}

func (e *Executor) tend(ctx context.Context, key poolKey) {
	e.lock.Lock()
	o := &round{Executor: e, p: e.pools[key], now: time.Now()}
	if o.p == nil {
		e.lock.Unlock()
		return
	}
	o.tend()
	promise := o.p.Promise
	e.lock.Unlock()
	if !o.next.IsZero() {
		e.untended.AddAfter(key, time.Until(o.next))
	}

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var calls sync.WaitGroup
	for _, pod := range o.create {
		calls.Go(func() { e.createPod(ctx, o.p, pod, promise) })
	}
	if len(o.rested) > 0 {
		e.tryAgain(ctx, o.p, o.rested)
	}
	for _, m := range o.remove {
		e.deletePod(ctx, o.p, m)
	}
	calls.Wait()
	var obstruction string
	if o.awaited != nil && !o.served {
		// The cache fails only when the manager is stopping.
		obstruction, _ = e.Cluster.Obstruction(ctx, o.awaited)
	}
	e.explain(o.p, obstruction, o.served)
}

// tryAgain ends the pauses of runs. As in a Job, the next try sees a Secret that has been corrected meanwhile.
func (e *Executor) tryAgain(ctx context.Context, p *pool, rested []*run) {
	e.lock.Lock()
	like, before := p.like, p.contents
	e.lock.Unlock()
	versions, err := e.versions(ctx, like)
	if err != nil {
		log.FromContext(ctx).Error(err, "Looking for changes to what a warm pod reads", "namespace", p.key.namespace)
	}
	e.lock.Lock()
	defer e.lock.Unlock()
	// A run that has started meanwhile may know better.
	if err == nil && p.contents == before {
		p.contents.sources = versions.id()
	}
	now, stamp := time.Now(), p.stamp(e.Endpoint())
	for _, r := range rested {
		if at, pausing := p.pausing[r]; !pausing || at.After(now) {
			continue
		}
		delete(p.pausing, r)
		if m := r.member; m != nil && m.stamp == stamp {
			m.since = now
			m.send(wire.Order{Retry: r.ref.ID}, nil)
			continue
		}
		r.leave()
		r.submitted = now
		p.queue.push(r)
	}
	e.settle(p)
}

func (e *Executor) createPod(ctx context.Context, p *pool, pod *corev1.Pod, promise string) {
	name := pod.Name
	err := e.Cluster.CreatePod(ctx, pod, promise)
	if err == nil {
		return
	}
	e.lock.Lock()
	defer e.lock.Unlock()
	// If it was made after all, the watch brings it back.
	if m := p.member(name); m != nil && m.pod == nil && !m.met {
		e.forget(p, m)
	}
	e.setBack(p, "its pod cannot be created: "+podName.ReplaceAllString(err.Error(), ""))
}

func (e *Executor) deletePod(ctx context.Context, p *pool, m *member) {
	gone, err := e.Cluster.DeletePod(ctx, p.key.namespace, m.name)
	e.lock.Lock()
	defer e.lock.Unlock()
	if err != nil {
		log.FromContext(ctx).Error(err, "Deleting a warm pod", "namespace", p.key.namespace, "pod", m.name)
		m.deleted = false
		e.untended.AddAfter(p.key, deleteRetry)
	} else if gone {
		m.gone = true
		e.settle(p)
	}
}

// explain tells the owners of waiting runs why no pod takes them.
func (e *Executor) explain(p *pool, obstruction string, served bool) {
	e.lock.Lock()
	defer e.lock.Unlock()
	trouble := obstruction
	if trouble == "" && !served && p.queue.size > 0 {
		trouble = p.setback
	}
	if trouble != p.trouble {
		p.trouble = trouble
		for r := range p.queue.all {
			e.Sink.Wake(r.ref.Owner)
		}
	}
}
