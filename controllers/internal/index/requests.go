package index

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

const promiseField = "promise"

// RevisionsOf selects a Promise's revisions.
func RevisionsOf(promise string) client.MatchingFields {
	return client.MatchingFields{promiseField: promise}
}

// BindingsOf selects the bindings of a Promise's requests.
func BindingsOf(promise string) client.MatchingFields {
	return client.MatchingFields{promiseField: promise}
}

// About selects the bindings, the Approvals or the health records of a request.
func About(request pipelines.Owner) client.MatchingFields {
	return client.MatchingFields{ownerField: request.String()}
}

// BoundBy is the request that a binding's labels name.
func BoundBy(binding *api.ResourceBinding) pipelines.Owner {
	return pipelines.Owner{Promise: binding.Labels[api.PromiseNameLabel], Namespace: binding.Namespace, Name: binding.Labels[api.ResourceNameLabel]}
}

// ApprovedBy is the request that an Approval names.
func ApprovedBy(approval *troth.Approval) pipelines.Owner {
	return pipelines.Owner{Promise: approval.Spec.Promise, Namespace: approval.Namespace, Name: approval.Spec.Request}
}

// CheckedBy is the request that a health record names.
func CheckedBy(record *api.HealthRecord) pipelines.Owner {
	return pipelines.Owner{Promise: record.Data.PromiseRef.Name, Namespace: record.Data.ResourceRef.Namespace, Name: record.Data.ResourceRef.Name}
}

// RegisterForRequests adds the indexes of what a request reads beside its Promise.
func RegisterForRequests(ctx context.Context, cache client.FieldIndexer) error {
	return cmp.Or(
		add(ctx, cache, &api.PromiseRevision{}, promiseField, func(revision *api.PromiseRevision) string { return revision.Spec.PromiseRef.Name }),
		add(ctx, cache, &api.ResourceBinding{}, ownerField, func(binding *api.ResourceBinding) string { return BoundBy(binding).String() }),
		add(ctx, cache, &api.ResourceBinding{}, promiseField, func(binding *api.ResourceBinding) string { return BoundBy(binding).Promise }),
		addDependencies(ctx, cache, &api.ResourceBinding{}),
		add(ctx, cache, &troth.Approval{}, ownerField, func(approval *troth.Approval) string { return ApprovedBy(approval).String() }),
		add(ctx, cache, &api.HealthRecord{}, ownerField, func(record *api.HealthRecord) string { return CheckedBy(record).String() }),
	)
}
