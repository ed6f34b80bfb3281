package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/caller"
)

// pollInterval is how often a subject is read while it cannot be watched.
const pollInterval = time.Second

// Refresh reads the subject again. One that has been replaced by a namesake is not found.
func (s *Subject) Refresh(ctx context.Context, c *caller.Client) (*Subject, error) {
	fresh, err := read(ctx, c, s.Address)
	if err == nil && fresh.Object.GetUID() != s.Object.GetUID() {
		return nil, fmt.Errorf("%s %w", s.Address, ErrNotFound)
	}
	return fresh, err
}

// Follow shows a subject to done, and again after each change, until that returns true. It gives the last that it showed, also if ctx ends first.
// It outlasts a restart of the API server, and needs no right to watch.
func Follow(ctx context.Context, c *caller.Client, subject *Subject, done func(*Subject) bool) (*Subject, error) {
	changes := &changes{client: c, of: subject.Address}
	defer changes.stop()
	var trouble error
	for trouble != nil || !done(subject) {
		changes.await(ctx, trouble != nil)
		fresh, err := subject.Refresh(ctx, c)
		switch {
		case ctx.Err() != nil:
			return subject, cmp.Or(trouble, ctx.Err())
		case errors.Is(err, ErrNotFound) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err):
			return subject, err
		case err == nil:
			subject = fresh
		}
		trouble = err
	}
	return subject, nil
}

// changes tells when to read an object again.
type changes struct {
	client *caller.Client
	of     Address
	watch  watch.Interface
	// refused is true once the caller has been forbidden to watch.
	refused bool
}

func (c *changes) await(ctx context.Context, troubled bool) {
	if c.watch == nil && !c.refused && !troubled {
		opened, err := c.client.Watch(ctx, c.of.blankList(), client.InNamespace(c.of.Namespace), client.MatchingFields{"metadata.name": c.of.Name})
		if c.refused = apierrors.IsForbidden(err); err == nil {
			// It would say nothing of an object that went just before, so that is read at once.
			c.watch = opened
			return
		}
	}
	if c.watch != nil && !troubled {
		select {
		case <-ctx.Done():
			return
		case event, open := <-c.watch.ResultChan():
			if open && event.Type != watch.Error {
				return
			}
		}
	}
	c.stop()
	select {
	case <-ctx.Done():
	case <-time.After(pollInterval):
	}
}

func (c *changes) stop() {
	if c.watch != nil {
		c.watch.Stop()
		c.watch = nil
	}
}
