package agent

import (
	"context"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
)

// sentries keep the observer's objects as the worker has them. No label marks these, so a sentry watches the
// metadata of a whole kind. It lists none of it and keeps none of it: an event only makes one object be read again.
type sentries struct {
	worker *worker
	client metadata.Interface
	scope  scope
	// changed is called for an object that was asked for, and may have changed since.
	changed func(ref)

	mu    sync.Mutex
	posts map[post]*sentry
}

// post is what one sentry watches.
type post struct {
	kind      schema.GroupVersionKind
	resource  schema.GroupVersionResource
	namespace string
}

type sentry struct {
	stop context.CancelFunc
	// tried is closed after the first attempt to watch.
	tried chan struct{}
	// watching is true while every change is going to bring an event.
	watching bool
	objects  map[ref]*sighting
}

// sighting is replaced whenever its object may have changed, so that a read that was under way is not kept.
type sighting struct {
	known bool
	// live is nil for an object that does not exist.
	live *unstructured.Unstructured
}

// get gives an object, or nil. If watched is false, no call of changed can be counted on.
func (s *sentries) get(ctx context.Context, mapping *meta.RESTMapping, r ref) (live *unstructured.Unstructured, watched bool, err error) {
	at := post{mapping.GroupVersionKind, mapping.Resource, s.scope.watched(r)}
	s.mu.Lock()
	guard := s.posts[at]
	if guard == nil {
		ctx, stop := context.WithCancel(ctx)
		guard = &sentry{stop: stop, tried: make(chan struct{}), objects: map[ref]*sighting{}}
		s.posts[at] = guard
		go s.stand(ctx, at, guard)
	}
	if guard.objects[r] == nil {
		guard.objects[r] = &sighting{}
	}
	s.mu.Unlock()
	<-guard.tried

	s.mu.Lock()
	slot, watched := guard.objects[r], guard.watching
	if slot != nil && slot.known {
		defer s.mu.Unlock()
		return slot.live, true, nil
	}
	s.mu.Unlock()
	if live, err = s.worker.get(ctx, r, at.kind.Version); err != nil || slot == nil {
		return live, false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	slot.known, slot.live = watched, live
	return live, watched, nil
}

// forget stops following an object, and its kind if it was the last.
func (s *sentries) forget(r ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for at, guard := range s.posts {
		if delete(guard.objects, r); len(guard.objects) == 0 {
			guard.stop()
			delete(s.posts, at)
		}
	}
}

// stand watches until ctx ends. Whenever the watch begins or breaks, all of its objects are read again.
func (s *sentries) stand(ctx context.Context, at post, guard *sentry) {
	vigil{
		source:   s.client.Resource(at.resource).Namespace(at.namespace),
		watching: func(watching bool) { s.setWatching(guard, watching) },
		changed: func(object *metav1.PartialObjectMetadata) {
			s.expire(guard, ref{at.kind.GroupKind(), object.Namespace, object.Name})
		},
		tried: sync.OnceFunc(func() { close(guard.tried) }),
	}.keep(ctx)
}

func (s *sentries) expire(guard *sentry, r ref) {
	s.mu.Lock()
	_, followed := guard.objects[r]
	if followed {
		guard.objects[r] = &sighting{}
	}
	s.mu.Unlock()
	if followed {
		s.changed(r)
	}
}

func (s *sentries) setWatching(guard *sentry, watching bool) {
	s.mu.Lock()
	guard.watching = watching
	followed := slices.Collect(maps.Keys(guard.objects))
	s.mu.Unlock()
	for _, r := range followed {
		s.expire(guard, r)
	}
}
