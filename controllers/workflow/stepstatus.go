package workflow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

const messageField = "message"

// platformConditions are set on every reconcile. A step that is evaluated as often would only fight over them,
// and its Ready would outlast a failure that keeps it from being asked.
var platformConditions = []string{
	meta.ReadyCondition, meta.ReconcilingCondition, meta.StalledCondition, api.ReconciledCondition, api.WorksSucceededCondition,
	api.ConfigureWorkflowCompletedCondition, api.DeleteWorkflowCompletedCondition, api.PromiseAvailableCondition,
}

// step gives the entry of status.troth.steps for a pipeline, which it adds if there is none.
func (s *Subject) step(name string) *api.StepStatus {
	steps := &s.Status.Troth.Steps
	at := slices.IndexFunc(*steps, func(step api.StepStatus) bool { return step.Name == name })
	if at < 0 {
		at, *steps = len(*steps), append(*steps, api.StepStatus{Name: name})
	}
	return &(*steps)[at]
}

// noteStep records what keeps a step from being ready. A verdict with no reason is only a remark.
func (s *Subject) noteStep(name string, verdict loop.Verdict) {
	step, message := s.step(name), loop.Clip(verdict.Message)
	if verdict.Status == metav1.ConditionFalse && (step.Reason != verdict.Reason || step.Message != message) {
		s.Announce(verdict)
	}
	step.Reason, step.Message = verdict.Reason, message
}

func retrying(name string, err error) loop.Verdict {
	return loop.False(api.PipelineFailingReason, fmt.Sprintf("The pipeline %q is being retried: %v", name, err))
}

func stepFailure(name, cause string) loop.Verdict {
	return loop.False(api.PipelineFailedReason, fmt.Sprintf("The pipeline %q failed: %s", name, cause))
}

// judge says what keeps an evaluated step from being ready, if anything does.
func judge(name string, input *pipelines.Input, evaluation *pipelines.Evaluation) loop.Verdict {
	out, pending := cmp.Or(evaluation.Output, input.Published), cmp.Or(evaluation.Waiting, evaluation.Unready, evaluation.Removing)
	switch {
	case evaluation.Failure != "":
		return stepFailure(name, evaluation.Failure)
	case input.DryRun:
		return loop.Verdict{Message: evaluation.Waiting}
	case input.Worker.NoAgent && !input.Deleting && out != nil && len(out.Observations) > 0:
		return loop.False(api.AgentRequiredReason, fmt.Sprintf("The pipeline %q reads objects on its worker, and Destination %s has no agent to report them; "+
			"add one with troth worker join, in the mode observe if Flux or Argo CD applies the files", name, input.Worker.Destination))
	case pending != "":
		return loop.Unknown(api.StepWaitingReason, fmt.Sprintf("The pipeline %q: %s", name, pending))
	}
	return loop.Verdict{}
}

// ReachedSteps leaves out the steps that the workflow has yet to come to, whose entries tell of earlier inputs.
func ReachedSteps(status *api.WorkflowStatus) []api.StepStatus {
	return slices.DeleteFunc(slices.Clone(status.Troth.Steps), func(step api.StepStatus) bool {
		return !slices.ContainsFunc(status.Kratix.Workflows.Pipelines, func(pipeline api.PipelineStatus) bool {
			return pipeline.Name == step.Name && pipeline.Phase != api.PipelinePending
		})
	})
}

// stepsVerdict gives the deepest cause among steps and their output: a step that waits usually waits for what a worker has yet to do.
func stepsVerdict(steps []api.StepStatus, delivered []api.Delivery) loop.Verdict {
	verdict := delivery.Verdict(delivered)
	for _, step := range steps {
		switch {
		case step.Reason == "":
		case step.Reason == api.StepNotReadyReason:
			if verdict.Status != metav1.ConditionFalse {
				verdict = loop.False(step.Reason, step.Message)
			}
		case step.Reason != api.StepWaitingReason:
			return loop.False(step.Reason, step.Message)
		case verdict.Holds():
			verdict = loop.Unknown(step.Reason, step.Message)
		}
	}
	return verdict
}

// replaceStatus makes an update all that a step has set in the status.
func (s *Subject) replaceStatus(p progress, name string, update pipelines.StatusUpdate) {
	update.Conditions = slices.DeleteFunc(slices.Clone(update.Conditions), func(condition metav1.Condition) bool {
		return slices.Contains(platformConditions, condition.Type)
	})
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(update.Fields)) {
		if value := update.Fields[key]; value != nil && !slices.Contains(pipelines.PlatformStatusKeys(), key) {
			fields = append(fields, key)
			s.SetField(key, withoutNulls(value))
		}
	}
	if update.Message != nil {
		fields = append(fields, messageField)
	}
	step := s.step(name)
	earlier := *step
	step.Fields, step.Conditions = fields, nil
	for _, given := range update.Given {
		text, _ := json.Marshal(withoutNulls(given)) //nolint:errchkjson // It was decoded from JSON.
		step.Conditions = append(step.Conditions, runtime.RawExtension{Raw: text})
	}
	for _, key := range earlier.Fields {
		switch {
		case setsField(s.Status.Troth.Steps, key):
		case key == messageField:
			p.Message = pendingMessage
		default:
			s.SetField(key, nil)
		}
	}
	kept := slices.Clone(platformConditions)
	for _, step := range s.Status.Troth.Steps {
		kept = slices.AppendSeq(kept, maps.Keys(conditionsOf(&step)))
	}
	for dropped := range conditionsOf(&earlier) {
		if !slices.Contains(kept, dropped) {
			apimeta.RemoveStatusCondition(&p.Conditions, dropped)
		}
	}
	p.merge(update)
}

// givenCondition is what counts of a condition that a step has set.
type givenCondition struct{ Type, Status, Reason, Message string }

func conditionsOf(step *api.StepStatus) map[string]givenCondition {
	byType := map[string]givenCondition{}
	for _, raw := range step.Conditions {
		var condition givenCondition
		if json.Unmarshal(raw.Raw, &condition) == nil {
			byType[condition.Type] = condition
		}
	}
	return byType
}

// ownVerdict is what a step's own Ready condition holds against its object, if anything.
func ownVerdict(step *api.StepStatus) loop.Verdict {
	ready, given := conditionsOf(step)[meta.ReadyCondition]
	message := fmt.Sprintf("The pipeline %q says that it is not ready: %s", step.Name, cmp.Or(ready.Message, ready.Reason, "no reason given"))
	switch {
	case !given || ready.Status == string(metav1.ConditionTrue):
		return loop.Verdict{}
	case ready.Status == string(metav1.ConditionFalse):
		return loop.False(api.StepNotReadyReason, message)
	}
	return loop.Unknown(api.StepWaitingReason, message)
}

func setsField(steps []api.StepStatus, key string) bool {
	return slices.ContainsFunc(steps, func(step api.StepStatus) bool { return slices.Contains(step.Fields, key) })
}

// withoutNulls drops what a merge patch cannot store, or every reconcile would try again.
func withoutNulls(value any) any {
	object, isObject := value.(map[string]any)
	if !isObject {
		return value
	}
	kept := map[string]any{}
	for key, member := range object {
		if member != nil {
			kept[key] = withoutNulls(member)
		}
	}
	return kept
}

// forgetUnlistedSteps clears the status of steps that the Promise no longer has, before any other pipeline can set the same keys.
// An entry stays for as long as its Secret does.
func (s *Subject) forgetUnlistedSteps() {
	for _, step := range s.Status.Troth.Steps {
		if !s.evaluates(step.Name) {
			s.replaceStatus(progress{WorkflowStatus: &s.Status}, step.Name, pipelines.StatusUpdate{})
			*s.step(step.Name) = api.StepStatus{Name: step.Name, ConnectionSecret: step.ConnectionSecret}
		}
	}
	s.Status.Troth.Steps = slices.DeleteFunc(s.Status.Troth.Steps, func(step api.StepStatus) bool {
		return !s.evaluates(step.Name) && step.ConnectionSecret == ""
	})
}

// shownTo is the subject as an evaluated step reads it. The platform's part of the status is left out, or each change of it
// would be a change of the step's input. What earlier steps have set in this reconcile is there.
func (s *Subject) shownTo(name string) (*unstructured.Unstructured, error) {
	shown := s.Object.DeepCopy()
	edited, err := s.statusWithFields(shown)
	if err != nil {
		return nil, err
	}
	shown.Object["status"] = edited
	if s.Input != nil {
		shown = s.Input(shown)
	}
	// Objects on a worker may be named or selected by the UID, and must outlast a restore.
	shown.SetUID(s.firstUID())
	hideIdentity(shown)
	status, _ := shown.Object["status"].(map[string]any)
	status = merged(status, nil)
	for _, key := range append(pipelines.SharedStatusKeys(), pipelines.PlatformStatusKeys()...) {
		delete(status, key)
	}
	step := s.step(name)
	own := struct {
		Message    *string                `json:"message,omitempty"`
		Conditions []runtime.RawExtension `json:"conditions,omitempty"`
	}{Conditions: step.Conditions}
	if slices.Contains(step.Fields, messageField) {
		own.Message = &s.Status.Message
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&own)
	shown.Object["status"] = merged(status, fields)
	return shown, err
}
