package warm

import (
	"encoding/json"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// pool is the pods and the runs of one pipeline of one revision in one namespace.
type pool struct {
	charter
	key poolKey
	// like is the first of its runs. Until there is one, it and what follows from it are not known.
	like     *pipelines.Run
	bounds   pipelines.Bounds
	account  string
	defaults string
	contents contents

	// members are in the order of their arrival. The first free one gets a run, so that the last ones fall idle.
	members []*member
	queue   queue
	// pausing has the runs that are between two tries, with the time of the next.
	pausing map[*run]time.Time
	// runTime is an average of the latest tries.
	runTime time.Duration
	// closed is true once its revision has gone.
	closed bool

	// trouble says why the queue has no pod. setback is why the last one that was made never connected.
	trouble, setback string
	setbacks         int
	respite          time.Time
}

// member is a pod of a pool.
type member struct {
	name, stamp string
	created     time.Time
	// pod is as it was last seen, and nil before that.
	pod *corev1.Pod
	// inherited is true of one that another leader made, until it has said what it holds.
	inherited bool

	// link is nil while it is not connected. met is true once it has been.
	link    *wire.Link
	account string
	met     bool
	// absent is since when it should have been connected, or zero.
	absent time.Time
	// free is true while it asks for a run. since is when it last did, or was last given one.
	free  bool
	since time.Time
	// runs are those that it was given. claims are those that it holds from another leader, with when it said so.
	runs   map[string]*run
	claims map[wire.Name]time.Time

	// retired is true once it is to get no more runs. dismissed is when it was told to end, or seen to.
	retired   bool
	dismissed time.Time
	// deleted is true once that has been asked for, and gone once it has happened.
	deleted, gone bool
}

func (e *Executor) poolAt(key poolKey, c charter) *pool {
	p := e.pools[key]
	if p == nil {
		p = &pool{charter: c, key: key, pausing: map[*run]time.Time{}}
		e.pools[key] = p
	}
	return p
}

// serve prepares for a run.
func (p *pool) serve(given *pipelines.Run, contents contents) {
	if p.contents = contents; p.like == nil {
		defaults, _ := json.Marshal(given.Defaults) //nolint:errchkjson // They were decoded from JSON.
		p.like, p.charter, p.bounds, p.account, p.defaults = given, charterOf(given), boundsOf(given), container.ServiceAccount(given), string(defaults)
	}
}

// stamp is that of a pod which is made now.
func (p *pool) stamp(endpoint job.Endpoint) string {
	return names.ID(p.contents.images, p.contents.sources, p.defaults, endpoint.Image, endpoint.Address, string(slices.Concat(endpoint.Roots...)))
}

func (p *pool) member(name string) *member {
	if at := slices.IndexFunc(p.members, func(m *member) bool { return m.name == name }); at >= 0 {
		return p.members[at]
	}
	return nil
}

func (p *pool) join(m *member) *member {
	m.runs, m.claims, p.members = map[string]*run{}, map[wire.Name]time.Time{}, append(p.members, m)
	return m
}

// resume gives a run to the pod that holds it from another leader, if one does. That pod could have been given it anyway.
func (p *pool) resume(r *run) bool {
	for _, m := range p.members {
		if _, holds := m.claims[r.order.Name]; holds && m.link != nil && m.account == p.account {
			delete(m.claims, r.order.Name)
			m.take(r)
			m.send(wire.Order{Resume: r.ref.ID}, nil)
			return true
		}
	}
	return false
}

// settle hands out what can be at once, and leaves the rest to tend.
func (e *Executor) settle(p *pool) {
	if e.leading != nil {
		e.dispatch(p)
		e.untended.Add(p.key)
	}
}

func (e *Executor) dispatch(p *pool) {
	if p.queue.size == 0 || e.mustering(p) {
		return
	}
	stamp := p.stamp(e.Endpoint())
	for _, m := range p.members {
		if p.queue.size == 0 {
			return
		}
		// A pod that was made after a run is new enough for it. Otherwise a ConfigMap that keeps changing would let none start.
		outdated := m.stamp != stamp && m.created.Before(p.queue.next().submitted)
		m.retired = m.retired || outdated || m.met && m.account != p.account
		if m.retired || !m.free || m.link == nil {
			continue
		}
		r := p.queue.pop()
		m.take(r)
		m.free, m.since = false, time.Now()
		m.send(wire.Order{Run: &r.order}, r.input)
		if p.trouble != "" {
			e.Sink.Wake(r.ref.Owner)
		}
	}
}

// mustering is true while a pod may yet say that it holds a run, which would otherwise take place twice, or beside its successor.
// That may be in another of the Promise's pools.
func (e *Executor) mustering(p *pool) bool {
	if time.Since(e.leadingSince) >= e.timing.absence {
		return false
	}
	unheard := func(m *member) bool { return m.inherited && !m.gone && standingOf(m.pod) == up }
	for key, other := range e.pools {
		if key.namespace == p.key.namespace && other.Promise == p.Promise && slices.ContainsFunc(other.members, unheard) {
			return true
		}
	}
	return false
}

// unwanted names a run that was stopped before this leader had heard of it. With no ID it names all of an owner's.
type unwanted struct {
	promise string
	wire.Name
}

// dropClaims ends such runs, now or when their pods are back.
func (e *Executor) dropClaims(ref pipelines.Ref) {
	// By then each pod of another leader has spoken or been deleted, and its claims have lapsed.
	if e.leading != nil && time.Since(e.leadingSince) > endMemory {
		return
	}
	e.stopped.Set(unwanted{ref.Owner.Promise, nameOf(ref)}, nil, endMemory)
	for _, p := range e.pools {
		if p.Promise != ref.Owner.Promise {
			continue
		}
		for _, m := range p.members {
			e.dropStopped(p, m)
		}
	}
}

func (e *Executor) dropStopped(p *pool, m *member) {
	for name := range m.claims {
		_, itself := e.stopped.Get(unwanted{p.Promise, name})
		if _, all := e.stopped.Get(unwanted{p.Promise, wire.Name{Subject: name.Subject}}); itself || all {
			m.disclaim(name)
		}
	}
}

func (m *member) take(r *run) { r.member, r.finished, m.runs[r.ref.ID] = m, time.Time{}, r }

func (m *member) disclaim(name wire.Name) {
	delete(m.claims, name)
	m.send(wire.Order{Drop: name.ID}, nil)
}

// send loses an order while there is no link. What the pod says when it is back makes up for that.
func (m *member) send(order wire.Order, body []byte) {
	if m.link != nil {
		m.link.Send(order, body)
	}
}

func (m *member) hangUp() {
	if m.link != nil {
		m.link.Close()
		m.link, m.free, m.absent = nil, false, time.Now()
	}
}
