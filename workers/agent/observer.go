package agent

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
)

// observer reports on what Flux or Argo CD applies. It writes nothing on the worker, so its inventories are in its reports.
type observer struct {
	worker   *worker
	sentries *sentries
	examiner *examiner
	lookout  *lookout
	reports  *reporter
	queue    workqueue.TypedDelayingInterface[string]

	mu     sync.Mutex
	ledger *ledger
}

func newObserver(within scope, config *rest.Config, reports *reporter) (*observer, error) {
	worker, err := newWorker(config)
	if err != nil {
		return nil, err
	}
	worker.listsOnly = true
	watchClient, err := newVigilClient(config, worker)
	if err != nil {
		return nil, err
	}
	o := &observer{worker: worker, reports: reports}
	o.sentries = &sentries{worker: worker, client: watchClient, scope: within, changed: o.objectChanged, posts: map[post]*sentry{}}
	if o.lookout, err = newLookout(config, worker, within, func(id string) { o.queue.AddAfter(id, answerGap) }); err != nil {
		return nil, err
	}
	o.examiner, err = newExaminer(config, func(id string) { o.queue.Add(id) })
	return o, err
}

// start loads the inventories, and then looks at placements in tasks until ctx ends.
func (o *observer) start(ctx context.Context, tasks *sync.WaitGroup) error {
	var reports troth.PlacementReportList
	if err := o.reports.client.List(ctx, &reports, client.InNamespace(o.reports.namespace)); err != nil {
		return fmt.Errorf("cannot read the agent's earlier reports on the platform: %w", err)
	}
	inventories := map[string]*inventory{}
	for _, report := range reports.Items {
		if report.Report.Inventory != "" {
			inventories[report.Name] = decodeInventory("PlacementReport "+report.Namespace+"/"+report.Name+" on the platform", report.Report.Inventory)
		}
	}
	o.ledger, o.queue = newLedger(inventories), workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, o.queue.ShutDown)
	for range concurrentPlacements {
		tasks.Go(func() {
			for id, stopped := o.queue.Get(); !stopped; id, stopped = o.queue.Get() {
				o.reconcile(ctx, id)
				o.queue.Done(id)
			}
		})
	}
	return nil
}

// observe takes in the placements of one pull.
func (o *observer) observe(placements map[string]*placement) {
	o.mu.Lock()
	defer o.mu.Unlock()
	before := o.ledger.placements
	for id := range o.ledger.observe(placements, time.Now()) {
		// A Removed report must not outlive its tombstone, even for a moment.
		if p := placements[id]; p != before[id] && (p == nil || before[id] != nil && before[id].index.Removed) {
			o.reports.forget(id)
		}
		o.queue.Add(id)
	}
}

func (o *observer) objectChanged(r ref) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for id := range o.ledger.claimants[r] {
		o.queue.Add(id)
	}
}

func (o *observer) reconcile(ctx context.Context, id string) {
	round := o.examiner.begin(id)
	defer round.end()
	interview := o.lookout.begin(id, o.ledger, &o.mu)
	defer interview.end()
	o.mu.Lock()
	current := o.ledger.placements[id]
	o.mu.Unlock()
	if current == nil || current.unsettled || ctx.Err() != nil {
		return
	}
	s := &survey{observer: o, placement: current, id: id, round: round, outcomes: outcomes{}, alarm: newAlarm(time.Since(current.seen))}
	objects, others := s.run(ctx)
	o.mu.Lock()
	inventory, trouble := o.inventoryOf(id)
	o.mu.Unlock()
	// The inventory and the answers share what one object may hold.
	answers := interview.run(ctx, current, s.outcomes, &s.alarm, min(answer.MaxBytes, maxInventory+minAnswers-len(inventory)))

	o.mu.Lock()
	defer o.mu.Unlock()
	// A placement that changed meanwhile is in the queue again.
	if ctx.Err() != nil || s.superseded() {
		return
	}
	report := summarize(current.index, objects, append(others, trouble))
	report.Inventory, report.Answers = inventory, answers
	o.reports.set(ctx, id, report)
	if s.lookAgainAt(round.due); !s.due.IsZero() {
		o.queue.AddAfter(id, time.Until(s.due))
	}
}

const (
	// maxInventory is the length that a PlacementReport's schema allows.
	maxInventory = 768 << 10
	// minAnswers is the room that the longest inventory leaves.
	minAnswers = 128 << 10
)

// inventoryOf gives a placement's inventory as its report is to hold it. The caller holds mu.
func (o *observer) inventoryOf(id string) (string, finding) {
	held := o.ledger.inventories[id]
	switch {
	case held == nil:
		return "", healthy()
	case held.unreadable != nil:
		return held.unread, failed("%s", held.unreadable)
	case len(held.claims) == 0:
		delete(o.ledger.inventories, id)
		delete(o.ledger.missing, id)
		return "", healthy()
	}
	if content := held.encode(); len(content) <= maxInventory {
		return content, healthy()
	}
	return "", failed("The list of its %d objects, with those that are yet to be pruned, exceeds the %d KiB that a report holds; split them across pipelines",
		len(held.claims), maxInventory>>10)
}
