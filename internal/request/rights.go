package request

import (
	"context"

	authorizationv1 "k8s.io/api/authorization/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
)

// May asks whether the caller may use a verb on a request, or with no name on its kind. Nobody may on a kind that is not served.
func May(ctx context.Context, c *caller.Client, address Address, verb string) (bool, error) {
	mapping, err := c.RESTMapper().RESTMapping(address.Kind.GroupKind(), address.Kind.Version)
	if apimeta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return c.May(ctx, authorizationv1.ResourceAttributes{Verb: verb, Group: address.Kind.Group, Resource: mapping.Resource.Resource, Namespace: address.Namespace, Name: address.Name})
}

// MayApprove asks for both the rights that Approve takes.
func MayApprove(ctx context.Context, c *caller.Client, s *Subject) (bool, error) {
	may, err := c.May(ctx, authorizationv1.ResourceAttributes{Verb: "approve", Group: api.GroupVersion.Group, Resource: "promises", Namespace: s.Namespace, Name: s.Owner().Promise})
	if !may {
		return false, err
	}
	return c.May(ctx, authorizationv1.ResourceAttributes{Verb: "create", Group: troth.GroupVersion.Group, Resource: "approvals", Namespace: s.Namespace})
}
