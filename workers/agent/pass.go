package agent

import (
	"context"
	"time"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
)

const (
	minRetry = 250 * time.Millisecond
	// maxWait bounds the time between looks for something that no watch announces, such as an operator's own CRD.
	maxWait = 15 * time.Second
	// maxRetry bounds the time between attempts at a refused object.
	maxRetry = time.Minute
	// turnLength is how long a pass goes on before it lets waiting placements have a turn.
	turnLength = time.Second
)

// pass is one attempt to bring a placement in line. When all is well it makes no request.
type pass struct {
	*applier
	*placement
	id        string
	turnTaken time.Time
	round     *round
	outcomes  outcomes
	alarm
}

// alarm is when a placement needs its next pass even if no event comes.
type alarm struct {
	due time.Time
	// patience grows with the time since anything happened, which makes a back-off.
	patience time.Duration
}

func newAlarm(quiet time.Duration) alarm { return alarm{patience: min(max(quiet, minRetry), maxWait)} }

func (p *pass) run(ctx context.Context) troth.Report {
	p.mu.Lock()
	inventory := p.ledger.inventories[p.id]
	p.mu.Unlock()
	if inventory != nil && inventory.unreadable != nil {
		return summarize(p.index, nil, []finding{failed("%s", inventory.unreadable)})
	}
	if p.unparsed != nil {
		return summarize(p.index, nil, []finding{failed("%s", p.unparsed)})
	}

	targets := locate(p.worker, p.watches.scope, p.objects, p.explainUnmapped)
	p.claimAll(targets)
	recorded := p.record(ctx, p.id)
	objects := make([]finding, len(targets))
	for i, t := range targets {
		switch p.shareTurn(); {
		case !recorded.ok():
			objects[i] = recorded
		case !t.obstacle.ok():
			objects[i] = t.obstacle
		case ctx.Err() == nil:
			objects[i] = p.converge(ctx, t)
		}
	}
	return summarize(p.index, objects, p.prune(ctx))
}

// superseded tells whether a later pull has changed the placement. The caller holds mu.
func (p *pass) superseded() bool { return p.ledger.placements[p.id] != p.placement }

func (a *alarm) lookAgainAt(when time.Time) {
	if !when.IsZero() && (a.due.IsZero() || when.Before(a.due)) {
		a.due = when
	}
}

func (a *alarm) lookAgain() { a.lookAgainAt(time.Now().Add(a.patience)) }

// shareTurn goes to the back of the line, so that a large or slow placement starves no other.
func (p *pass) shareTurn() {
	if time.Since(p.turnTaken) < turnLength {
		return
	}
	p.turns.Release(1)
	// Every holder releases, also at shutdown, and without a deadline this cannot fail.
	_ = p.turns.Acquire(context.Background(), 1)
	p.turnTaken = time.Now()
}

func (p *pass) explainUnmapped(t target, err error) finding {
	p.lookAgain()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.ledger.explainUnmapped(t, err)
}

func (p *pass) claimAll(targets []target) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.superseded() {
		return
	}
	for i, t := range targets {
		if t.mapping == nil {
			continue
		}
		before, claimed := p.ledger.claimsOf(p.id)[t.ref]
		targets[i].novel = !claimed || before.hash != "" && before.hash != t.hash
		if !claimed {
			// The owner is to hear of a rival.
			if owner := p.ledger.owner(t.ref, time.Now()); owner != "" {
				p.queue.Add(owner)
			}
		}
		p.ledger.claim(p.id, t.ref, t.mapping.GroupVersionKind.Version, t.hash)
	}
}

// record saves an inventory. Nothing is applied or handed over until that has worked.
func (p *pass) record(ctx context.Context, id string) finding {
	if err := p.save(ctx, id); err != nil {
		p.lookAgain()
		return explain("cannot record the inventory in ConfigMap "+systemNamespace+"/"+p.shelf.name(id), err, nil)
	}
	return healthy()
}
