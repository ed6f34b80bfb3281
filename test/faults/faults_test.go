package faults

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// actor is a program under test, and link what it talks to.
type (
	actor string
	link  string
)

const (
	manager actor = "manager"
	agent   actor = "agent"

	toPlatform link = "platform"
	toWorker   link = "worker"
	toStore    link = "store"
	// toKubelet is no connection. It is the end of a Job.
	toKubelet link = "kubelet"
)

// effect is what a fault does to a call.
type effect int

const (
	// atOnce faults wait for no call.
	atOnce effect = iota
	refuse
	delay
	// cut drops every call for a time, and lag holds back a watch's events.
	cut
	lag
	// race lets a rival write first.
	race
	// loseReply and kill follow a write that was applied.
	loseReply
	kill
	sweep
)

// faultKind is a row of the campaign's summary. With no actor or link, it takes any.
type faultKind struct {
	name   string
	effect effect
	actor  actor
	link   link
	// within bounds the calls that pass first, and atMost those that are hit.
	within, atMost int
}

var (
	killManager = &faultKind{name: "Manager killed between two steps"}
	killAgent   = &faultKind{name: "Agent killed between two steps"}
	rewind      = &faultKind{name: "Store rewound"}
	rivalWrite  = &faultKind{name: "Rival added a file"}
	rivalDelete = &faultKind{name: "Rival deleted one of Troth's files"}

	faultKinds = []*faultKind{
		killManager,
		{"Manager killed after an API write, before the reply", kill, manager, toPlatform, 14, 1},
		{"Manager killed after a push or upload, before the reply", kill, manager, toStore, 2, 1},
		killAgent,
		{"Agent killed after a write to its worker, before the reply", kill, agent, toWorker, 4, 1},
		{"Manager's API call failed", refuse, manager, toPlatform, 14, 4},
		{"Agent's API call failed", refuse, agent, "", 10, 3},
		{"API call delayed", delay, "", "", 14, 3},
		{"Manager's API write applied, reply lost", loseReply, manager, toPlatform, 14, 4},
		{"Agent's API write applied, reply lost", loseReply, agent, "", 5, 3},
		{"Manager's watch held back", lag, manager, toPlatform, 2, 1},
		{"Agent's watch held back", lag, agent, "", 3, 1},
		{"Store cut off", cut, "", toStore, 6, 1},
		{"Push or upload applied, reply lost", loseReply, manager, toStore, 2, 2},
		rewind,
		rivalWrite,
		{"Rival wrote just ahead of a push or upload", race, manager, toStore, 2, 2},
		rivalDelete,
		{"Finished Job deleted at once", sweep, "", toKubelet, 1, 6},
	}
)

// fault is one of a kind, as a history has it.
type fault struct {
	kind        *faultKind
	skip, times int
	length      time.Duration
	// resource narrows a lag to the watches of one.
	resource string
	// choice picks the agent, the file or the earlier state.
	choice int
}

func (f fault) String() string {
	if f.kind.effect == atOnce {
		return fmt.Sprintf("%q, choice %d", f.kind.name, f.choice)
	}
	return fmt.Sprintf("%q, after %d calls, %d times, %s %s", f.kind.name, f.skip, f.times, f.length, f.resource)
}

// call is a request on a link, or an event of a watch.
type call struct {
	actor    actor
	link     link
	resource string
	write    bool
	// what is for the journal.
	what string
}

func (f *fault) awaits(c call) bool {
	kind := f.kind
	// A fault of API calls leaves the store to those that name it.
	onLink := kind.link == c.link || kind.link == "" && (c.link == toPlatform || c.link == toWorker)
	return onLink && (kind.actor == "" || kind.actor == c.actor) && (f.resource == "" || f.resource == c.resource) && (c.write || kind.effect != race)
}

// traps holds the faults that wait for a call, and counts those that hit something.
type traps struct {
	journal *journal

	mu    sync.Mutex
	armed []*trap
	hits  map[*faultKind]int
	// writes counts those that the programs have made.
	writes int
}

type trap struct {
	fault
	// until is the end of a cut or a lag that has begun.
	until time.Time
}

func (t *traps) arm(f fault) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.armed = append(t.armed, &trap{fault: f})
}

func (t *traps) disarm() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.armed = nil
}

// spring gives the trap with one of these effects that a call falls into, if there is one.
func (t *traps) spring(c call, effects ...effect) (_ trap, sprung bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, armed := range t.armed {
		switch {
		case !slices.Contains(effects, armed.kind.effect) || !armed.awaits(c):
		case time.Now().Before(armed.until):
			return *armed, true
		case armed.skip > 0:
			armed.skip--
		case armed.times > 0:
			armed.times--
			if armed.kind.effect == cut || armed.kind.effect == lag {
				armed.until = time.Now().Add(armed.length)
			}
			t.hits[armed.kind]++
			t.journal.note("fault: %s: %s", armed.kind.name, c.what)
			return *armed, true
		}
	}
	return trap{}, false
}

// count records a fault that needed no trap.
func (t *traps) count(kind *faultKind) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hits[kind]++
	t.journal.note("fault: %s", kind.name)
}

// wrote adds to the writes, and gives their number.
func (t *traps) wrote(more int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.writes += more
	return t.writes
}
