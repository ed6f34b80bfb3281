package placement

import (
	"context"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/seal"
)

// questionsOf gives what a group asks of a Destination's agent, if there is one.
func (r *reconciler) questionsOf(ctx context.Context, group *api.WorkloadGroup, destination *api.Destination) (layout.Questions, error) {
	if destination.Spec.Agent == nil {
		return layout.Questions{}, nil
	}
	questions := layout.Questions{Observations: group.Observations}
	if asksForSecrets(group) {
		keys, err := seal.Ensure(ctx, r.Live)
		if err != nil {
			return layout.Questions{}, err
		}
		questions.Recipient = answer.Recipient(keys.Newest())
	}
	return questions, nil
}

func asksForSecrets(group *api.WorkloadGroup) bool {
	return slices.ContainsFunc(group.Observations, func(asked api.Observation) bool { return len(asked.SecretKeys) > 0 })
}
