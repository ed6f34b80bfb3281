package delivery

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
)

// Unread reports whether an agent that is in contact has yet to report on what a placement has written. Until it
// has, the store may lose those files unseen, so objects that moved into them must not be pruned where they were.
func Unread(ctx context.Context, cache client.Reader, placement *api.WorkPlacement) bool {
	var destination api.Destination
	if cache.Get(ctx, client.ObjectKey{Name: placement.Spec.TargetDestinationName}, &destination, client.UnsafeDisableDeepCopy) != nil ||
		destination.Spec.Agent == nil || !Contact(&destination).Holds() || placement.Status.Delivery.State == api.DeliveryNoDestination {
		return false
	}
	var report troth.PlacementReport
	key := client.ObjectKey{Namespace: names.AgentNamespace(destination.Name), Name: layout.PlacementID(client.ObjectKeyFromObject(placement))}
	return cache.Get(ctx, key, &report, client.UnsafeDisableDeepCopy) != nil || report.Report.Digest != placement.Status.Digest
}
