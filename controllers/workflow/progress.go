package workflow

import (
	"slices"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

const pendingMessage = "Pending"

// progress holds the transitions of a workflow's record. None does I/O.
type progress struct {
	*api.WorkflowStatus
	generation int64
	now        time.Time
}

// Current is the first pipeline that has not succeeded, or nil if all have.
func Current(status *api.WorkflowStatus) *api.PipelineStatus {
	all := status.Kratix.Workflows.Pipelines
	if at := slices.IndexFunc(all, func(p api.PipelineStatus) bool { return p.Phase != api.PipelineSucceeded }); at >= 0 {
		return &all[at]
	}
	return nil
}

// Phase is that of the current pipeline, or Succeeded if there is none.
func Phase(status *api.WorkflowStatus) api.PipelinePhase {
	if pipeline := Current(status); pipeline != nil {
		return pipeline.Phase
	}
	return api.PipelineSucceeded
}

func (p progress) current() *api.PipelineStatus { return Current(p.WorkflowStatus) }
func (p progress) phase() api.PipelinePhase     { return Phase(p.WorkflowStatus) }
func (p progress) configuring() bool            { return p.Troth.Workflow.Action == api.ActionConfigure }
func (p progress) time() *metav1.Time           { return new(metav1.NewTime(p.now).Rfc3339Copy()) }

// underWay reports whether a run of ours is. A status that Kratix left may say Running too.
func (p progress) underWay() bool {
	return p.phase() == api.PipelineRunning && p.Troth.Workflow.Run != ""
}

func (p progress) enter(phase api.PipelinePhase) {
	pipeline := p.current()
	pipeline.Phase, pipeline.LastTransitionTime = phase, p.time()
}

func (p progress) set(conditionType string, verdict loop.Verdict) {
	verdict.Set(&p.Conditions, conditionType, p.generation)
}

func (p progress) begin(from origin) {
	record := &p.Troth.Workflow
	record.Action, record.Inputs, record.Version, record.Binding, record.Round = from.action, from.inputs, from.version, from.binding, from.round
	record.Cause, record.Paused, record.AdoptedAt = "", false, nil
}

// finished reports whether a workflow has succeeded for these inputs.
func (p progress) finished(from origin) bool {
	return p.Troth.Workflow.Action == from.action && p.Troth.Workflow.Inputs == from.inputs && p.current() == nil
}

// reset begins a workflow, with every pipeline pending.
func (p progress) reset(from origin, pipelines []string) {
	p.begin(from)
	p.Kratix.Workflows.Pipelines, p.Kratix.Workflows.SuspendedGeneration = nil, 0
	for _, name := range pipelines {
		p.Kratix.Workflows.Pipelines = append(p.Kratix.Workflows.Pipelines, api.PipelineStatus{Name: name, Phase: api.PipelinePending, LastTransitionTime: p.time()})
	}
	if !p.configuring() {
		return
	}
	p.Workflows, p.WorkflowsSucceeded, p.WorkflowsFailed = int64(len(pipelines)), 0, 0
	// The interval counts from this condition's last change, so every run makes it afresh.
	apimeta.RemoveStatusCondition(&p.Conditions, api.ConfigureWorkflowCompletedCondition)
	if len(pipelines) > 0 {
		p.set(api.ConfigureWorkflowCompletedCondition, loop.False("PipelinesInProgress", "Pipelines are still in progress"))
	}
}

// start records a new run of the current pipeline, before anything executes it.
func (p progress) start(id func(run int64) string, namespace string) {
	record := &p.Troth.Workflow
	record.Runs++
	record.Run, record.Namespace, record.Cause = id(record.Runs), namespace, ""
	p.enter(api.PipelineRunning)
	apimeta.RemoveStatusCondition(&p.Conditions, api.DeleteWorkflowCompletedCondition)
	if p.configuring() && !setsField(p.Troth.Steps, messageField) {
		p.Message = pendingMessage
	}
}

// abandon gives up on a run whose result is not wanted.
func (p progress) abandon() {
	p.Troth.Workflow.Cause = ""
	p.enter(api.PipelinePending)
}

func (p progress) succeed() {
	pipeline := p.current()
	pipeline.Message, pipeline.Attempts, pipeline.NextRetryAt = "", 0, nil
	p.Troth.Workflow.Cause = ""
	p.enter(api.PipelineSucceeded)
	if p.configuring() {
		p.WorkflowsSucceeded++
	}
}

func (p progress) suspend(wish *pipelines.Suspension) {
	pipeline := p.current()
	pipeline.Message = loop.Clip(wish.Message)
	if wish.RetryAfter == nil {
		pipeline.Attempts, pipeline.NextRetryAt = 0, nil
	} else {
		// A status holds whole seconds, and a retry must not come early.
		pipeline.NextRetryAt = new(metav1.NewTime(p.now.Add(*wish.RetryAfter + time.Second - 1)).Rfc3339Copy())
		pipeline.Attempts++
	}
	p.Troth.Workflow.Cause, p.Kratix.Workflows.SuspendedGeneration = "", p.generation
	p.enter(api.PipelineSuspended)
	if !p.configuring() {
		p.set(api.DeleteWorkflowCompletedCondition, loop.False("DeleteWorkflowSuspended", "The delete workflow is suspended"))
	}
}

func (p progress) fail(cause string) {
	p.Troth.Workflow.Cause = loop.Clip(cause)
	p.enter(api.PipelineFailed)
	if !p.configuring() {
		p.set(api.DeleteWorkflowCompletedCondition, loop.False("DeleteWorkflowFailed", "The Delete Pipeline has failed"))
		return
	}
	p.WorkflowsFailed = 1
	apimeta.RemoveStatusCondition(&p.Conditions, api.ConfigureWorkflowCompletedCondition)
	p.set(api.ConfigureWorkflowCompletedCondition, loop.False(api.ConfigureWorkflowFailedReason, "A Configure Pipeline has failed: "+p.current().Name))
}

// complete closes a configure workflow whose pipelines have all succeeded. Repeating it changes nothing.
func (p progress) complete(defaultMessage string) {
	p.ObservedGeneration, p.Kratix.Workflows.SuspendedGeneration = p.generation, 0
	if p.Message == pendingMessage && !setsField(p.Troth.Steps, messageField) {
		p.Message = defaultMessage
	}
	if p.Workflows > 0 {
		p.set(api.ConfigureWorkflowCompletedCondition, loop.True("PipelinesExecutedSuccessfully", "Pipelines completed"))
	}
}

// merge takes in what a step wrote to status.yaml, but for its free fields.
func (p progress) merge(update pipelines.StatusUpdate) {
	if update.Message != nil {
		p.Message = *update.Message
	}
	for _, incoming := range update.Conditions {
		earlier := apimeta.FindStatusCondition(p.Conditions, incoming.Type)
		if incoming.LastTransitionTime.IsZero() {
			incoming.LastTransitionTime = *p.time()
			if earlier != nil && earlier.Status == incoming.Status && !earlier.LastTransitionTime.IsZero() {
				incoming.LastTransitionTime = earlier.LastTransitionTime
			}
		}
		if earlier == nil {
			p.Conditions = append(p.Conditions, incoming)
		} else {
			*earlier = incoming
		}
	}
}
