package admission

import (
	"cmp"
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=subjectaccessreviews,verbs=create

// previewVerb lets an account, such as one that comments on pull requests, have dry runs of what it may not request.
const previewVerb = "preview"

// dryRun keeps a DryRun, whose request the manager makes, from doing what its writer may not:
// show a request, or run a Promise's pipelines.
func (j judge) dryRun(ctx context.Context, w write[api.DryRun], v *verdict) error {
	spec, home := w.after.Spec, w.after.Namespace
	promise, err := find[api.Promise](ctx, j.live, spec.PromiseRef.Name)
	if err != nil {
		return err
	}
	// A Promise that is still to come may serve any kind.
	kind, served := schema.GroupResource{Group: rbacv1.APIGroupAll, Resource: rbacv1.ResourceAll}, apiOf(cmp.Or(promise, &api.Promise{}))
	if served != nil {
		kind = definition.Resource(served).GroupResource()
	}
	target := client.ObjectKey{Namespace: cmp.Or(spec.ResourceRequestRef.Namespace, home), Name: spec.ResourceRequestRef.Name}
	reads, err := j.may(ctx, w.user, kind, target, "get")
	if err != nil {
		return err
	}
	runs, err := j.may(ctx, w.user, kind, client.ObjectKey{Namespace: home}, "create", previewVerb)
	switch {
	case err != nil || reads && runs:
	case served == nil:
		v.refuse(fmt.Sprintf("spec.promiseRef: no Promise %q serves an API, so your access to its requests cannot be checked; install the Promise first", spec.PromiseRef.Name))
	case !reads:
		v.refuse(fmt.Sprintf("spec.resourceRequestRef: a dry run shows the request, and %q may not get %s %q in namespace %q; ask for that right, or name another request",
			w.user.Username, kind, target.Name, target.Namespace))
	default:
		v.refuse(fmt.Sprintf("spec.promiseRef: a dry run runs the Promise's pipelines, and %q may neither create nor %s %s in namespace %q; ask for one of those rights",
			w.user.Username, previewVerb, kind, home))
	}
	return err
}

// may asks the API server whether a user has any of verbs.
func (j judge) may(ctx context.Context, user authenticationv1.UserInfo, kind schema.GroupResource, object client.ObjectKey, verbs ...string) (bool, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range user.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	for _, verb := range verbs {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: user.Username, UID: user.UID, Groups: user.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: kind.Group, Resource: kind.Resource, Namespace: object.Namespace, Name: object.Name},
		}}
		if err := j.live.Create(ctx, review); err != nil || review.Status.Allowed {
			return review.Status.Allowed, err
		}
	}
	return false, nil
}
