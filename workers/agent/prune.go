package agent

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/log"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

// prune disposes of the objects that have left the placement, and gives what holds its report back.
func (p *pass) prune(ctx context.Context) []finding {
	p.mu.Lock()
	custom, builtIn, holders := removalStages(p.ledger.leftovers(p.id))
	p.mu.Unlock()

	var remaining []finding
	blocking := p.index.Removed
	for stage, refs := range [][]ref{custom, builtIn, holders} {
		if len(remaining) > 0 {
			blocking = blocking || stage == 1 && len(refs) > 0
			break
		}
		for _, r := range refs {
			p.shareTurn()
			if f := p.remove(ctx, r); !f.ok() {
				remaining = append(remaining, f)
				p.lookAgain()
			}
		}
	}
	// A live placement's health does not wait for what is merely on its way out.
	if !blocking {
		remaining = slices.DeleteFunc(remaining, func(f finding) bool { return f.state != troth.ReportFailed })
	}
	return append(remaining, p.record(ctx, p.id))
}

// remove is healthy once the object is no longer this placement's concern.
func (p *pass) remove(ctx context.Context, r ref) finding {
	state := p.lock(r)
	defer state.Unlock()
	p.mu.Lock()
	version := p.ledger.claimsOf(p.id)[r].version
	p.mu.Unlock()

	if !p.watches.scope.covers(r) {
		// The canaries of a worker that has since been narrowed are of no concern to anyone.
		if p.id == layout.CanaryID {
			return p.letGo(r)
		}
		return p.watches.scope.refuse(r)
	}

	live, err := p.worker.get(ctx, r, version)
	if err != nil {
		return explain(r.String()+": cannot be deleted", err, nil)
	}
	if live == nil || !appliedByAgent(live) {
		return p.letGo(r)
	}

	kept := p.keeps(r, live) && live.GetDeletionTimestamp() == nil
	if kept || len(p.index.Keep) > 0 {
		if err := p.spareHolders(ctx, r, kept); err != nil {
			return explain(r.String()+": its Namespace or CRD cannot be marked as kept", err, nil)
		}
	}
	verdict, other := p.decide(r, servedKind(live))
	if kept && (verdict.action == actionWait || verdict.action == actionDelete) {
		return p.leave(ctx, r, live)
	}
	switch verdict.action {
	case actionKeep:
		return healthy()
	case actionWait:
		return progressing("%s: is kept while %s has %s; delete that first", r, other, verdict.user)
	case actionHandOver:
		if f := p.record(ctx, verdict.other); !f.ok() {
			return f
		}
		return p.letGo(r)
	case actionForget:
		return p.letGo(r)
	case actionDelete:
	}

	if live.GetDeletionTimestamp() == nil {
		state.startOver("")
		if err := p.worker.delete(ctx, live); err != nil {
			return explain(r.String()+": cannot be deleted", err, live)
		}
		log.FromContext(ctx).Info("Deleted", "id", p.id, "object", r.String())
		if live, err = p.worker.get(ctx, r, version); err != nil {
			return explain(r.String()+": cannot be deleted", err, nil)
		} else if live == nil {
			return p.letGo(r)
		}
	}
	// After a restart, nothing else has asked for this kind to be watched.
	if mapping, err := p.worker.mapping(r.GroupKind, version); err == nil {
		p.watches.cached(ctx, mapping, r)
	}
	return departing(live)
}

// appliedByAgent keeps the agent from deleting someone else's object, which it claimed but was never allowed to apply.
func appliedByAgent(live *unstructured.Unstructured) bool {
	return live.GetLabels()[placementLabel] != "" ||
		slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == fieldManager })
}

// decide also puts the object in its heir's inventory, before the heir can be removed without it.
func (p *pass) decide(r ref, serves schema.GroupKind) (verdict disposal, other string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	verdict = p.ledger.dispose(p.id, r, serves, time.Now())
	if verdict.action == actionHandOver {
		p.ledger.handOver(p.id, verdict.other, r)
	}
	return verdict, p.ledger.describe(verdict.other)
}

func (p *pass) letGo(r ref) finding {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ledger.wants(p.id, r) {
		return healthy()
	}
	p.ledger.release(p.id, r)
	if heir := p.ledger.owner(r, time.Now()); heir != "" {
		p.queue.Add(heir)
	} else if len(p.ledger.claimants[r]) == 0 {
		delete(p.states, r)
	}
	p.wake(p.waiting)
	return healthy()
}
