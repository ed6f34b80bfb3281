package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// object is the little that is decoded of any kind. An informer would decode each event several times, and
// keep every object, on the cores that the platform is being timed on.
type object struct {
	Metadata struct{ Name, ResourceVersion string }
	Status   status
}

type status struct {
	Conditions     []condition
	PromiseVersion string
}

type condition struct{ Type, Status, Reason, Message string }

// UnmarshalJSON passes over the word that a watch's error has in this place.
func (s *status) UnmarshalJSON(text []byte) error {
	if text[0] != '{' {
		return nil
	}
	type plain status
	return json.Unmarshal(text, (*plain)(s))
}

func (o *object) condition(conditionType string) condition {
	for _, c := range o.Status.Conditions {
		if c.Type == conditionType {
			return c
		}
	}
	return condition{}
}

func holds(conditionType string) func(*object) bool {
	return func(o *object) bool { return o.condition(conditionType).Status == string(metav1.ConditionTrue) }
}

func exists(*object) bool { return true }

// query selects objects of one kind.
type query struct {
	what, path     string
	labels, fields string
	// fromNow leaves out the objects that are there, until they change.
	fromNow bool
	// mustWork makes it a failure if one is Stalled.
	mustWork bool
}

// watcher keeps a tally of the objects that count.
type watcher struct {
	raw     rest.Interface
	query   query
	counts  func(*object) bool
	tally   *tally
	version string
}

// follow returns once the tally is up to date, and keeps it so until ctx ends.
func (p *platform) follow(ctx context.Context, q query, counts func(*object) bool) (*tally, error) {
	w := &watcher{raw: p.raw, query: q, counts: counts, tally: newTally(q.what)}
	if err := w.list(ctx); err != nil {
		return nil, err
	}
	go func() {
		var err error
		for err == nil && ctx.Err() == nil {
			if !w.watch(ctx) {
				err = errors.Join(pause(ctx, 100*time.Millisecond), w.list(ctx))
			}
		}
		if ctx.Err() == nil {
			w.tally.fail(err)
		}
	}()
	return w.tally, nil
}

// await waits until count objects count, or with 0 until none does.
func (p *platform) await(ctx context.Context, count int, q query, counts func(*object) bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	found, err := p.follow(ctx, q, counts)
	if err != nil {
		return err
	}
	if count == 0 {
		return found.awaitNone(ctx)
	}
	_, err = found.await(ctx, count)
	return err
}

func (w *watcher) request() *rest.Request {
	return w.raw.Get().AbsPath(w.query.path).Param("labelSelector", w.query.labels).Param("fieldSelector", w.query.fields)
}

func (w *watcher) list(ctx context.Context) error {
	var list struct {
		Metadata struct{ ResourceVersion string }
		Items    []object
	}
	request := w.request()
	if w.query.fromNow {
		if w.version != "" {
			return fmt.Errorf("the watch of %s broke off, so some may have been missed", w.query.what)
		}
		request = w.raw.Get().AbsPath(w.query.path).Param("limit", "1")
	}
	text, err := request.DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(text, &list)
	}
	// A kind that has gone has no objects.
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("listing %s: %w", w.query.path, err)
	}
	w.version = list.Metadata.ResourceVersion
	if w.query.fromNow {
		return nil
	}
	present := map[string]bool{}
	for i := range list.Items {
		w.see(&list.Items[i])
		present[list.Items[i].Metadata.Name] = true
	}
	w.tally.retain(present)
	return nil
}

// watch reads one stream to its end, and tells whether another can go on from there.
func (w *watcher) watch(ctx context.Context) (resumable bool) {
	stream, err := w.request().Param("watch", "true").Param("allowWatchBookmarks", "true").Param("resourceVersion", w.version).Stream(ctx)
	if err != nil {
		return false
	}
	defer stream.Close()
	for events := json.NewDecoder(stream); ; resumable = true {
		var event struct {
			Type   watch.EventType
			Object object
		}
		if events.Decode(&event) != nil {
			return resumable
		}
		switch event.Type {
		case watch.Error:
			return false
		case watch.Deleted:
			w.tally.remove(event.Object.Metadata.Name, "")
		case watch.Added, watch.Modified:
			w.see(&event.Object)
		}
		w.version = event.Object.Metadata.ResourceVersion
	}
}

func (w *watcher) see(o *object) {
	if w.counts(o) {
		w.tally.add(o.Metadata.Name, time.Now())
		return
	}
	cause := o.condition(meta.ReadyCondition).Message
	w.tally.remove(o.Metadata.Name, cause)
	if w.query.mustWork && holds(meta.StalledCondition)(o) {
		w.tally.fail(fmt.Errorf("%s/%s has stalled: %s", w.query.path, o.Metadata.Name, cause))
	}
}
