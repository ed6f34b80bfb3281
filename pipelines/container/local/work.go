package local

import (
	"context"
	"errors"
	"time"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
)

// Each kind of retry doubles its pause up to a limit. What a container lacks is
// looked for often, because someone is usually waiting to see their fix work.
var (
	afterExit           = backoff{first: time.Second, limit: 8 * time.Second}
	afterFailedStart    = backoff{first: time.Second, limit: 2 * time.Second}
	afterFailedDelivery = backoff{first: 100 * time.Millisecond, limit: 8 * time.Second}
)

type backoff struct{ first, limit time.Duration }

// pause is the wait after the given number of failures, counted from one.
func (b backoff) pause(failures int) time.Duration {
	pause := b.first
	for ; failures > 1 && pause < b.limit; failures-- {
		pause *= 2
	}
	return min(pause, b.limit)
}

func (b backoff) wait(ctx context.Context, failures int) {
	select {
	case <-ctx.Done():
	case <-time.After(b.pause(failures)):
	}
}

// work takes a run to its end, unless ctx ends first.
func (e *Executor) work(ctx context.Context, r *run, pod *podrun.Pod, backoffLimit int) {
	result := r.savedResult()
	if result == nil {
		var err error
		result, err = e.runPod(ctx, r, pod, backoffLimit)
		if err == nil {
			r.logError(r.saveResult(result), "Cannot save a run's result; a restart would repeat the run")
		}
		r.logError(pod.Close(), "Cannot remove a run's volumes")
		if err != nil {
			e.report(ctx, r, pipelines.Failed, err.Error())
			return
		}
		e.report(ctx, r, pipelines.Active, "")
	}
	for failures := 1; ctx.Err() == nil; failures++ {
		err := e.sink.Deliver(ctx, r.Ref, result)
		if err == nil || ctx.Err() != nil {
			return
		}
		r.logError(err, "Cannot deliver a run's result; trying again")
		afterFailedDelivery.wait(ctx, failures)
	}
}

func (e *Executor) runPod(ctx context.Context, r *run, pod *podrun.Pod, backoffLimit int) (*bundle.Bundle, error) {
	var exits, failedStarts int
	// A container's failure stays on show through its retries, so that the cause does not flicker.
	var exitCause string
	pod.OnStart = func() { e.report(ctx, r, pipelines.Active, exitCause) }
	for {
		result, err := e.attempt(ctx, pod)
		failure, failed := errors.AsType[*podrun.Failure](err)
		if !failed || failure.Outcome == podrun.Refused {
			return result, err
		}
		if failure.Outcome == podrun.NotStarted {
			failedStarts++
			e.report(ctx, r, pipelines.Active, failure.Cause)
			afterFailedStart.wait(ctx, failedStarts)
			continue
		}
		if exits++; exits > backoffLimit {
			return nil, failure
		}
		exitCause = failure.Cause
		e.report(ctx, r, pipelines.Active, exitCause)
		afterExit.wait(ctx, exits)
	}
}

// attempt holds a slot only while it runs containers.
func (e *Executor) attempt(ctx context.Context, pod *podrun.Pod) (*bundle.Bundle, error) {
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case e.slots <- struct{}{}:
		defer func() { <-e.slots }()
		return pod.Attempt(ctx)
	}
}

// report changes a run's state and wakes its owner. A run that was stopped has no more to say.
func (e *Executor) report(ctx context.Context, r *run, phase pipelines.Phase, cause string) {
	state := pipelines.State{Phase: phase, Cause: cause}
	e.mutex.Lock()
	changed := ctx.Err() == nil && r.state != state
	if changed {
		if phase == pipelines.Failed {
			r.logError(r.saveFailure(cause), "Cannot save a run's failure; a restart would repeat the run")
		}
		r.state = state
	}
	e.mutex.Unlock()
	if changed {
		e.sink.Wake(r.Ref.Owner)
	}
}
