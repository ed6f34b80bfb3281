package workflow

import (
	"fmt"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

// Announce records an event once the status is saved, so that a conflict does not repeat it. A False verdict is a warning.
func (s *Subject) Announce(event loop.Verdict) { s.events = append(s.events, event) }

// news is what a change of status has to tell. Requests are many, so one tells only of trouble, and of what follows it directly.
func news(before, after *api.WorkflowStatus, isPromise bool) []loop.Verdict {
	told := pipelineEvents(before, after, isPromise)
	for _, condition := range after.Conditions {
		now, earlier := loop.VerdictOf(&condition), loop.VerdictOf(apimeta.FindStatusCondition(before.Conditions, condition.Type))
		if now.Status == earlier.Status && now.Reason == earlier.Reason {
			continue
		}
		if event := conditionEvent(condition.Type, now, earlier, isPromise); event.Reason != "" {
			told = append(told, event)
		}
	}
	return told
}

func pipelineEvents(before, after *api.WorkflowStatus, isPromise bool) (told []loop.Verdict) {
	was, is := before.Troth.Workflow, after.Troth.Workflow
	pipeline := Current(after)
	if pipeline == nil || was.Run == is.Run && Phase(before) == pipeline.Phase {
		return nil
	}
	switch pipeline.Phase {
	case api.PipelineRunning:
		if isPromise || Phase(before) == api.PipelineSuspended || Phase(before) == api.PipelineFailed {
			return append(told, pipelineEvent("PipelineStarted", is.Action, "started", pipeline.Name))
		}
	case api.PipelineSuspended:
		return append(told, pipelineEvent("PipelineSuspended", is.Action, "suspended", pipeline.Name))
	case api.PipelineFailed:
		if is.Action == api.ActionDelete {
			return append(told, loop.False("Failed Pipeline", "The Delete Pipeline has failed: "+is.Cause))
		}
		return append(told, loop.False(api.ConfigureWorkflowFailedReason, fmt.Sprintf("A Configure Pipeline has failed: %s: %s", pipeline.Name, is.Cause)))
	}
	return nil
}

func pipelineEvent(reason string, action api.WorkflowAction, what, pipeline string) loop.Verdict {
	workflow := "Configure"
	if action == api.ActionDelete {
		workflow = "Delete"
	}
	return loop.True(reason, fmt.Sprintf("%s Pipeline %s: %s", workflow, what, pipeline))
}

// conditionEvent is zero for a change that is not worth one.
func conditionEvent(conditionType string, now, earlier loop.Verdict, isPromise bool) loop.Verdict {
	switch {
	case !isPromise && now.Holds() && earlier.Status != metav1.ConditionFalse && earlier.Reason != api.PausedReconciliationReason && earlier.Reason != api.WorkflowSuspendedReason:
	case conditionType == api.WorksSucceededCondition && now.Reason != api.WorksPendingReason:
		return now
	case conditionType == api.ReconciledCondition && now.Holds():
		return loop.True("ReconcileSucceeded", "Successfully reconciled")
	case conditionType == api.ReconciledCondition && now.Reason == api.PausedReconciliationReason:
		return loop.False(now.Reason, "Nothing starts while the label "+api.PausedLabel+" is set")
	case conditionType == api.ReconciledCondition && now.Reason == api.WorkflowSuspendedReason:
		return loop.False(now.Reason, "The workflow waits while the label "+api.WorkflowSuspendedLabel+" is set")
	case !isPromise:
	case conditionType == api.ConfigureWorkflowCompletedCondition && now.Holds():
		return loop.True(conditionType, now.Message)
	case conditionType == api.AvailableCondition && now.Holds():
		return loop.True(api.PromiseAvailable, "Promise is available")
	case conditionType == api.AvailableCondition && earlier.Holds():
		return loop.False(api.PromiseUnavailable, "Promise no longer available: "+now.Message)
	case conditionType == api.RequirementsFulfilledCondition && now.Holds():
		return loop.True(conditionType, now.Message)
	case conditionType == api.RequirementsFulfilledCondition:
		return loop.True(now.Reason, now.Message)
	}
	return loop.Verdict{}
}
