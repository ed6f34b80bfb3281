package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/lib/answer"
)

const (
	// maxMatches bounds the objects that one query may find.
	maxMatches = 1000
	// maxMatchBytes bounds their size, since they are kept whole however little is reported of them.
	maxMatchBytes = 2 * answer.MaxPlainBytes
	pageSize      = 250
	// answerGap is how long a change waits for others, and so bounds the rate at which a busy object is read.
	answerGap = 100 * time.Millisecond
)

var errTooMany = fmt.Errorf("more than %d match, or more than %d MiB; narrow the selector, or name a namespace", maxMatches, maxMatchBytes>>20)

// lookout reads objects for observations. It has one vigil for each kind, however many placements
// ask, and keeps the result of a query until an event touches it.
type lookout struct {
	worker  *worker
	reader  dynamic.Interface
	watcher metadata.Interface
	scope   scope
	sealer  answer.Sealer
	// wake asks for another pass over a placement.
	wake func(id string)

	mu     sync.Mutex
	towers map[post]*tower
	// asked has the queries of each placement's last pass.
	asked map[string]sets.Set[query]
}

// query selects objects of one kind. An empty field selects all.
type query struct {
	post
	inNamespace, name, labels string
	// eventsOnly reads nothing. Any event of the kind wakes those who ask.
	eventsOnly bool
}

// tower has the queries that one vigil serves.
type tower struct {
	stop     context.CancelFunc
	tried    chan struct{}
	watching bool
	// stirred is the time of the last event.
	stirred time.Time
	// byName saves an event from being held against every query.
	byName map[string]map[query]*standing
}

// standing is a query that some placements keep asking.
type standing struct {
	askers   sets.Set[string]
	selector labels.Selector
	// result is replaced whenever it may have changed, so that a read that was under way is not kept.
	result *result
}

type result struct {
	known   bool
	objects []*unstructured.Unstructured
	// tooManyUntil is when a query that found too many is next worth the cost of reading. No event hastens it.
	tooManyUntil time.Time
}

func newLookout(config *rest.Config, worker *worker, within scope, wake func(id string)) (*lookout, error) {
	reader, err := dynamic.NewForConfigAndClient(worker.config, worker.http)
	if err != nil {
		return nil, err
	}
	watcher, err := newVigilClient(config, worker)
	return &lookout{
		worker: worker, reader: reader, watcher: watcher, scope: within, sealer: answer.NewSealer(), wake: wake,
		towers: map[post]*tower{}, asked: map[string]sets.Set[query]{},
	}, err
}

// subscribe has a placement woken by what touches a query, until keepOnly leaves that out.
func (l *lookout) subscribe(ctx context.Context, id string, q query, selector labels.Selector) (*tower, *standing) {
	l.mu.Lock()
	t := l.towers[q.post]
	if t == nil {
		t = l.raise(ctx, q.post)
		l.towers[q.post] = t
	}
	if t.byName[q.name] == nil {
		t.byName[q.name] = map[query]*standing{}
	}
	s := t.byName[q.name][q]
	if s == nil {
		s = &standing{askers: sets.New[string](), selector: selector, result: &result{}}
		t.byName[q.name][q] = s
	}
	s.askers.Insert(id)
	if l.asked[id] == nil {
		l.asked[id] = sets.New[query]()
	}
	l.asked[id].Insert(q)
	l.mu.Unlock()
	<-t.tried
	return t, s
}

func (l *lookout) raise(ctx context.Context, at post) *tower {
	ctx, stop := context.WithCancel(ctx)
	t := &tower{stop: stop, tried: make(chan struct{}), byName: map[string]map[query]*standing{}}
	go vigil{
		source:   l.watcher.Resource(at.resource).Namespace(at.namespace),
		watching: func(watching bool) { l.setWatching(t, watching) },
		changed:  func(object *metav1.PartialObjectMetadata) { l.objectChanged(t, object) },
		tried:    sync.OnceFunc(func() { close(t.tried) }),
	}.keep(ctx)
	return t
}

// keepOnly drops a placement's other queries, and stops the vigils that nobody needs.
func (l *lookout) keepOnly(id string, kept sets.Set[query]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for q := range l.asked[id].Difference(kept) {
		t := l.towers[q.post]
		if l.asked[id].Delete(q); t.byName[q.name][q].askers.Delete(id).Len() > 0 {
			continue
		}
		if delete(t.byName[q.name], q); len(t.byName[q.name]) == 0 {
			delete(t.byName, q.name)
		}
		if len(t.byName) == 0 {
			t.stop()
			delete(l.towers, q.post)
		}
	}
	if len(l.asked[id]) == 0 {
		delete(l.asked, id)
	}
}

// find gives a query's objects, which must not be modified. If watched is false, no wake can be counted on.
// A kept result is used only if recent, which may be nil, accepts it.
func (l *lookout) find(ctx context.Context, id string, q query, selector labels.Selector, recent func([]*unstructured.Unstructured) bool) (_ []*unstructured.Unstructured, watched bool, err error) {
	t, s := l.subscribe(ctx, id, q, selector)
	l.mu.Lock()
	kept := *s.result
	if time.Now().Before(kept.tooManyUntil) {
		l.mu.Unlock()
		return nil, false, errTooMany
	}
	if kept.known && (recent == nil || recent(kept.objects)) {
		l.mu.Unlock()
		return kept.objects, true, nil
	}
	if kept.known {
		s.result = &result{}
	}
	slot, watched := s.result, t.watching
	l.mu.Unlock()

	objects, err := l.list(ctx, q)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, errTooMany):
		s.result = &result{tooManyUntil: time.Now().Add(maxWait)}
	case err == nil && !slot.known:
		slot.known, slot.objects = watched, objects
	}
	return objects, watched && err == nil, err
}

func (l *lookout) list(ctx context.Context, q query) ([]*unstructured.Unstructured, error) {
	options := metav1.ListOptions{LabelSelector: q.labels, Limit: pageSize}
	if q.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", q.name).String()
	}
	var objects []*unstructured.Unstructured
	var size int
	for {
		page, err := l.reader.Resource(q.resource).Namespace(q.inNamespace).List(ctx, options)
		if err != nil {
			l.worker.forgetKindsIfUnserved(err)
			return nil, err
		}
		for i := range page.Items {
			page.Items[i].SetManagedFields(nil)
			text, err := page.Items[i].MarshalJSON()
			if err != nil {
				return nil, err
			}
			objects, size = append(objects, &page.Items[i]), size+len(text)
		}
		if len(objects) > maxMatches || size > maxMatchBytes {
			return nil, errTooMany
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			return objects, nil
		}
	}
}

// quiet is how long a tower has had no event.
func (l *lookout) quiet(t *tower) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(t.stirred)
}

func (l *lookout) objectChanged(t *tower, object *metav1.PartialObjectMetadata) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.stirred = time.Now()
	for _, name := range []string{"", object.Name} {
		for q, s := range t.byName[name] {
			if q.eventsOnly || (q.inNamespace == "" || q.inNamespace == object.Namespace) && s.touchedBy(object) {
				l.expire(s)
			}
		}
	}
}

// touchedBy is true of an object that matches, or that may have until now. A read under way may hold any.
func (s *standing) touchedBy(object *metav1.PartialObjectMetadata) bool {
	if time.Now().Before(s.result.tooManyUntil) {
		return false
	}
	return !s.result.known || s.selector.Matches(labels.Set(object.Labels)) ||
		slices.ContainsFunc(s.result.objects, func(found *unstructured.Unstructured) bool { return found.GetUID() == object.UID })
}

func (l *lookout) setWatching(t *tower, watching bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t.watching = watching
	for _, queries := range t.byName {
		for _, s := range queries {
			l.expire(s)
		}
	}
}

// expire has a query read again. The caller holds mu.
func (l *lookout) expire(s *standing) {
	s.result = &result{}
	for id := range s.askers {
		l.wake(id)
	}
}
