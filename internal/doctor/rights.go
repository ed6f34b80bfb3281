package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/phrase"
)

const (
	managerRole   = "troth-manager"
	reviewsAtOnce = 8
	rightsShown   = 8
)

// checkRights asks the API server, since a role that looks right may be unbound, and one that is missing may be made up for.
func (e *exam) checkRights(ctx context.Context, c *Check) error {
	if e.later() {
		c.skip("the installation is later than this troth")
		return nil
	}
	var needed []authorizationv1.ResourceAttributes
	for _, kind := range []string{"ClusterRole", "Role"} {
		// A ClusterRole is a Role with no namespace, as far as this reads it.
		roles, err := manifestsOf[rbacv1.Role](kind)
		if err != nil {
			return err
		}
		for _, role := range roles {
			if role.Name == managerRole {
				needed = append(needed, rightsOf(role)...)
			}
		}
	}
	lacking := make([]string, len(needed))
	var group errgroup.Group
	group.SetLimit(reviewsAtOnce)
	for i, right := range needed {
		group.Go(func() error {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:   serviceaccount.MakeUsername(api.SystemNamespace, api.ManagerName),
				Groups: append(serviceaccount.MakeGroupNames(api.SystemNamespace), user.AllAuthenticated), ResourceAttributes: &right,
			}}
			err := e.Create(ctx, review)
			if !review.Status.Allowed {
				lacking[i] = right.Verb + " " + strings.TrimSuffix(right.Resource+"/"+right.Subresource, "/")
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	lacking = slices.DeleteFunc(lacking, func(right string) bool { return right == "" })
	if c.sum("%d of %d granted", len(needed)-len(lacking), len(needed)); len(lacking) > 0 {
		c.add(e.weightOfDifference(), "ServiceAccount "+api.SystemNamespace+"/"+api.ManagerName,
			fmt.Sprintf("The manager lacks %s: %s", phrase.Count(len(lacking), "right"), strings.Join(lacking[:min(len(lacking), rightsShown)], ", ")), reinstall)
	}
	return nil
}

func rightsOf(role rbacv1.Role) (rights []authorizationv1.ResourceAttributes) {
	for _, rule := range role.Rules {
		names := rule.ResourceNames
		if len(names) == 0 {
			names = []string{""}
		}
		for _, group := range rule.APIGroups {
			for _, resource := range rule.Resources {
				resource, subresource, _ := strings.Cut(resource, "/")
				for _, verb := range rule.Verbs {
					for _, name := range names {
						rights = append(rights, authorizationv1.ResourceAttributes{
							Namespace: role.Namespace, Verb: verb, Group: group, Resource: resource, Subresource: subresource, Name: name,
						})
					}
				}
			}
		}
	}
	return rights
}
