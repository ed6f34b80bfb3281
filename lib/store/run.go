package store

import (
	"cmp"
	"context"
	"slices"
	"time"
)

// Run writes, polls and retries until ctx ends, and sends nothing to the store
// after it has returned. Call it once.
func (w *Writer) Run(ctx context.Context) {
	err := w.backend.Check(ctx)
	w.publish(ctx, err, nil)

	nextPoll := time.Now().Add(w.options.PollInterval)
	retry := w.options.RetryInterval
	for {
		if err == nil {
			retry = w.options.RetryInterval
			if !w.foreign {
				pause(ctx, time.Until(nextPoll), w.wake)
			}
		} else {
			// New changes do not cut this short, or a busy platform would hammer a failing store.
			pause(ctx, retry, nil)
			retry = min(2*retry, maxRetryFactor*w.options.RetryInterval)
		}
		if ctx.Err() != nil {
			return
		}

		due := !time.Now().Before(nextPoll)
		batch := w.batch(due)
		// While changes wait, only writing them shows that the store has recovered.
		if len(batch) > 0 {
			began := time.Now()
			if err = w.write(ctx, batch); err != nil {
				continue
			}
			w.gather(ctx, time.Since(began))
		} else if due || err != nil {
			if err = w.backend.Check(ctx); err != nil {
				w.publish(ctx, err, nil)
				continue
			}
			due = true
		}
		w.recall(due)
		if due || w.foreign {
			w.foreign = false
			err = w.audit(ctx)
		}
		if due {
			nextPoll = time.Now().Add(w.options.PollInterval)
		}
	}
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func pause(ctx context.Context, length time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-time.After(length):
	case <-wake:
	}
}

// batch gives the waiting changes in the order of their Put.
func (w *Writer) batch(unpark bool) []*wish {
	w.mu.Lock()
	defer w.mu.Unlock()
	var batch []*wish
	for _, wanted := range w.waiting {
		wanted.parked = wanted.parked && !unpark
		if !wanted.parked {
			batch = append(batch, wanted)
		}
	}
	slices.SortFunc(batch, func(a, b *wish) int { return cmp.Compare(a.order, b.order) })
	return batch
}

// write sends one batch.
func (w *Writer) write(ctx context.Context, batch []*wish) error {
	changes := make([]Change, len(batch))
	for i, wanted := range batch {
		changes[i] = wanted.change
	}
	report, err := w.backend.Write(ctx, changes)
	if err != nil {
		w.publish(ctx, err, nil)
		return err
	}
	wrote := slices.ContainsFunc(report.Results, func(r Result) bool { return r.Changed })
	if !wrote && w.Health().Err != nil {
		// Finding everything in place took only the right to read.
		err = w.backend.Check(ctx)
	}
	w.publish(ctx, err, func() (owners []string) {
		for i, wanted := range batch {
			if w.record(wanted, report.Results[i]) {
				owners = append(owners, wanted.owner)
			}
		}
		return owners
	})
	w.foreign = w.foreign || report.Foreign
	return err
}

// record takes in a change's result, and tells whether its owner has a new Outcome.
func (w *Writer) record(wanted *wish, result Result) bool {
	latest := w.wishes[wanted.owner]
	if latest != nil && result.Err == nil {
		w.claims.add(wanted.owner, wanted.change, result.Tokens)
	}
	if latest != wanted {
		return false
	}
	if result.Err != nil {
		repeated := sameError(wanted.outcome.Err, result.Err)
		wanted.outcome, wanted.parked = Outcome{Err: result.Err}, true
		if wanted.large() {
			// Or it would keep the room of others for as long as it is refused.
			w.shelve(wanted)
		}
		return !repeated
	}
	delete(w.disturbed, wanted.owner)
	wanted.outcome = Outcome{Written: true, Revision: result.Revision, Changed: result.Changed}
	wanted.change = Change{}
	delete(w.waiting, wanted.owner)
	return true
}

// publish ends an attempt. It sets the health and runs update under one lock,
// and then tells the owners that update names and those that the health concerns.
func (w *Writer) publish(ctx context.Context, err error, update func() []string) {
	if err != nil && ctx.Err() != nil {
		return // Stopping says nothing about the store.
	}
	var owners []string
	w.mu.Lock()
	if update != nil {
		owners = update()
	}
	first, differs := !w.health.Checked, !sameError(w.health.Err, err)
	w.health = Health{Checked: true, Err: err}
	if differs {
		for owner, wanted := range w.wishes {
			if wanted.pending() {
				owners = append(owners, owner)
			}
		}
	}
	w.mu.Unlock()

	if first || differs {
		w.options.OnHealth()
	}
	for _, owner := range owners {
		w.options.OnOutcome(owner)
	}
}

func sameError(a, b error) bool {
	if a == nil || b == nil {
		return a == nil && b == nil
	}
	return a.Error() == b.Error()
}
