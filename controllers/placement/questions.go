package placement

import (
	"context"
	"slices"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/seal"
)

// keyRecheck is how soon an index takes up a new platform key. The keys are not cached, so no watch tells of one.
const keyRecheck = 5 * time.Minute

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
