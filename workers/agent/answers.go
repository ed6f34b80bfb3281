package agent

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
)

const (
	maxObservations = 4000
	// maxQueries bounds the reads for one observation: one for each name in each namespace.
	maxQueries = 1000
)

var (
	namespacesPost = post{kind: namespaceKind.WithVersion("v1"), resource: schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}}
	crdsPost       = post{kind: crdKind.WithVersion("v1"), resource: schema.GroupVersionResource{Group: crdKind.Group, Version: "v1", Resource: "customresourcedefinitions"}}
)

// errUnserved means that a kind has gone since it was looked up.
var errUnserved = errors.New("the kind is no longer served")

// interview answers a placement's observations at the end of a pass. While nothing changes it makes no request.
type interview struct {
	lookout *lookout
	id      string
	// ledger is guarded by ledgerLock.
	ledger     *ledger
	ledgerLock sync.Locker

	placement *placement
	seen      outcomes
	alarm     *alarm
	queries   sets.Set[query]
	held      map[schema.GroupKind]sets.Set[ref]
}

func (l *lookout) begin(id string, ledger *ledger, ledgerLock sync.Locker) *interview {
	return &interview{lookout: l, id: id, ledger: ledger, ledgerLock: ledgerLock, queries: sets.New[query](), held: map[schema.GroupKind]sets.Set[ref]{}}
}

// end stops following whatever this pass did not ask for.
func (i *interview) end() { i.lookout.keepOnly(i.id, i.queries) }

// run gives the answers for a report, in at most limit bytes.
func (i *interview) run(ctx context.Context, p *placement, seen outcomes, alarm *alarm, limit int) string {
	observations := p.index.Observations
	if len(observations) == 0 {
		return ""
	} else if len(observations) > maxObservations {
		return answer.Sheet{Problem: fmt.Sprintf("%d observations are more than the %d that one step may have; split the step", len(observations), maxObservations)}.Encode(limit)
	}
	i.placement, i.seen, i.alarm = p, seen, alarm
	sheet := answer.Sheet{Answers: map[string]answer.Answer{}}
	for _, asked := range observations {
		told, err := i.answer(ctx, asked)
		if _, repeated := sheet.Answers[asked.ID]; repeated {
			err = fmt.Errorf("two observations have the id %q; rename one", asked.ID)
		}
		if err != nil {
			told.Objects, told.Problem = nil, stable(err.Error())
		}
		sheet.Answers[asked.ID] = told
	}
	return sheet.Encode(limit)
}

func (i *interview) answer(ctx context.Context, asked api.Observation) (answer.Answer, error) {
	q, err := parseQuestion(asked)
	if err != nil {
		return answer.Answer{}, err
	}
	mapping, err := i.lookout.worker.mappingFor(q.version, q.Kind, q.Resource)
	if meta.IsNoMatchError(err) {
		i.awaitKind(ctx)
		return answer.Answer{}, nil
	} else if err != nil {
		i.alarm.lookAgain()
		return answer.Answer{}, unreadable(q.APIVersion, err)
	}
	told := answer.Answer{Kind: mapping.GroupVersionKind.Kind, Namespaced: isNamespaced(mapping)}
	found, err := i.gather(ctx, q, mapping)
	if errors.Is(err, errUnserved) {
		i.awaitKind(ctx)
		return answer.Answer{}, nil
	} else if err != nil {
		return told, err
	}
	for _, r := range slices.SortedFunc(maps.Keys(found), ref.compare) {
		object := answer.Object{Fields: q.excerpt(found[r].live), Applied: found[r].applied, Healthy: found[r].healthy}
		if object.Sealed, err = i.seal(found[r].live, q.SecretKeys); err != nil {
			return told, err
		}
		told.Objects = append(told.Objects, object)
	}
	return told, nil
}

// awaitKind looks again when a CRD changes. It then backs off, as discovery follows late, and an aggregated API has no CRD.
func (i *interview) awaitKind(ctx context.Context) {
	if i.alarm.lookAgain(); len(i.lookout.scope) > 0 {
		return
	}
	q := query{post: crdsPost, eventsOnly: true}
	i.queries.Insert(q)
	crds, _ := i.lookout.subscribe(ctx, i.id, q, labels.Everything())
	i.alarm.lookAgainAt(time.Now().Add(newAlarm(i.lookout.quiet(crds)).patience))
}

// gather finds the objects that a question selects. Those of the placement's own are as its pass has seen them.
func (i *interview) gather(ctx context.Context, q question, mapping *meta.RESTMapping) (outcomes, error) {
	namespaces, err := i.namespacesOf(ctx, q, mapping)
	if err != nil {
		return nil, err
	}
	found, held := outcomes{}, i.holdings(mapping)
	if !q.Own {
		others, err := i.search(ctx, q, mapping, namespaces)
		if err != nil {
			return nil, err
		}
		for _, live := range others {
			if r := refOf(live); !held.Has(r) {
				found[r] = outcome{live: live, applied: true, healthy: healthOf(live).ok()}
			}
		}
	}
	candidates := slices.DeleteFunc(held.UnsortedList(), func(r ref) bool {
		return !namespaces.Has("") && !namespaces.Has(r.namespace) || len(q.Names) > 0 && !slices.Contains(q.Names, r.name)
	})
	// In order, so that the same trouble is named each time.
	slices.SortFunc(candidates, ref.compare)
	for _, r := range candidates {
		own, err := i.own(ctx, mapping, r)
		if err != nil {
			return nil, err
		}
		if own.live != nil && q.selector.Matches(labels.Set(own.live.GetLabels())) {
			found[r] = own
		}
	}
	return found, nil
}

func (i *interview) holdings(mapping *meta.RESTMapping) sets.Set[ref] {
	kind := mapping.GroupVersionKind.GroupKind()
	if i.held[kind] == nil {
		i.ledgerLock.Lock()
		defer i.ledgerLock.Unlock()
		i.held[kind] = i.ledger.holdings(i.id, i.placement, kind, isNamespaced(mapping), time.Now())
	}
	return i.held[kind]
}

// namespacesOf gives the namespaces that a question keeps to, where "" stands for all.
func (i *interview) namespacesOf(ctx context.Context, q question, mapping *meta.RESTMapping) (sets.Set[string], error) {
	switch {
	case !isNamespaced(mapping):
		return sets.New(""), nil
	case q.namespaceSelector.Empty():
		return sets.New(q.Namespace), nil
	}
	found, err := i.find(ctx, query{post: namespacesPost, name: q.Namespace}, q.namespaceSelector, nil)
	namespaces := sets.New[string]()
	for _, namespace := range found {
		namespaces.Insert(namespace.GetName())
	}
	return namespaces, err
}

func (i *interview) search(ctx context.Context, q question, mapping *meta.RESTMapping, namespaces sets.Set[string]) (all []*unstructured.Unstructured, _ error) {
	names := q.Names
	if len(names) == 0 {
		names = []string{""}
	}
	if reads := len(names) * len(namespaces); reads > maxQueries {
		return nil, fmt.Errorf("its names and namespaces take %d reads, and the limit is %d; select by labels, or in fewer namespaces", reads, maxQueries)
	}
	for _, namespace := range sets.List(namespaces) {
		for _, name := range names {
			found, err := i.find(ctx, query{post: post{kind: mapping.GroupVersionKind, resource: mapping.Resource}, inNamespace: namespace, name: name}, q.selector, nil)
			if err != nil {
				return nil, err
			}
			if all = append(all, found...); len(all) > maxMatches {
				return nil, unreadable(mapping.Resource.Resource, errTooMany)
			}
		}
	}
	return all, nil
}

// own reads one of the placement's objects only if the pass has not seen it, or saw it in another version.
func (i *interview) own(ctx context.Context, mapping *meta.RESTMapping, r ref) (outcome, error) {
	own, seen := i.seen[r]
	if seen && (own.live == nil || own.live.GroupVersionKind() == mapping.GroupVersionKind) {
		return own, nil
	}
	q := query{post: post{kind: mapping.GroupVersionKind, resource: mapping.Resource}, inNamespace: r.namespace, name: r.name}
	found, err := i.find(ctx, q, labels.Everything(), func(kept []*unstructured.Unstructured) bool {
		return !seen || len(kept) == 1 && kept[0].GetResourceVersion() == own.live.GetResourceVersion()
	})
	if len(found) == 0 {
		return outcome{}, err
	}
	own.live = found[0]
	return own, nil
}

func (i *interview) find(ctx context.Context, q query, selector labels.Selector, recent func([]*unstructured.Unstructured) bool) ([]*unstructured.Unstructured, error) {
	within, where := i.lookout.scope, ref{namespace: q.inNamespace}
	if !within.covers(where) {
		return nil, within.refuseReading(q.resource.Resource, q.inNamespace)
	}
	q.namespace, q.labels = within.watched(where), selector.String()
	i.queries.Insert(q)
	found, watched, err := i.lookout.find(ctx, i.id, q, selector, recent)
	if !watched {
		i.alarm.lookAgain()
	}
	if apierrors.IsNotFound(err) {
		return nil, errUnserved
	} else if err != nil {
		return nil, unreadable(q.resource.Resource, err)
	}
	return found, nil
}

func unreadable(what string, err error) error {
	return errors.New(explain(what+" cannot be read", err, nil).message)
}
