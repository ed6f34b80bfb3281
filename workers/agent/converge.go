package agent

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// An object that others change is applied repairBurst times at once, and then once every repairInterval.
	repairBurst    = 5
	repairInterval = 5 * time.Second
	// contestMemory is how long after its last repair an object that was fought over is still reported as such.
	contestMemory = 3 * repairInterval
)

// objectState is what the agent remembers of an object, so that it sends nothing while nothing changes.
type objectState struct {
	sync.Mutex
	// sent identifies the definition and the owner of the last attempt.
	sent string
	// result is the fingerprint of the object after that attempt, if it worked.
	result  string
	refusal *refusal
	// rewritten is true of an object that differed from this definition as soon as it was created.
	rewritten bool

	repairs *rate.Limiter
	// repaired is when a repair last changed the object, and is zero if the last check found no need.
	repaired  time.Time
	contested bool
}

// refusal is a failed attempt, and what must happen before the next.
type refusal struct {
	finding
	delay          time.Duration
	retryAt        time.Time
	lacksNamespace bool
	landed, healed int64
}

func newObjectState() *objectState {
	return &objectState{repairs: rate.NewLimiter(rate.Every(repairInterval), repairBurst)}
}

func (s *objectState) startOver(sent string) {
	s.sent, s.result, s.refusal, s.repaired, s.contested, s.rewritten = sent, "", nil, time.Time{}, false, false
}

// fingerprint changes with everything that applying could change, and not with status.
func fingerprint(live *unstructured.Unstructured) string {
	if live == nil {
		return "absent"
	}
	content := maps.Clone(live.Object)
	delete(content, "status")
	content["metadata"] = []any{live.GetUID(), live.GetGeneration(), live.GetLabels(), live.GetAnnotations()}
	return hashOf(content)
}

// converge applies one object if it is new, has changed or has drifted, and gives its health.
func (p *pass) converge(ctx context.Context, t target) finding {
	state := p.lock(t.ref)
	defer state.Unlock()
	owner, verdict := p.permit(t)
	if !verdict.ok() {
		p.lookAgain()
		return verdict
	}
	return p.enforce(ctx, t, owner, state).noting(verdict)
}

func (p *pass) enforce(ctx context.Context, t target, owner string, state *objectState) finding {
	if sent := t.hash + "/" + owner; state.sent != sent {
		state.startOver(sent)
	}
	live := p.watches.cached(ctx, t.mapping, t.ref)
	if live == nil && state.refusal == nil {
		// No event can be counted on until the watch has seen the object.
		p.lookAgain()
	}

	if last := state.refusal; last != nil {
		helped := last.healed != p.dependenciesHealed.Load() || last.lacksNamespace && last.landed != p.holdersLanded.Load()
		if !helped && time.Now().Before(last.retryAt) {
			p.lookAgainAt(last.retryAt)
			return last.finding
		}
		p.lookAgain()
	}
	if state.result == "" {
		return p.send(ctx, t, owner, state)
	}

	if fingerprint(live) != state.result {
		// The watch may only be behind.
		var err error
		if live, err = p.worker.get(ctx, t.ref, t.mapping.GroupVersionKind.Version); err != nil {
			p.lookAgain()
			return explain(t.ref.String(), err, nil)
		}
	}
	if fingerprint(live) != state.result {
		if state.repairs.Allow() {
			return p.send(ctx, t, owner, state)
		}
		state.contested = state.contested || !state.repaired.IsZero()
		p.lookAgainAt(time.Now().Add(time.Duration((1 - state.repairs.Tokens()) * float64(repairInterval))))
	}
	return p.judge(ctx, t.ref, live, state)
}

func (p *pass) permit(t target) (owner string, verdict finding) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.superseded() {
		return "", progressing("%s: its files have changed", t.ref)
	}
	return p.ledger.permit(p.id, t.ref, t.hash, time.Now())
}

func (p *pass) send(ctx context.Context, t target, owner string, state *objectState) finding {
	object := t.DeepCopy()
	object.SetNamespace(t.ref.namespace)
	// SetLabels would drop a label that is not a string, which the server should refuse. define has checked the mapping.
	_ = unstructured.SetNestedField(object.Object, owner, "metadata", "labels", placementLabel)

	attempt := &refusal{delay: minRetry, landed: p.holdersLanded.Load(), healed: p.dependenciesHealed.Load()}
	live, changed, err := p.update(ctx, t, object, state)
	if errors.Is(err, errDeparting) {
		state.result, state.refusal, p.outcomes[t.ref] = "", nil, outcome{live: live}
		return departing(live)
	}
	if err != nil {
		p.explainRefusal(attempt, state.refusal, object, err)
		state.result, state.refusal = "", attempt
		p.lookAgainAt(attempt.retryAt)
		return attempt.finding
	}
	isRepair := changed && state.result != ""
	state.result, state.refusal, state.repaired = fingerprint(live), nil, time.Time{}
	if isRepair {
		state.repaired = time.Now()
	}
	if changed {
		log.FromContext(ctx).Info("Applied", "id", p.id, "object", t.ref.String(), "repair", isRepair)
	}
	return p.judge(ctx, t.ref, live, state)
}

func (p *pass) explainRefusal(attempt, previous *refusal, object *unstructured.Unstructured, err error) {
	attempt.finding = explain(refOf(object).String(), err, object)
	limit := maxRetry
	if attempt.lacksNamespace = lacksNamespace(err); attempt.lacksNamespace {
		limit = maxWait
		namespace := ref{GroupKind: namespaceKind, name: object.GetNamespace()}
		p.mu.Lock()
		if p.ledger.provides(func(d *definition) bool { return d.ref(false) == namespace }) {
			attempt.finding = progressing("%s: waiting for %s", refOf(object), namespace)
		}
		p.mu.Unlock()
	}
	if previous != nil {
		attempt.delay = min(2*previous.delay, limit)
		if breaksSchema(previous.finding) && breaksSchema(attempt.finding) {
			attempt.finding = previous.finding
		}
	}
	attempt.retryAt = time.Now().Add(attempt.delay)
}

// judge gives an applied object's health. One that is fought over stays so between repairs, or its report would flap.
func (p *pass) judge(ctx context.Context, r ref, live *unstructured.Unstructured, state *objectState) finding {
	p.outcomes[r] = outcome{live: live, applied: live != nil}
	calmAt := state.repaired.Add(contestMemory)
	if state.contested = state.contested && time.Now().Before(calmAt); state.contested {
		p.lookAgainAt(calmAt)
		return progressing("%s: something else on the worker keeps changing or deleting it; stop that, or leave the field out of the manifest", r)
	}
	if live == nil {
		return progressing("%s: was deleted, and is about to be applied again", r)
	}
	health := p.round.judge(ctx, live)
	p.outcomes[r] = outcome{live: live, applied: true, healthy: health.ok()}
	return health
}
