package faults

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// The Promises that requests are made of.
const (
	// chain has two container pipelines, a delete pipeline and a dependency.
	chain = "chain"
	// pool has one, which runs in a pipelineNamespace, where namesakes meet.
	pool = "pool"
	// mix has a composition.
	mix = "mix"
)

var promiseNames = []string{chain, pool, mix}

// The parts that are more than a small ConfigMap.
const (
	mainPart   = "main"
	secretPart = "secret"
	// bulkPart is too large for a Work, and goes into Chunks.
	bulkPart = "bulk"
	// linkPart reads mainPart on the worker.
	linkPart = "link"
)

// spec is a request's. Each part is one object.
type spec struct {
	// Rev counts the specs of all requests, so it also tells whose a stamp is.
	Rev  int    `json:"rev"`
	Zone string `json:"zone"`
	// Early and Late are the parts that the first and the second pipeline make.
	Early []string `json:"early"`
	Late  []string `json:"late"`
}

// stageOf counts pipelines from 1, and gives 0 for a part that is not wanted.
func (s spec) stageOf(part string) int {
	return slices.IndexFunc([][]string{s.Early, s.Late}, func(parts []string) bool { return slices.Contains(parts, part) }) + 1
}

func (s spec) stamps(version int) (all []stamp) {
	for _, part := range slices.Concat(s.Early, s.Late) {
		all = append(all, stamp{s.Rev, version, s.stageOf(part), part})
	}
	return all
}

// stamp says what an object was made from. A Promise's dependency has no rev, and the Promise's name as its part.
type stamp struct {
	rev, version, stage int
	part                string
}

var stampPattern = regexp.MustCompile(`stamp_(\d+)_(\d+)_(\d)_([a-z]+)`)

func (s stamp) String() string {
	return fmt.Sprintf("stamp_%d_%d_%d_%s", s.rev, s.version, s.stage, s.part)
}

func stampsIn(content []byte) sets.Set[stamp] {
	found := sets.New[stamp]()
	number := func(digits []byte) int {
		n, _ := strconv.Atoi(string(digits))
		return n
	}
	for _, match := range stampPattern.FindAllSubmatch(content, -1) {
		found.Insert(stamp{number(match[1]), number(match[2]), number(match[3]), string(match[4])})
	}
	return found
}

type requestKey struct{ promise, namespace, name string }

func (k requestKey) String() string { return k.promise + " " + k.namespace + "/" + k.name }

// request lasts from a creation to its deletion. One that is made again is another.
type request struct {
	requestKey
	specs   []spec
	deleted bool
	// moved is true once a part has gone from one pipeline to the other.
	moved bool
	// dependant has to go before it does.
	dependant *request
	// version is the one in its status. readyAt and settledAt are 1 more than the last at which it was Ready while that was the latest, and Ready or failing.
	version, readyAt, settledAt int
}

func (r *request) spec() spec { return r.specs[len(r.specs)-1] }

// destination is a Destination as it was asked for.
type destination struct {
	name, zone, layout string
	// cluster is the worker that its agent serves, or empty with no agent.
	cluster   string
	encrypted bool
	deleted   bool
	draining  bool
	// zones are all that it has been in. Output stays where it was placed.
	zones []string
}

// suits tells whether a Promise's output may go here. The composition needs an agent to read its objects, and its
// file names would clash in the layout none.
func (d *destination) suits(promise string) bool {
	return promise != mix || d.cluster != "" && d.layout != api.FilepathModeNone
}

// model is what has been asked for. It changes before the API server hears of a change.
type model struct {
	// requests has the latest of each key, and byRev all that ever were.
	requests     map[requestKey]*request
	byRev        map[int]*request
	destinations []*destination
	versions     map[string]int
	// renamed has the Promises whose pipeline an upgrade has renamed.
	renamed      sets.Set[string]
	fleetChanged bool
	// policies is true if the Promises have fleet policies, and drained once a drain has begun. approved has revs.
	policies, drained bool
	approved          sets.Set[int]
}

func newModel(versions map[string]int) *model {
	return &model{requests: map[requestKey]*request{}, byRev: map[int]*request{}, versions: versions, renamed: sets.New[string](), approved: sets.New[int]()}
}

func (m *model) destination(name string) *destination {
	return m.destinations[slices.IndexFunc(m.destinations, func(d *destination) bool { return d.name == name })]
}

// ask takes in a step.
func (m *model) ask(s step) {
	switch s.verb {
	case create:
		m.requests[s.request] = &request{requestKey: s.request}
		fallthrough
	case update:
		r := m.requests[s.request]
		r.specs, m.byRev[s.spec.Rev] = append(r.specs, s.spec), r
		for _, earlier := range r.specs {
			for _, made := range s.spec.stamps(0) {
				r.moved = r.moved || earlier.stageOf(made.part) == 3-made.stage
			}
		}
	case remove:
		m.requests[s.request].deleted = true
	case upgrade:
		if m.versions[s.promise]++; s.rename {
			m.renamed.Insert(s.promise)
		}
	case addDestination:
		added := s.destination
		added.zones = []string{added.zone}
		m.destinations, m.fleetChanged = append(m.destinations, &added), len(m.requests) > 0
	case relabel:
		d := m.destination(s.destination.name)
		d.zone, d.zones, m.fleetChanged = s.destination.zone, append(d.zones, s.destination.zone), true
	case removeDestination:
		m.destination(s.destination.name).deleted, m.fleetChanged = true, true
	default:
		m.askOfFleet(s)
	}
}

// placeable tells whether a live request may run, and has a Destination that matches and takes it now.
func (m *model) placeable(r *request) bool {
	return !r.deleted && !m.unapproved(r.promise, r.spec().Rev) && slices.ContainsFunc(m.destinations, func(d *destination) bool {
		return !d.deleted && !d.draining && d.zone == r.spec().Zone && d.suits(r.promise)
	})
}

// wanted tells whether every spec from the stamp's to the latest asks for its object, and with sameStage, of the same pipeline.
func (m *model) wanted(s stamp, sameStage bool) bool {
	r := m.byRev[s.rev]
	if r == nil {
		return s.rev == 0
	}
	return (!r.deleted || r.dependant != nil && !r.dependant.deleted) && !slices.ContainsFunc(r.specs, func(later spec) bool {
		stage := later.stageOf(s.part)
		return later.Rev >= s.rev && (stage == 0 || sameStage && stage != s.stage)
	})
}

// rearranged tells whether a stamp's object may have changed pipelines.
func (m *model) rearranged(s stamp) bool {
	r := m.byRev[s.rev]
	return r != nil && (r.moved || m.renamed.Has(r.promise))
}

// sameObject tells whether two stamps are of versions of one object.
func (m *model) sameObject(a, b stamp) bool {
	return m.byRev[a.rev] == m.byRev[b.rev] && a.part == b.part
}

func (m *model) describe(s stamp) string {
	if r := m.byRev[s.rev]; r != nil {
		return fmt.Sprintf("the part %q of %s (%s)", s.part, r.requestKey, s)
	}
	return fmt.Sprintf("the dependency of %s (%s)", s.part, s)
}
