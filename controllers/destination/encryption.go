package destination

import (
	"context"
	"fmt"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/sops"
)

const clearReason = "SecretsInTheClear"

// placementUpdated wakes a Destination when one of its placements starts or ceases to expose a Secret or to be protected, or is on its way out of a drain.
func (r *Reconciler) placementUpdated(_ context.Context, update event.UpdateEvent, _ loop.Queue) {
	before, after := update.ObjectOld.(*api.WorkPlacement), update.ObjectNew.(*api.WorkPlacement)
	if (before.Status.Secrets == api.SecretsClear) != (after.Status.Secrets == api.SecretsClear) ||
		api.IsProtected(before.Annotations) != api.IsProtected(after.Annotations) || after.DeletionTimestamp != nil && before.Status.Delivery != after.Status.Delivery {
		r.waker.Wake(client.ObjectKey{Name: after.Spec.TargetDestinationName})
	}
}

// exposesSecrets tells whether a placement has a Secret in the Destination's folder in the clear.
func (r *Reconciler) exposesSecrets(ctx context.Context, destination *api.Destination) (bool, error) {
	var placements api.WorkPlacementList
	err := r.clients.List(ctx, &placements, index.PlacementsExposingOn(destination.Name), client.Limit(1), client.UnsafeDisableDeepCopy)
	return len(placements.Items) > 0, err
}

// recordEncryption sets SecretsEncrypted, and gives the warning that is due, if any.
func recordEncryption(destination *api.Destination, exposing bool) (warning *loop.Verdict) {
	before := loop.VerdictOf(apimeta.FindStatusCondition(destination.Status.Conditions, api.SecretsEncryptedCondition))
	verdict := judgeEncryption(destination, exposing)
	verdict.Set(&destination.Status.Conditions, api.SecretsEncryptedCondition, destination.Generation)
	if verdict.Reason == clearReason && before.Reason != clearReason {
		return &verdict
	}
	return nil
}

func judgeEncryption(destination *api.Destination, exposing bool) loop.Verdict {
	wayOut := "set spec.encryption"
	if layout.Mode(destination) == api.FilepathModeAggregated {
		wayOut = "to encrypt them, use a Destination with another layout than aggregatedYAML"
	}
	recipients, awaited := sops.Recipients(destination)
	switch {
	case exposing && (awaited != nil || len(recipients) > 0):
		return loop.False(clearReason, "Secrets that were written earlier are still in the clear; see the WorkPlacements whose status.secrets is Clear")
	case exposing:
		return loop.False(clearReason, "Secrets are in the state store in the clear; "+wayOut)
	case awaited != nil:
		return loop.Unknown("AwaitingAgentKey", fmt.Sprintf("Secrets wait for the agent's key: %v", awaited))
	case len(recipients) == 0:
		return loop.False("NoRecipient", "Secrets would be written in the clear; "+wayOut)
	}
	return loop.True("Encrypted", "Secrets are encrypted for "+strings.Join(recipients, ", "))
}
