package admission

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=promiserevisions;resourcebindings,verbs=list

const (
	systemAccounts   = "system:serviceaccount:" + api.SystemNamespace + ":"
	maxRequestsNamed = 10
)

// revision is never asked about the manager's writes or the garbage collector's.
func (j judge) revision(ctx context.Context, w write[api.PromiseRevision], v *verdict) error {
	if w.after != nil {
		v.refuse(intervalRefusals(cmp.Or(w.before, &api.PromiseRevision{}).Annotations, w.after.Annotations)...)
		return nil
	}
	promise, err := find[api.Promise](ctx, j.live, w.before.Spec.PromiseRef.Name)
	// A revision that has outlived its Promise serves nobody.
	if promise == nil {
		return err
	}
	bindings, err := j.bindingsAt(ctx, promise, w.before.Spec.Version)
	if err == nil {
		v.refuse(deletionRefusals(w.before, promise, bindings, w.user.Username)...)
	}
	return err
}

// bindingsAt gives those that name a version, and those whose requests a rollout keeps there.
func (j judge) bindingsAt(ctx context.Context, promise *api.Promise, version string) ([]api.ResourceBinding, error) {
	var bindings api.ResourceBindingList
	options := []client.ListOption{client.MatchingLabels{api.PromiseNameLabel: promise.Name}}
	if promise.Spec.Rollout == nil {
		options = append(options, client.MatchingFields{"spec.version": version})
	}
	err := j.live.List(ctx, &bindings, options...)
	return slices.DeleteFunc(bindings.Items, func(binding api.ResourceBinding) bool {
		return binding.Spec.Version != version && (binding.Spec.Version != api.VersionLatest || binding.Status.LastAppliedVersion != version)
	}), err
}

// deletionRefusals judges the deletion of a revision, given the bindings that name its version.
func deletionRefusals(revision *api.PromiseRevision, promise *api.Promise, bindings []api.ResourceBinding, user string) []string {
	if revision.Status.Latest && promise.DeletionTimestamp == nil && !strings.HasPrefix(user, systemAccounts) {
		return []string{fmt.Sprintf("can not delete the latest PromiseRevision; apply another version of Promise %s first, or delete the Promise", promise.Name)}
	}
	if len(bindings) == 0 || revision.Annotations[api.SkipRequestCleanupAnnotation] == "true" {
		return nil
	}
	var requests []string
	for i := range bindings {
		request := index.BoundBy(&bindings[i])
		requests = append(requests, request.Namespace+"/"+cmp.Or(request.Name, bindings[i].Spec.ResourceRef.Name))
	}
	return []string{fmt.Sprintf("these requests are bound to version %q: %s; move their ResourceBindings to another version, "+
		"or annotate the revision %s=true, after which they stay and wait for a version that exists",
		revision.Spec.Version, someOf(requests), api.SkipRequestCleanupAnnotation)}
}
