package placement

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

// dependantsRecheck is how often a placement looks whether the requests that depend on its own have gone.
const dependantsRecheck = time.Second

// awaitDependants keeps the order of deletions when a namespace goes, which deletes all its placements at once.
func (r *reconciler) awaitDependants(ctx context.Context, placement *api.WorkPlacement) (waiting bool, _ error) {
	dependant, err := r.dependant(ctx, placement)
	if dependant == nil {
		return false, err
	}
	return true, r.reportRemoval(ctx, placement, delivery.New(placement.Spec.TargetDestinationName, api.DeliveryRemoving, "%s", index.DependantMessage(*dependant)))
}

// dependant gives a request that has to go first, if the placement's namespace is being deleted.
func (r *reconciler) dependant(ctx context.Context, placement *api.WorkPlacement) (*pipelines.Owner, error) {
	if placement.Spec.ResourceName == "" {
		return nil, nil
	}
	dependant, found, err := index.Blocker(ctx, r, pipelines.Owner{Promise: placement.Spec.PromiseName, Namespace: placement.Namespace, Name: placement.Spec.ResourceName})
	if !found {
		return nil, err
	}
	var namespace corev1.Namespace
	if err := r.Live.Get(ctx, client.ObjectKey{Name: placement.Namespace}, &namespace); err != nil || namespace.DeletionTimestamp == nil {
		return nil, client.IgnoreNotFound(err)
	}
	return &dependant, nil
}
