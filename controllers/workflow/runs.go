package workflow

import (
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// RunResult is how a pipeline's run ended.
type RunResult string

// The results of a run.
const (
	RunSucceeded RunResult = "succeeded"
	RunFailed    RunResult = "failed"
	RunSuspended RunResult = "suspended"
	// RunSuperseded is that of a run which was stopped, or which another replaced as it ended.
	RunSuperseded RunResult = "superseded"
)

// RunResults lists them all.
var RunResults = []RunResult{RunSucceeded, RunFailed, RunSuspended, RunSuperseded}

// endedRun gives the pipeline whose run a change of status ends, and the result. Both are empty if it ends none.
func endedRun(before, after *api.WorkflowStatus) (string, RunResult) {
	if !(progress{WorkflowStatus: before}).underWay() {
		return "", ""
	}
	name, phase := Current(before).Name, api.PipelinePending
	listed := after.Kratix.Workflows.Pipelines
	if at := slices.IndexFunc(listed, func(p api.PipelineStatus) bool { return p.Name == name }); at >= 0 {
		phase = listed[at].Phase
	}
	switch {
	case phase == api.PipelineRunning && after.Troth.Workflow.Run == before.Troth.Workflow.Run:
		return "", ""
	case phase == api.PipelineSucceeded:
		return name, RunSucceeded
	case phase == api.PipelineFailed:
		return name, RunFailed
	case phase == api.PipelineSuspended:
		return name, RunSuspended
	}
	return name, RunSuperseded
}

// tell records the events, and counts the run, that a status which has just been written calls for.
func (s *Subject) tell() {
	for _, event := range append(s.events, news(&s.saved, &s.Status, s.Owner.IsPromise())...) {
		event.Announce(s.engine.Recorder, s.Object)
	}
	if name, result := endedRun(&s.saved, &s.Status); name != "" && s.engine.Hub.RunEnded != nil && !s.evaluates(name) {
		s.engine.Hub.RunEnded(s.Owner.Promise, s.saved.Troth.Workflow.Action, result)
	}
}
