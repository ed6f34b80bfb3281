package main

import (
	"context"
	"fmt"
	"sync"
	"time"
)

const progressInterval = 15 * time.Second

// tally is a set of names that something else keeps up to date. It remembers when it first had each size,
// so a time does not depend on how soon it is asked for.
type tally struct {
	// what names the members, in the plural.
	what string

	mu      sync.Mutex
	members map[string]bool
	reached []time.Time
	latest  time.Time
	// hint is the last thing that was said by a name that is not a member.
	hint    string
	failure error
	// changed holds a signal for the one waiter.
	changed chan struct{}
}

func newTally(what string) *tally {
	return &tally{what: what, members: map[string]bool{}, changed: make(chan struct{}, 1)}
}

func (t *tally) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change()
	select {
	case t.changed <- struct{}{}:
	default:
	}
}

func (t *tally) add(name string, at time.Time) {
	t.update(func() {
		t.members[name] = true
		// Pushes to two repositories may be counted out of order.
		if at.After(t.latest) {
			t.latest = at
		}
		if len(t.members) > len(t.reached) {
			t.reached = append(t.reached, t.latest)
		}
	})
}

func (t *tally) remove(name, hint string) {
	t.update(func() {
		delete(t.members, name)
		if hint != "" {
			t.hint = name + ": " + hint
		}
	})
}

// retain removes all members but these.
func (t *tally) retain(names map[string]bool) {
	t.update(func() {
		for name := range t.members {
			if !names[name] {
				delete(t.members, name)
			}
		}
	})
}

func (t *tally) fail(err error) { t.update(func() { t.failure = err }) }

func (t *tally) size() (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.members), t.failure
}

// await gives the time at which there first were count members.
func (t *tally) await(ctx context.Context, count int) (at time.Time, _ error) {
	err := t.until(ctx, count, func() bool {
		if len(t.reached) >= count {
			at = t.reached[count-1]
		}
		return len(t.reached) >= count
	})
	return at, err
}

func (t *tally) awaitNone(ctx context.Context) error {
	return t.until(ctx, 0, func() bool { return len(t.members) == 0 })
}

func (t *tally) until(ctx context.Context, count int, done func() bool) error {
	progress := time.NewTicker(progressInterval)
	defer progress.Stop()
	for {
		t.mu.Lock()
		finished, failure := done(), t.failure
		t.mu.Unlock()
		switch {
		case finished:
			return nil
		case failure != nil:
			return failure
		}
		select {
		case <-t.changed:
		case <-progress.C:
			say("Waiting for %s", t.describe(count))
		case <-ctx.Done():
			return fmt.Errorf("%w, while waiting for %s", context.Cause(ctx), t.describe(count))
		}
	}
}

func (t *tally) describe(wanted int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := fmt.Sprintf("%d %s; there are %d", wanted, t.what, len(t.members))
	if t.hint != "" {
		text += " (" + t.hint + ")"
	}
	return text
}
