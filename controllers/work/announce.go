package work

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/telemetry"
)

func scheduling(work *api.Work) loop.Verdict {
	return loop.VerdictOf(apimeta.FindStatusCondition(work.Status.Conditions, api.ScheduleSucceededCondition))
}

// announce tells that a Work's scheduling has changed, unless it has gone well from the start.
func (r *reconciler) announce(ctx context.Context, before loop.Verdict, work *api.Work, decision schedule.Decision) {
	now := scheduling(work)
	if now == before || now.Holds() && before == (loop.Verdict{}) {
		return
	}
	if now.Reason == unscheduledReason {
		loop.True("NoMatchingDestination", now.Message).Announce(r.recorder, work)
		loop.True("WaitingDestination", unplaced(work, decision.Unplaced[0]).Message).Announce(r.recorder, work)
		countOutcome(ctx, work, "unscheduled", "")
		return
	}
	now.Announce(r.recorder, work)
	for _, target := range decision.Targets {
		if target.Misplaced && now.Reason == api.DestinationSelectorMismatchReason {
			countOutcome(ctx, work, "misplaced", target.Destination)
		}
	}
}

func countOutcome(ctx context.Context, work *api.Work, outcome, destination string) {
	telemetry.Count(ctx, telemetry.Outcomes, attribute.String("outcome", outcome), attribute.String("destination", destination),
		attribute.String("promise", work.Spec.PromiseName), attribute.String("namespace", work.Namespace), attribute.String("resource", work.Spec.ResourceName))
}
