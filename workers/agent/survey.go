package agent

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/workers/agent/internal/drift"
)

// applierName stands for the tool that applies, which the observer has no need to tell apart.
const applierName = "Flux or Argo CD"

// survey is one look at a placement that something else applies. While nothing changes it makes no request.
type survey struct {
	*observer
	*placement
	id       string
	round    *round
	outcomes outcomes
	alarm
}

// superseded tells whether a later pull has changed the placement. The caller holds mu.
func (s *survey) superseded() bool { return s.ledger.placements[s.id] != s.placement }

// run gives a finding for each of the placement's objects, and those about anything else.
func (s *survey) run(ctx context.Context) (objects, others []finding) {
	if s.unparsed != nil {
		return nil, []finding{failed("%s", s.unparsed)}
	}
	targets := locate(s.worker, s.sentries.scope, s.objects, s.explainUnmapped)
	leftovers, current := s.claimAll(targets)
	if !current {
		return nil, nil
	}
	for _, t := range targets {
		objects = append(objects, s.check(ctx, t))
	}
	for r, version := range leftovers {
		// A live placement's health does not wait for what is merely on its way out.
		if remaining := s.awaitRemoval(ctx, r, version); s.index.Removed {
			others = append(others, remaining)
		}
	}
	slices.SortFunc(others, func(a, b finding) int { return strings.Compare(a.message, b.message) })
	return objects, others
}

func (s *survey) explainUnmapped(t target, err error) finding {
	s.lookAgain()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledger.explainUnmapped(t, err)
}

// claimAll records the placement's objects, and gives those that have left it, each with its version.
func (s *survey) claimAll(targets []target) (leftovers map[ref]string, current bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.superseded() {
		return nil, false
	}
	for _, t := range targets {
		if t.mapping == nil {
			continue
		}
		if earlier := s.ledger.claimants[t.ref]; !earlier.Has(s.id) {
			// One of them may own the object, or be waiting for it to go.
			for id := range earlier {
				s.queue.Add(id)
			}
		}
		s.ledger.claim(s.id, t.ref, t.mapping.GroupVersionKind.Version, t.hash)
	}
	leftovers = map[ref]string{}
	for _, r := range s.ledger.leftovers(s.id) {
		leftovers[r] = s.ledger.claimsOf(s.id)[r].version
	}
	return leftovers, true
}

// check gives an object's health, once it is the version in the store.
func (s *survey) check(ctx context.Context, t target) finding {
	// Without the key, an encrypted object cannot be compared.
	encrypted := t.Object.Object["sops"] != nil
	if t.mapping == nil || !t.obstacle.ok() && !encrypted {
		return t.obstacle
	}
	verdict := s.permit(t)
	if !verdict.ok() {
		s.lookAgain()
		return verdict
	}
	live, trouble := s.read(ctx, t.mapping, t.ref)
	if !trouble.ok() {
		return trouble
	}
	if s.outcomes[t.ref] = (outcome{live: live}); live == nil {
		return progressing("%s: waiting for %s to create it", t.ref, applierName)
	}
	if !encrypted && t.method != api.UpdateOnDelete {
		if difference := drift.Find(t.Unstructured, live, s.defaultsOf(ctx, t.mapping)); difference != "" {
			return progressing("%s: waiting for %s to apply the version in the store: %s", t.ref, applierName, difference)
		}
	}
	health := s.round.judge(ctx, live)
	s.outcomes[t.ref] = outcome{live: live, applied: true, healthy: health.ok()}
	return health.noting(verdict)
}

func (s *survey) permit(t target) finding {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.superseded() {
		return progressing("%s: its files have changed", t.ref)
	}
	_, verdict := s.ledger.permit(s.id, t.ref, t.hash, time.Now())
	return verdict
}

func (s *survey) read(ctx context.Context, mapping *meta.RESTMapping, r ref) (*unstructured.Unstructured, finding) {
	live, watched, err := s.sentries.get(ctx, mapping, r)
	if !watched {
		s.lookAgain()
	}
	if err != nil {
		return nil, explain(r.String()+": cannot be read", err, nil)
	}
	return live, healthy()
}

// defaultsOf reads a kind's CRD when it is first asked. An agent that may not read it knows no defaults.
func (s *survey) defaultsOf(ctx context.Context, mapping *meta.RESTMapping) drift.Defaults {
	crd := sync.OnceValue(func() *unstructured.Unstructured {
		crd, err := s.worker.get(ctx, ref{GroupKind: crdKind, name: mapping.Resource.GroupResource().String()}, "v1")
		if err != nil {
			s.lookAgain()
			return nil
		}
		return crd
	})
	return func(fields []string) any {
		if crd() == nil {
			return nil
		}
		return drift.DefaultIn(crd(), mapping.Resource.Version, fields)
	}
}
