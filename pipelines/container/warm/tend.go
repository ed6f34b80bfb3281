package warm

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	// slowRun is the time after which a pod's run counts as holding it, and slowStore the same for its unstored results.
	slowRun   = 500 * time.Millisecond
	slowStore = 5 * time.Second
	// resizeInterval is how often a pool is sized while runs wait, since the ones under way tell more the longer they take.
	resizeInterval = 250 * time.Millisecond
	// maxEndedPods is how many a pool keeps for their logs.
	maxEndedPods = 20
)

// round is one look at a pool, under the lock. It ends with what is to be asked of the cluster.
type round struct {
	*Executor
	p   *pool
	now time.Time
	// next is when to look again, or zero.
	next   time.Time
	create []*corev1.Pod
	remove []*member
	// rested are the runs whose pause is over.
	rested []*run
	// awaited is a pod that is starting, while the queue has no other.
	awaited *corev1.Pod
	// served is true if some pod takes from the queue.
	served bool
}

// due reports whether a time has come, and otherwise asks for a look then.
func (o *round) due(at time.Time) bool {
	if at.After(o.now) && (o.next.IsZero() || at.Before(o.next)) {
		o.next = at
	}
	return !at.After(o.now)
}

func (o *round) tend() {
	p := o.p
	for _, m := range slices.Clone(p.members) {
		o.bury(m)
	}
	for r, at := range p.pausing {
		if o.due(at) {
			o.rested = append(o.rested, r)
		}
	}
	o.dispatch(p)
	for _, m := range p.members {
		o.release(m)
	}
	o.sweep()
	if p.queue.size > 0 {
		o.due(o.now.Add(resizeInterval))
		o.grow()
	} else {
		p.setback = ""
	}
	o.forget(p, nil)
}

// bury takes the runs from a pod that has ended or does not answer.
func (o *round) bury(m *member) {
	standing := standingOf(m.pod)
	if m.link == nil && m.absent.IsZero() && (standing == up || m.pod == nil) {
		m.absent = o.now
	} else if !m.met && m.pod != nil && standing != up {
		m.absent = time.Time{}
	}
	if m.gone || standing == ended {
		m.hangUp()
	}
	if m.link != nil {
		// It is still sending its results.
		return
	}
	cause, outOfMemory := crashOf(m.pod)
	// The other containers follow the one at fault, and may be reported before it.
	over := m.gone || m.deleted || standing == ended || standing == ending && (cause != "" || m.pod.DeletionTimestamp != nil || len(m.runs) == 0)
	silent := !over && !m.absent.IsZero() && o.due(m.absent.Add(o.timing.absence))
	if !over && !silent {
		return
	}
	for _, r := range m.runs {
		o.lose(r, cause, outOfMemory)
	}
	if !m.met && !m.inherited && m.dismissed.IsZero() {
		if silent {
			cause = fmt.Sprintf("its pod does not reach the manager at %s; if namespace %s denies egress by NetworkPolicy, allow it to the manager (config/network-policy)",
				o.Endpoint().Address, o.p.key.namespace)
		}
		if counted := o.setBack(o.p, cause); counted && !silent && cause != "" {
			o.charge(cause, outOfMemory)
		}
	}
	clear(m.claims)
	m.retired, m.dismissed = true, cmp.Or(m.dismissed, o.now)
	if silent {
		o.delete(m)
	}
	if m.gone {
		o.p.members = slices.DeleteFunc(o.p.members, func(one *member) bool { return one == m })
	}
}

// charge counts a pod that crashed as it started against each run that waits, unless another pod serves them. It held nothing of any one's.
func (o *round) charge(cause string, outOfMemory bool) {
	if slices.ContainsFunc(o.p.members, func(m *member) bool { return m.link != nil && !m.retired }) {
		return
	}
	var waiting []*run
	for o.p.queue.size > 0 {
		waiting = append(waiting, o.p.queue.pop())
	}
	for _, r := range waiting {
		o.lose(r, cause, outOfMemory)
	}
}

// setBack puts off a pool's next pod. Pods that were made together count as one.
func (e *Executor) setBack(p *pool, cause string) (counted bool) {
	if p.setback, counted = cause, time.Now().After(p.respite); counted {
		p.setbacks++
		p.respite = time.Now().Add(backoff(p.setbacks, e.timing.firstRespite, e.timing.longestRespite))
	}
	return counted
}

// release ends a pod that is idle, old or no longer of use. It is left to exit, so that its logs stay.
func (o *round) release(m *member) {
	p := o.p
	for name, at := range m.claims {
		if o.due(at.Add(o.timing.claim)) {
			m.disclaim(name)
		}
	}
	if m.deleted || standingOf(m.pod) == ended {
		return
	}
	if !m.dismissed.IsZero() {
		if len(m.runs) == 0 && o.due(m.dismissed.Add(o.timing.absence)) {
			o.delete(m)
		}
		return
	}
	m.retired = m.retired || m.met && o.due(m.created.Add(o.timing.life))
	if len(m.runs)+len(m.claims) > 0 || m.link == nil && standingOf(m.pod) == up {
		return
	}
	unneeded := p.queue.size == 0 && (p.closed && len(p.pausing) == 0 || o.due(cmp.Or(m.since, m.created).Add(p.IdleTimeout.Duration)))
	if !m.retired && !unneeded {
		return
	}
	if m.retired, m.dismissed = true, o.now; m.link == nil {
		o.delete(m)
	} else {
		m.send(wire.Order{Quit: true}, nil)
		o.due(o.now.Add(o.timing.absence))
	}
}

// sweep deletes the pods whose logs are no longer kept.
func (o *round) sweep() {
	var kept []*member
	for _, m := range o.p.members {
		if m.deleted || standingOf(m.pod) != ended {
			continue
		}
		if o.p.closed || o.due(endOf(m.pod).Add(o.p.LogLife.Duration)) {
			o.delete(m)
		} else {
			kept = append(kept, m)
		}
	}
	if len(kept) > maxEndedPods {
		slices.SortFunc(kept, func(a, b *member) int { return endOf(b.pod).Compare(endOf(a.pod)) })
		for _, m := range kept[maxEndedPods:] {
			o.delete(m)
		}
	}
}

func (o *round) delete(m *member) { m.deleted, o.remove = true, append(o.remove, m) }

// grow adds the pods that the queue calls for.
func (o *round) grow() {
	p := o.p
	if o.mustering(p) {
		return
	}
	now, pods, paused := o.measure()
	wanted := now.wanted(p.bounds.MaxPods)
	// A run that is between tries gives up a pod that cannot be replaced, and starts from its first container next time.
	if paused != nil && now.occupied >= p.bounds.MaxPods {
		paused.leave()
	} else if at := slices.IndexFunc(p.members, o.clogged); at >= 0 && now.occupied >= p.bounds.MaxPods {
		o.evict(p.members[at])
	}
	if p.setbacks > 0 {
		// One is enough to see whether the trouble has passed.
		wanted = min(wanted, now.occupied+now.running+1)
	}
	if pods >= wanted || !o.due(p.respite) {
		return
	}
	endpoint := o.Endpoint()
	stamp := p.stamp(endpoint)
	for range wanted - pods {
		pod := build(p.like, endpoint, stamp)
		for pod.Name == "" || p.member(pod.Name) != nil {
			pod.Name = names.Trim("warm-"+p.Promise+"-"+p.like.Pipeline.Metadata.Name) + "-" + rand.String(5)
		}
		p.join(&member{name: pod.Name, stamp: stamp, created: o.now})
		o.create = append(o.create, pod)
	}
}

// clogged is true of a pod that takes no run, and has long held nothing but results that are not stored.
func (o *round) clogged(m *member) bool {
	for _, r := range m.runs {
		if r.finished.IsZero() || o.now.Sub(r.finished) < o.timing.unstored {
			return false
		}
	}
	return len(m.runs) > 0 && m.link != nil && (m.retired || !m.free)
}

// evict has a pod give up its results. A run is made again, unless the copy that the manager has is stored after all.
func (o *round) evict(m *member) {
	m.since = o.now
	for _, r := range m.runs {
		r.evictions++
		if r.leave(); !r.storing {
			o.redo(r)
		}
	}
}

// measure gives the load, the pods that count against the pool's limit, and a run that keeps its pod between tries, if any.
func (o *round) measure() (now load, pods int, paused *run) {
	p := o.p
	now = load{waiting: p.queue.size, runTime: p.runTime}
	for _, m := range p.members {
		if !m.dismissed.IsZero() || standingOf(m.pod) >= ending {
			continue
		}
		pods++
		var current *run
		for _, r := range m.runs {
			if r.finished.IsZero() {
				current = r
			}
		}
		pausing := p.pausing[current].After(o.now)
		busy := o.now.Sub(m.since)
		switch {
		case !m.met:
			o.awaited = cmp.Or(o.awaited, m.pod)
			continue
		case pausing:
			paused = current
			now.occupied++
		case m.retired || m.link == nil || busy > slowStore || o.clogged(m) || current != nil && busy > slowRun:
			now.occupied++
		default:
			o.served = true
			now.running++
		}
		if p.runTime == 0 && current != nil && !pausing {
			now.runTime = max(now.runTime, busy)
		}
	}
	return now, pods, paused
}
