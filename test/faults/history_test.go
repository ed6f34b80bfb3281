package faults

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

type verb string

const (
	create            verb = "create"
	update            verb = "update"
	remove            verb = "delete"
	upgrade           verb = "upgrade"
	addDestination    verb = "add Destination"
	relabel           verb = "relabel Destination"
	removeDestination verb = "delete Destination"
	inject            verb = "inject"
	// settle waits until all is as the model says, and proceed for a number of writes, so a slow machine plays the same overlaps.
	settle  verb = "settle"
	proceed verb = "proceed"
)

// The clusters that agents serve. The platform is its own second worker.
const (
	workerCluster   = "worker"
	platformCluster = "platform"
)

var (
	namespaces = []string{"red", "blue"}
	zones      = []string{"east", "west"}
)

// step is one line of a history. Its verb says which fields count.
type step struct {
	verb           verb
	request, other requestKey
	spec           spec
	promise        string
	rename         bool
	destination    destination
	fault          fault
	writes         int
}

func (s step) String() string {
	switch d := s.destination; s.verb {
	case create, update:
		return fmt.Sprintf("%s %s %+v", s.verb, s.request, s.spec)
	case depend:
		return fmt.Sprintf("make %s %s on %s", s.request, s.verb, s.other)
	case remove, approve, awaitHold:
		return fmt.Sprintf("%s %s", s.verb, s.request)
	case upgrade:
		return fmt.Sprintf("%s %s, renaming a pipeline: %t", s.verb, s.promise, s.rename)
	case addDestination:
		return fmt.Sprintf("%s %s in %s, layout %s, agent on: %s, encrypted: %t", s.verb, d.name, d.zone, d.layout, cmp.Or(d.cluster, "none"), d.encrypted)
	case relabel:
		return fmt.Sprintf("%s %s to %s", s.verb, d.name, d.zone)
	case removeDestination, drain, uncordon:
		return fmt.Sprintf("%s %s", s.verb, d.name)
	case inject:
		return fmt.Sprintf("%s %s", s.verb, s.fault)
	case proceed:
		return fmt.Sprintf("%s after %d writes", s.verb, s.writes)
	}
	return string(s.verb)
}

// history follows from its seed alone. It ends with every request and Destination deleted.
type history struct {
	seed   int64
	bucket bool
	// staged gives the Promises fleet policies.
	staged bool
	steps  []step
}

func (h history) String() string {
	lines := []string{fmt.Sprintf("seed %d, on a bucket: %t, with fleet policies: %t", h.seed, h.bucket, h.staged)}
	for i, s := range h.steps {
		lines = append(lines, fmt.Sprintf("%3d  %s", i+1, s))
	}
	return strings.Join(lines, "\n")
}

// author writes a history, with a model of its own to tell which steps are possible.
type author struct {
	*rand.Rand
	*model
	history
	// spare are the Destinations that have yet to be added.
	spare    []destination
	operator *rand.Rand
}

func newHistory(seed int64) history {
	a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), model: newModel(map[string]int{})} //nolint:gosec // Any bits will do.
	a.seed, a.bucket = seed, a.one(3)
	a.operator = rand.New(rand.NewPCG(uint64(seed), 1)) //nolint:gosec // Any bits will do.
	a.staged = seed%4 == 2
	a.policies = a.staged
	a.planFleet()
	for range 1 + a.IntN(2) {
		a.addDestination()
	}
	for range 2 + a.IntN(3)/2 {
		a.create()
	}
	if a.one(2) {
		a.injectFault()
	}
	a.add(step{verb: settle})
	for range 3 + a.IntN(3) {
		a.injectFault()
		a.change()
		a.operate()
		if a.one(6) {
			a.add(step{verb: settle})
		} else if !a.one(4) {
			a.add(step{verb: proceed, writes: 1 + a.IntN(30)})
		}
		if a.one(5) {
			a.add(step{verb: inject, fault: fault{kind: rewind, choice: a.IntN(1000)}})
		}
	}
	a.add(step{verb: settle})
	a.clearAway()
	return a.history
}

// one is true once in n times.
func (a *author) one(n int) bool { return a.IntN(n) == 0 }

func pick[T any](a *author, from ...T) T { return from[a.IntN(len(from))] }

func (a *author) add(s step) {
	a.ask(s)
	a.steps = append(a.steps, s)
}

func (a *author) planFleet() {
	clusters := []string{workerCluster, platformCluster}
	if a.one(2) {
		clusters = slices.Insert(clusters, a.IntN(3), "")
	}
	for i, cluster := range clusters {
		d := destination{name: string(rune('a' + i)), cluster: cluster, zone: pick(a, zones[0], zones[0], zones[1])}
		d.layout = pick(a, api.FilepathModeNested, api.FilepathModeNested, api.FilepathModeNone, api.FilepathModeAggregated)
		d.encrypted = cluster != "" && d.layout != api.FilepathModeAggregated && a.one(3)
		a.spare = append(a.spare, d)
	}
}

func (a *author) addDestination() {
	a.add(step{verb: addDestination, destination: a.spare[0]})
	a.spare = a.spare[1:]
}

func (a *author) liveRequests() []*request {
	live := slices.DeleteFunc(slices.Collect(maps.Values(a.requests)), func(r *request) bool { return r.deleted })
	slices.SortFunc(live, func(x, y *request) int { return x.specs[0].Rev - y.specs[0].Rev })
	return live
}

func (a *author) liveDestinations() []*destination {
	return slices.DeleteFunc(slices.Clone(a.destinations), func(d *destination) bool { return d.deleted })
}

func (a *author) change() {
	requests, fleet := a.liveRequests(), a.liveDestinations()
	switch roll := a.IntN(20); {
	case roll < 3 || len(requests) == 0:
		a.create()
	case roll < 6:
		key := pick(a, requests...).requestKey
		if a.add(step{verb: remove, request: key}); a.one(3) {
			a.createAs(key)
		}
	case roll < 8:
		promise := pick(a, requests...).promise
		a.add(step{verb: upgrade, promise: promise, rename: a.one(2)})
	case roll < 10 && len(a.spare) > 0:
		a.addDestination()
	case roll == 10:
		d := pick(a, fleet...)
		a.add(step{verb: relabel, destination: destination{name: d.name, zone: zones[1-slices.Index(zones, d.zone)]}})
	case (roll == 11 || roll == 12) && len(fleet) > 1:
		a.add(step{verb: removeDestination, destination: destination{name: pick(a, fleet...).name}})
	default:
		r := pick(a, requests...)
		a.add(step{verb: update, request: r.requestKey, spec: a.newSpec(r.promise, r.spec().Zone)})
	}
}

// create draws from few names, so that there are namesakes.
func (a *author) create() {
	for range 10 {
		key := requestKey{pick(a, chain, chain, pool, pool, mix, mix), pick(a, namespaces...), pick(a, "db", "db", "db", "web")}
		if !slices.ContainsFunc(a.liveDestinations(), func(d *destination) bool { return d.suits(key.promise) }) {
			key.promise = chain
		}
		if r := a.requests[key]; r == nil || r.deleted {
			a.createAs(key)
			return
		}
	}
}

func (a *author) createAs(key requestKey) {
	zone := pick(a, a.liveDestinations()...).zone
	if a.one(10) {
		zone = pick(a, zones...)
	}
	a.add(step{verb: create, request: key, spec: a.newSpec(key.promise, zone)})
}

func (a *author) newSpec(promise, zone string) spec {
	s := spec{Rev: len(a.byRev) + 1, Zone: zone, Early: []string{mainPart}, Late: []string{}}
	for _, part := range []string{"x", "y", secretPart} {
		switch {
		case a.one(3) || part == secretPart && a.one(2):
		case promise == chain && a.one(2):
			s.Late = append(s.Late, part)
		default:
			s.Early = append(s.Early, part)
		}
	}
	if promise != mix && a.one(16) {
		s.Early = append(s.Early, bulkPart)
	}
	if promise == mix && a.one(2) {
		s.Early = append(s.Early, linkPart)
	}
	return s
}

func (a *author) injectFault() {
	f := fault{kind: pick(a, faultKinds...), choice: a.IntN(1000)}
	if f.kind.effect != atOnce {
		f.skip, f.times = a.IntN(f.kind.within), 1+a.IntN(f.kind.atMost)
		f.length = time.Duration(100+a.IntN(400)) * time.Millisecond
	}
	if f.kind.effect == lag && f.kind.actor == manager {
		f.resource = pick(a, "works", "workplacements", "placementreports", "destinations", "jobs", chain+"s", pool+"s", mix+"s")
	}
	a.add(step{verb: inject, fault: f})
}

// clearAway deletes the Destinations with the requests in some histories, and after them in the others.
func (a *author) clearAway() {
	if a.one(3) {
		a.injectFault()
	}
	a.deleteInTheWrongOrder()
	for _, r := range a.liveRequests() {
		a.add(step{verb: remove, request: r.requestKey})
	}
	if a.one(2) {
		a.add(step{verb: settle})
	}
	for _, d := range a.liveDestinations() {
		a.add(step{verb: removeDestination, destination: destination{name: d.name}})
	}
	a.add(step{verb: settle})
}
