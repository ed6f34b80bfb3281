package placement

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/telemetry"
)

// tell records the events and counts that a change of status calls for.
func (r *reconciler) tell(ctx context.Context, before *api.WorkPlacementStatus, placement *api.WorkPlacement) {
	change := func(conditionType string) (now loop.Verdict, changed bool) {
		now = loop.VerdictOf(apimeta.FindStatusCondition(placement.Status.Conditions, conditionType))
		return now, now != loop.VerdictOf(apimeta.FindStatusCondition(before.Conditions, conditionType))
	}
	if scheduled, changed := change(api.ScheduleSucceededCondition); changed && !scheduled.Holds() {
		scheduled.Announce(r.recorder, placement)
	}
	written, changed := change(api.WriteSucceededCondition)
	if !changed && before.VersionID == placement.Status.VersionID {
		return
	}
	result := "success"
	if !written.Holds() {
		result, written.Reason = "failure", "FailedWriteToDestination"
	}
	if !written.Holds() || apimeta.IsStatusConditionFalse(before.Conditions, api.WriteSucceededCondition) {
		written.Announce(r.recorder, placement)
	}
	telemetry.Count(ctx, telemetry.Writes, attribute.String("result", result), attribute.String("destination", placement.Spec.TargetDestinationName),
		attribute.String("promise", placement.Spec.PromiseName), attribute.String("namespace", placement.Namespace),
		attribute.String("resource", placement.Spec.ResourceName), attribute.String("pipeline", placement.Labels[api.PipelineNameLabel]))
}
