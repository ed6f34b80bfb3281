package workflow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

const failingMessage = "Failing"

// The messages of a pause say whose it is. A label changes no generation, so nothing else tells a reader that the pause has ended.
const (
	PausedMessage        = "Paused; remove the label " + api.PausedLabel + " from this object to go on"
	PromisePausedMessage = "Paused; remove the label " + api.PausedLabel + " from its Promise to go on"
)

// Set sets one of the subject's conditions, and reports whether it says anything new.
func (s *Subject) Set(conditionType string, verdict loop.Verdict) bool {
	return verdict.Set(&s.Status.Conditions, conditionType, s.Object.GetGeneration())
}

// Assess sets Kratix's conditions and the Destinations, and gives the subject's
// readiness as far as its own workflow and output decide it. held is the
// verdict for a workflow that the Gate keeps waiting.
func (s *Subject) Assess(standing Standing, paused bool, held loop.Verdict) loop.Verdict {
	s.ShowDeliveries(standing.Works)
	if standing.Done && s.action() == api.ActionConfigure {
		s.Set(api.WorksSucceededCondition, worksSucceeded(standing.Works, s.Owner.WorkflowType()))
	}
	if verdict := reconciled(&s.Status, standing, paused); verdict.Holds() && s.Status.Workflows == 0 {
		// Kratix never calls an object with no configure pipeline reconciled.
		apimeta.RemoveStatusCondition(&s.Status.Conditions, api.ReconciledCondition)
	} else {
		if verdict.Holds() && s.IsDryRun() {
			verdict.Reason = "DryRunSucceeded"
		}
		s.Set(api.ReconciledCondition, verdict)
	}

	steps := stepsVerdict(ReachedSteps(&s.Status), s.Status.Troth.Destinations)
	switch pipeline := Current(&s.Status); {
	case paused && Labelled(s.Object, api.PausedLabel):
		return loop.Unknown(api.PausedReason, PausedMessage)
	case paused:
		return loop.Unknown(api.PausedReason, PromisePausedMessage)
	case standing.Held:
		return held
	case pipeline == nil && !standing.Done:
		return loop.Unknown(api.PipelineRunningReason, "The workflow is about to run")
	case pipeline == nil:
		return steps
	case s.evaluating() && !steps.Holds():
		return steps
	}
	return underWay(&s.Status)
}

// underWay is the readiness of a workflow that has a pipeline left.
func underWay(status *api.WorkflowStatus) loop.Verdict {
	pipeline, record := Current(status), status.Troth.Workflow
	var wayOut string
	if record.Action == api.ActionDelete {
		wayOut = fmt.Sprintf("\nTo delete without this pipeline, annotate the object %s=true", api.SkipDeleteWorkflowAnnotation)
	}
	switch {
	case pipeline.Phase == api.PipelineFailed:
		return loop.False(api.PipelineFailedReason, fmt.Sprintf("%s\nChange the spec or the Promise, or label the object %s=true, to run it again%s",
			failure(status), api.ManualReconciliationLabel, wayOut))
	case pipeline.Phase == api.PipelineSuspended:
		resume := "remove the label " + api.WorkflowSuspendedLabel + " to resume"
		if pipeline.NextRetryAt != nil {
			resume = "it will be tried again"
		}
		return loop.Unknown(api.SuspendedReason, fmt.Sprintf("The %s pipeline %q is waiting (%s); %s", record.Action, pipeline.Name, cmp.Or(pipeline.Message, "no reason given"), resume))
	case record.Cause != "":
		return loop.False(api.PipelineFailingReason, fmt.Sprintf("The %s pipeline %q is being retried: %s%s", record.Action, pipeline.Name, record.Cause, wayOut))
	}
	return loop.Unknown(api.PipelineRunningReason, fmt.Sprintf("The %s pipeline %q is running", record.Action, pipeline.Name))
}

func failure(status *api.WorkflowStatus) string {
	record := status.Troth.Workflow
	return fmt.Sprintf("The %s pipeline %q failed: %s", record.Action, Current(status).Name, record.Cause)
}

// ShowDeliveries sets status.troth.destinations, and its sums, from works.
func (s *Subject) ShowDeliveries(works []api.Work) {
	// Of equals the last counts, so the revision shown is that of the latest output.
	slices.SortFunc(works, func(a, b api.Work) int {
		position := func(work api.Work) int {
			return slices.IndexFunc(s.Status.Kratix.Workflows.Pipelines, func(p api.PipelineStatus) bool { return p.Name == work.Labels[api.PipelineNameLabel] })
		}
		return cmp.Or(cmp.Compare(position(a), position(b)), cmp.Compare(a.Name, b.Name))
	})
	var all []api.Delivery
	for i := range works {
		all = append(all, deliveries(&works[i])...)
	}
	shown := &s.Status.Troth
	shown.Destinations = delivery.ByDestination(all)
	if shown.Objects = delivery.Objects(all); s.Owner.IsPromise() {
		shown.Workers = delivery.Workers(shown.Destinations)
	} else {
		shown.DestinationNames = delivery.Names(shown.Destinations)
	}
}

// deliveries believes a Work's status only if it is about the current generation.
func deliveries(work *api.Work) []api.Delivery {
	unknown := delivery.Writing
	if work.DeletionTimestamp != nil {
		unknown = delivery.Removing
	}
	if work.Status.ObservedGeneration == work.Generation || len(work.Spec.WorkloadGroups)+len(work.Status.Destinations) == 0 {
		return work.Status.Destinations
	}
	assumed := []api.Delivery{unknown("")}
	if earlier := work.Status.Destinations; len(earlier) > 0 {
		assumed = assumed[:0]
		for _, placed := range earlier {
			assumed = append(assumed, unknown(placed.Name))
		}
	}
	return assumed
}

func worksSucceeded(works []api.Work, workflowType string) loop.Verdict {
	var failing, pending, misplaced []string
	for i := range works {
		work := &works[i]
		switch ready := loop.VerdictOf(apimeta.FindStatusCondition(work.Status.Conditions, meta.ReadyCondition)); {
		case work.Status.ObservedGeneration != work.Generation:
			pending = append(pending, work.Name)
		case ready.Reason == api.WorkplacementsFailingReason:
			failing = append(failing, work.Name)
		case ready.Reason == api.MisplacedReason:
			misplaced = append(misplaced, work.Name)
		case !ready.Holds():
			pending = append(pending, work.Name)
		}
	}
	say := func(what string, names []string) string {
		return fmt.Sprintf("Some works associated with this %s %s: %v", workflowType, what, names)
	}
	switch {
	case len(failing) > 0:
		return loop.False(api.WorksFailingReason, say("failed", failing))
	case len(pending) > 0:
		return loop.Unknown(api.WorksPendingReason, say("are not ready", pending))
	case len(misplaced) > 0:
		return loop.False("WorksMisplaced", say("are misplaced", misplaced))
	}
	return loop.True("WorksSucceeded", fmt.Sprintf("All works associated with this %s are ready", workflowType))
}

func reconciled(status *api.WorkflowStatus, standing Standing, paused bool) loop.Verdict {
	works := loop.VerdictOf(apimeta.FindStatusCondition(status.Conditions, api.WorksSucceededCondition))
	configuring := status.Troth.Workflow.Action == api.ActionConfigure
	switch phase := Phase(status); {
	case paused:
		return loop.Unknown(api.PausedReconciliationReason, "Paused")
	case phase == api.PipelineSuspended:
		return loop.Unknown(api.WorkflowSuspendedReason, "Suspended")
	case phase == api.PipelineFailed && configuring:
		return loop.False(api.ConfigureWorkflowFailedReason, failingMessage)
	case !standing.Done || !configuring:
		return loop.Unknown("WorkflowPending", pendingMessage)
	case works.Status == metav1.ConditionFalse:
		return loop.False(api.WorksFailingReason, failingMessage)
	case !works.Holds():
		return loop.Unknown(api.WorksPendingReason, pendingMessage)
	}
	return loop.True("Reconciled", "Reconciled")
}

// SetReady records the verdict, with the conditions that Flux and kstatus read.
// A Ready condition that differs from our last verdict is a pipeline's, and is kept.
func (s *Subject) SetReady(verdict loop.Verdict) {
	status := &s.Status
	var own []metav1.Condition
	if status.Troth.Ready != nil {
		own = append(own, *status.Troth.Ready)
	}
	shown := apimeta.FindStatusCondition(status.Conditions, meta.ReadyCondition)
	if shown == nil || loop.VerdictOf(shown) == loop.VerdictOf(status.Troth.Ready) {
		s.Set(meta.ReadyCondition, verdict)
	}
	verdict.Set(&own, meta.ReadyCondition, s.Object.GetGeneration())
	status.Troth.Ready = &own[0]

	// These two exist only while they are True.
	stalled := verdict.Reason == api.PipelineFailedReason || verdict.Reason == api.InvalidPromiseReason
	for _, abnormal := range []struct {
		condition string
		holds     bool
	}{{meta.StalledCondition, stalled}, {meta.ReconcilingCondition, !stalled && !verdict.Holds()}} {
		if abnormal.holds {
			s.Set(abnormal.condition, loop.True(verdict.Reason, verdict.Message))
		} else {
			apimeta.RemoveStatusCondition(&status.Conditions, abnormal.condition)
		}
	}
}
