package warm

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

// toleratedLosses is how many pods a run may lose before it is taken for their cause.
const toleratedLosses = 2

// run is one that is under way. It is queued, with a pod, between two tries, or being stored.
type run struct {
	ref       pipelines.Ref
	order     wire.Run
	input     []byte
	pool      *pool
	submitted time.Time

	queued bool
	// member holds it, if any does.
	member *member
	// finished is when that pod first offered its result, or zero.
	finished time.Time
	// storing is true while the manager has its result, or is about to ask for it again.
	storing bool
	// deferrals counts the times that the manager had no room for its result, and evictions those that the result had to give up its pod.
	losses, deferrals, evictions int
	// cause stays on show through the retries, so that it does not flicker.
	cause string
}

func newRun(given *pipelines.Run, input []byte, found finding) *run {
	return &run{ref: given.Ref, input: input, submitted: time.Now(), order: wire.Run{
		Name: nameOf(given.Ref), Commands: commandsOf(given, found), SkipOutput: given.Action == api.ActionDelete,
	}}
}

func (r *run) trouble() string {
	if r.queued {
		return cmp.Or(r.cause, r.pool.trouble)
	}
	return r.cause
}

// end forgets a run but for its last State.
func (e *Executor) end(r *run, last pipelines.State) {
	if e.runs[r.ref.Owner] != r {
		return
	}
	delete(e.runs, r.ref.Owner)
	e.ended.Set(r.order.Name, last, endMemory)
	r.pool.queue.remove(r)
	delete(r.pool.pausing, r)
	r.leave()
	e.settle(r.pool)
}

// stored is the State of a run whose owner has its result, and so asks only from an outdated status.
var stored = pipelines.State{Phase: pipelines.Active, RecheckAfter: endMemory}

func (e *Executor) stop(r *run) {
	if r.storing {
		e.end(r, stored)
	} else {
		e.end(r, pipelines.State{Phase: pipelines.Interrupted, Cause: "the run was stopped"})
	}
}

// leave has the run's pod drop it.
func (r *run) leave() {
	if m := r.member; m != nil {
		m.send(wire.Order{Drop: r.ref.ID}, nil)
		delete(m.runs, r.ref.ID)
		r.member = nil
	}
}

// redo has a run whose result is lost begin again. One that had to give up its pod waits, or two such would take turns without a rest.
func (e *Executor) redo(r *run) {
	r.pool.pausing[r] = time.Now().Add(backoff(r.evictions, e.timing.firstPause, e.timing.longestPause))
	e.settle(r.pool)
}

// fail takes in a failed try. With the restartPolicy OnFailure the run keeps its pod, where only that container starts again.
func (e *Executor) fail(r *run, failure *wire.Failure) {
	name := r.pool.like.Pipeline.Spec.Containers[failure.Step].Name
	cause := container.ExitCause(name, failure.Code, failure.Log)
	if failure.TimedOut {
		cause = container.TimeoutCause(name, r.order.Timeout, failure.Log)
	}
	r.order.Failures = max(r.order.Failures, failure.Count)
	pauses := r.order.Failures
	if r.pool.like.Pipeline.Spec.RestartPolicy == corev1.RestartPolicyNever {
		r.leave()
	} else {
		// The kubelet's first restart is at once.
		pauses--
	}
	e.retry(r, cause, pauses)
}

// lose takes a run from a pod that cannot finish it. cause is "" if the pod was taken away or did not answer.
func (e *Executor) lose(r *run, cause string, outOfMemory bool) {
	r.leave()
	if _, pausing := r.pool.pausing[r]; pausing || r.storing {
		return
	}
	switch r.losses++; {
	case outOfMemory, cause != "" && r.losses > toleratedLosses:
		r.order.Failures++
		e.retry(r, cause, r.order.Failures)
	case r.losses > toleratedLosses:
		e.retry(r, "its pods keep being lost; if it fills its node's memory or disk, set its resources", r.losses-toleratedLosses)
	default:
		r.pool.queue.push(r)
	}
}

func (e *Executor) retry(r *run, cause string, pauses int) {
	if r.order.Failures > int(container.BackoffLimit(r.pool.like)) {
		e.end(r, pipelines.State{Phase: pipelines.Failed, Cause: cause})
	} else {
		r.cause, r.pool.pausing[r] = cause, time.Now().Add(backoff(pauses, e.timing.firstPause, e.timing.longestPause))
	}
	e.Sink.Wake(r.ref.Owner)
}
