package agent

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
)

const (
	// concurrentPlacements bounds how many placements talk to the worker at once.
	concurrentPlacements = 8
	// dependencyHeadStart bounds how long resources wait for the first attempt at a changed dependency.
	dependencyHeadStart = 30 * time.Second
)

// applier makes the worker hold what the placements want, in one pass over a placement at a time.
type applier struct {
	worker   *worker
	shelf    shelf
	watches  *watches
	examiner *examiner
	lookout  *lookout
	reports  *reporter
	queue    workqueue.TypedDelayingInterface[string]
	turns    *semaphore.Weighted

	// These count the events after which a refused object is worth trying again at once.
	holdersLanded, dependenciesHealed atomic.Int64

	mu     sync.Mutex
	ledger *ledger
	// waiting has the placements that another's progress may help, and those in a pass, which may yet turn out so.
	waiting sets.Set[string]
	// untried has the dependencies that have had no pass since they changed.
	untried    map[string]time.Time
	lastLanded time.Time
	states     map[ref]*objectState
	saves      map[*inventory]*saveState
}

func newApplier(destination string, scope scope, config *rest.Config, reports *reporter) (*applier, error) {
	worker, err := newWorker(config)
	if err != nil {
		return nil, err
	}
	watchClient, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	a := &applier{
		worker: worker, shelf: shelf{worker, destination}, reports: reports,
		turns:   semaphore.NewWeighted(concurrentPlacements),
		waiting: sets.New[string](), untried: map[string]time.Time{},
		states: map[ref]*objectState{}, saves: map[*inventory]*saveState{},
	}
	a.watches = &watches{client: watchClient, scope: scope, changed: a.objectChanged, kinds: map[schema.GroupVersionKind]kindWatch{}}
	if a.lookout, err = newLookout(config, worker, scope, func(id string) { a.queue.AddAfter(id, answerGap) }); err != nil {
		return nil, err
	}
	a.examiner, err = newExaminer(config, func(id string) { a.queue.Add(id) })
	return a, err
}

// start loads the inventories, and then runs passes in tasks until ctx ends.
func (a *applier) start(ctx context.Context, tasks *sync.WaitGroup) error {
	inventories, err := a.shelf.load(ctx)
	if err != nil {
		return fmt.Errorf("cannot read the inventories in namespace %s on the worker: %w", systemNamespace, err)
	}
	a.ledger = newLedger(inventories)
	a.queue = workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, a.queue.ShutDown)
	tasks.Go(func() {
		for {
			id, stopped := a.queue.Get()
			if stopped || a.turns.Acquire(ctx, 1) != nil {
				return
			}
			tasks.Go(func() {
				defer a.queue.Done(id)
				defer a.turns.Release(1)
				a.reconcile(ctx, id)
			})
		}
	})
	return nil
}

// observe takes in the placements of one pull.
func (a *applier) observe(placements map[string]*placement) {
	a.mu.Lock()
	defer a.mu.Unlock()
	before, now := a.ledger.placements, time.Now()
	affected := a.ledger.observe(placements, now)
	for id := range affected {
		p := placements[id]
		if p == before[id] {
			continue
		}
		// A Removed report must not outlive its tombstone, even for a moment.
		if p == nil || before[id] != nil && before[id].index.Removed {
			a.reports.forget(id)
		}
		if delete(a.untried, id); p.complete() && !p.index.Removed && p.index.Order == layout.OrderDependency {
			a.untried[id] = now
		}
	}
	a.wake(affected)
	if len(affected) > 0 {
		a.wake(a.waiting)
	}
}

func (a *applier) wake(ids sets.Set[string]) {
	for id := range ids {
		a.queue.Add(id)
	}
}

func (a *applier) objectChanged(object *unstructured.Unstructured, gone bool) {
	r := refOf(object)
	landed := r.holdsOthers() && !gone && healthOf(object).ok()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.wake(a.ledger.claimants[r])
	if landed {
		a.holdersLanded.Add(1)
		a.lastLanded = time.Now()
		a.wake(a.waiting)
	}
}

func (a *applier) reconcile(ctx context.Context, id string) {
	round := a.examiner.begin(id)
	defer round.end()
	interview := a.lookout.begin(id, a.ledger, &a.mu)
	defer interview.end()
	p := a.begin(id)
	if p == nil {
		return
	}
	p.round = round
	report := p.run(ctx)
	report.Answers = interview.run(ctx, p.placement, p.outcomes, &p.alarm, answer.MaxBytes)
	p.lookAgainAt(round.due)

	a.mu.Lock()
	defer a.mu.Unlock()
	// A placement that changed meanwhile is in the queue again.
	if ctx.Err() != nil || p.superseded() {
		return
	}
	changed := a.reports.set(ctx, id, report)
	if p.due.IsZero() {
		a.waiting.Delete(id)
	} else {
		a.queue.AddAfter(id, time.Until(p.due))
	}
	_, first := a.untried[id]
	delete(a.untried, id)
	healed := changed && report.State == troth.ReportHealthy && p.index.Order == layout.OrderDependency
	if healed {
		a.dependenciesHealed.Add(1)
	}
	if first || healed {
		a.wake(a.waiting)
	}
}

// begin gives the next pass over a placement, or nil if it is to be left alone for now.
func (a *applier) begin(id string) *pass {
	a.mu.Lock()
	defer a.mu.Unlock()
	current, now := a.ledger.placements[id], time.Now()
	if current == nil || current.unsettled {
		a.waiting.Delete(id)
		return nil
	}
	a.waiting.Insert(id)
	if wait := headStart(current, a.untried, now); wait > 0 {
		a.queue.AddAfter(id, wait)
		return nil
	}
	since := current.seen
	if a.lastLanded.After(since) {
		since = a.lastLanded
	}
	return &pass{applier: a, placement: current, id: id, turnTaken: now, outcomes: outcomes{}, alarm: newAlarm(now.Sub(since))}
}

// headStart is how much longer a placement waits for the dependencies that came with it or before it.
func headStart(p *placement, untried map[string]time.Time, now time.Time) time.Duration {
	var wait time.Duration
	if p.index.Order == layout.OrderDependency || p.index.Removed {
		return wait
	}
	for _, since := range untried {
		wait = max(wait, dependencyHeadStart-now.Sub(since))
	}
	return min(wait, max(0, dependencyHeadStart-now.Sub(p.seen)))
}

// lock keeps other placements from acting on an object, and gives what the agent remembers of it.
func (a *applier) lock(r ref) *objectState {
	a.mu.Lock()
	state := a.states[r]
	if state == nil {
		state = newObjectState()
		a.states[r] = state
	}
	a.mu.Unlock()
	state.Lock()
	return state
}
