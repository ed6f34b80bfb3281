package store

import (
	"cmp"
	"context"
	"maps"
)

// audit has the owners whose files were disturbed load them again. It follows a write or a check that succeeded.
func (w *Writer) audit(ctx context.Context) error {
	w.mu.Lock()
	asOf := w.claims.last
	w.mu.Unlock()

	survey, err := w.survey(ctx)
	if survey.Incremental {
		maps.Copy(w.unsettled, survey.Tokens)
	}
	if err != nil {
		w.publish(ctx, err, nil)
		return err
	}
	w.publish(ctx, nil, func() (owners []string) {
		if w.options.NoRepair {
			clear(w.unsettled)
			return nil
		}
		var broken map[string]bool
		if survey.Incremental {
			broken, w.unsettled = w.claims.judge(w.unsettled, asOf)
		} else {
			broken, _ = w.claims.judge(w.withMissing(survey.Tokens), asOf)
		}
		for owner := range broken {
			if wanted := w.wishes[owner]; wanted != nil && wanted.outcome.Written {
				delete(w.wishes, owner)
				w.disturbed[owner] = true
				owners = append(owners, owner)
			}
		}
		return owners
	})
	return nil
}

// survey goes on writing while it waits, since listing a large bucket takes a while.
// After a write has failed, it may give both what it found and that error.
func (w *Writer) survey(ctx context.Context) (Survey, error) {
	surveying, stop := context.WithCancel(ctx)
	defer stop()
	var survey Survey
	done := make(chan error)
	go func() {
		var err error
		survey, err = w.backend.Survey(surveying, w.claimed)
		done <- err
	}()
	for {
		select {
		case err := <-done:
			return survey, err
		case <-w.wake:
		}
		if batch := w.batch(false); len(batch) > 0 {
			if err := w.write(ctx, batch); err != nil {
				stop()
				err = cmp.Or(err, <-done)
				return survey, err
			}
		}
		w.recall(false)
	}
}

func (w *Writer) claimed() (dirs, files []string) {
	if w.options.NoRepair {
		return nil, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.claims.around()
}

// withMissing adds the claimed files that a full listing lacks.
func (w *Writer) withMissing(listed map[string]string) map[string]string {
	found := make(map[string]string, len(listed))
	for path := range w.claims.byFile {
		found[path] = ""
	}
	maps.Copy(found, listed)
	return found
}
