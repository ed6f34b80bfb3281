package workflow

import (
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// Gate is what a subject's surroundings allow.
type Gate struct {
	// Paused keeps runs from starting. The workflow runs again once the pause ends.
	Paused bool
	// Held keeps runs from starting, and has no after-effect.
	Held bool
	// Closing gives up on a configure run that is in trouble, because the Promise is being deleted.
	Closing bool
}

// origin is what a workflow starts from.
type origin struct {
	action api.WorkflowAction
	inputs string
	// version, binding and round are set only for a request's configure workflow.
	version, binding, round string
}

// situation is all that plan knows beside the status.
type situation struct {
	Gate
	origin
	pipelines []string
	// interval is 0 if there are no periodic runs. keepFailed leaves them out after a failure.
	interval   time.Duration
	keepFailed bool
	// manual and suspended are the control labels.
	manual, suspended bool
	// recalled is true when the last workflow started at a version that a rollout has given up.
	recalled bool
	// outputLost is true when a finished pipeline's Work has been deleted.
	outputLost bool
	// run is the executor's account of the current run, if one is under way.
	run pipelines.Phase

	runID     func(run int64) string
	namespace string
}

// step is what has to be done once plan has changed the status.
type step struct {
	// stop ends the run that was current before.
	stop bool
	// launch executes the run that is current now.
	launch bool
	// restarted is true when the workflow began again, which answers the control labels.
	restarted bool
	// held is true when something would have started, but for the Gate.
	held bool
	// after is when to look again.
	after time.Duration
}

// plan moves a workflow on as far as it can go without waiting.
func plan(p progress, seen situation) (next step) {
	record := &p.Troth.Workflow
	if record.Action == api.ActionDelete && p.phase() == api.PipelineSucceeded {
		return next
	}
	outdated := record.Action != seen.action || record.Inputs != seen.inputs
	restart := outdated || seen.manual || record.Paused && !seen.Paused
	record.Paused = record.Paused || seen.Paused
	rebound := p.configuring() && (seen.binding != "" && seen.binding != record.Binding || seen.recalled) && seen.version != record.Version
	if !outdated {
		record.Binding = seen.binding
	}

	if p.underWay() {
		// A run finishes before a change is taken up, unless it may never finish.
		troubled := record.Cause != "" && (restart || seen.Closing && p.configuring())
		// Pipelines can patch the status, so it is not trusted to say where a run may start.
		ours := record.Namespace == seen.namespace && record.Run == seen.runID(record.Runs)
		unstarted := seen.run == pipelines.Absent || seen.run == pipelines.Queued
		switch {
		case unstarted && ours && !restart && !seen.Paused && !seen.Held:
			return step{launch: true}
		case unstarted, seen.run == pipelines.Interrupted:
		case seen.Paused || !seen.manual && !rebound && !troubled:
			return next
		}
		next.stop = true
		p.abandon()
	}

	wait, periodic := untilPeriodicRun(p, seen)
	newRound := seen.round != "" && seen.round != record.Round && p.phase() != api.PipelineSuspended
	restart = restart || periodic && wait <= 0 || newRound || seen.outputLost
	if !restart && !continues(p, seen, &next) {
		if periodic {
			next.after = wait
		}
		return next
	}
	if next.held = seen.Paused || seen.Held; next.held {
		return next
	}
	if restart {
		p.reset(seen.origin, seen.pipelines)
		next.restarted = true
	}
	if next.launch = p.current() != nil; next.launch {
		p.start(seen.runID, seen.namespace)
	}
	return next
}

// continues reports whether the current pipeline is due to run.
func continues(p progress, seen situation, next *step) bool {
	switch p.phase() {
	case api.PipelinePending, api.PipelineRunning:
		return true
	case api.PipelineSuspended:
		retry := p.current().NextRetryAt
		if !seen.suspended || retry != nil && !retry.After(p.now) {
			return true
		}
		if retry != nil {
			next.after = retry.Sub(p.now)
		}
	}
	return false
}

// untilPeriodicRun counts from the end of a configure workflow, whether it succeeded or failed.
func untilPeriodicRun(p progress, seen situation) (wait time.Duration, periodic bool) {
	ended := apimeta.FindStatusCondition(p.Conditions, api.ConfigureWorkflowCompletedCondition)
	over := apimeta.IsStatusConditionTrue(p.Conditions, api.ConfigureWorkflowCompletedCondition) || p.phase() == api.PipelineFailed && !seen.keepFailed
	if seen.interval == 0 || !p.configuring() || ended == nil || !over {
		return 0, false
	}
	since := ended.LastTransitionTime
	if adopted := p.Troth.Workflow.AdoptedAt; since.Before(adopted) {
		since = *adopted
	}
	return since.Add(seen.interval).Sub(p.now), true
}
