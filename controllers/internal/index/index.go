// Package index declares the lookups that controllers make in the manager's
// cache, so that none has to scan it.
package index

import (
	"cmp"
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

const (
	ownerField       = "owner"
	workField        = "work"
	destinationField = "destination"
	exposingField    = "exposing"
	folderField      = "folder"
	storeField       = "store"
	agentField       = "agent"
	placementField   = "placement"
)

// WorksOf selects the Works of a Promise or request.
func WorksOf(owner pipelines.Owner) client.MatchingFields {
	return client.MatchingFields{ownerField: owner.String()}
}

// PlacementsOf selects a Work's placements.
func PlacementsOf(work client.ObjectKey) client.MatchingFields {
	return client.MatchingFields{workField: work.String()}
}

// PlacementsOn selects a Destination's placements.
func PlacementsOn(destination string) client.MatchingFields {
	return client.MatchingFields{destinationField: destination}
}

// PlacementsExposingOn selects those of a Destination's placements that have written a Secret in the clear.
func PlacementsExposingOn(destination string) client.MatchingFields {
	return client.MatchingFields{exposingField: destination + "/" + string(api.SecretsClear)}
}

// PlacementsBeside selects the placements that want the same folder as this one, itself included.
func PlacementsBeside(placement *api.WorkPlacement) client.MatchingFields {
	return client.MatchingFields{folderField: folder(placement)}
}

// DestinationsIn selects a store's Destinations.
func DestinationsIn(store api.StateStoreReference) client.MatchingFields {
	return client.MatchingFields{storeField: store.String()}
}

// DestinationReportingIn selects the Destination whose agent has this namespace.
func DestinationReportingIn(namespace string) client.MatchingFields {
	return client.MatchingFields{agentField: namespace}
}

// ReportsOn selects the reports about a placement.
func ReportsOn(placement client.ObjectKey) client.MatchingFields {
	return client.MatchingFields{placementField: placement.String()}
}

// OwnerOf reads from a Work's labels what it belongs to. A Work may belong to nothing.
func OwnerOf(work *api.Work) (pipelines.Owner, bool) {
	owner := pipelines.Owner{Promise: work.Labels[api.PromiseNameLabel], Name: work.Labels[api.ResourceNameLabel]}
	if !owner.IsPromise() {
		owner.Namespace = cmp.Or(work.Labels[api.ResourceNamespaceLabel], work.Namespace)
	}
	return owner, owner.Promise != ""
}

// Restored reports whether a Work's output is a backup's. One with an owner stays so until that has another spec than the backup's.
func Restored(work *api.Work) bool {
	_, owned := OwnerOf(work)
	return kube.Restored(api.WorkKind, work) && (owned || work.Generation == 1)
}

// WorkOf names the Work that a placement was made for, if any.
func WorkOf(placement *api.WorkPlacement) client.ObjectKey {
	return client.ObjectKey{Namespace: placement.Namespace, Name: cmp.Or(placement.Spec.WorkName, placement.Labels[api.WorkLabel])}
}

func folder(placement *api.WorkPlacement) string {
	dir, _ := layout.PlacementDir(placement)
	return placement.Spec.TargetDestinationName + "/" + dir
}

// Register adds the indexes to a cache.
func Register(ctx context.Context, cache client.FieldIndexer) error {
	return cmp.Or(
		add(ctx, cache, &api.Work{}, ownerField, func(work *api.Work) string {
			owner, _ := OwnerOf(work)
			return owner.String()
		}),
		addDependencies(ctx, cache, &api.Work{}),
		add(ctx, cache, &api.WorkPlacement{}, workField, func(placement *api.WorkPlacement) string { return WorkOf(placement).String() }),
		add(ctx, cache, &api.WorkPlacement{}, destinationField, func(placement *api.WorkPlacement) string { return placement.Spec.TargetDestinationName }),
		add(ctx, cache, &api.WorkPlacement{}, exposingField, func(placement *api.WorkPlacement) string {
			return placement.Spec.TargetDestinationName + "/" + string(placement.Status.Secrets)
		}),
		add(ctx, cache, &api.WorkPlacement{}, folderField, folder),
		add(ctx, cache, &api.Destination{}, storeField, func(destination *api.Destination) string { return destination.Spec.StateStoreRef.String() }),
		add(ctx, cache, &api.Destination{}, agentField, func(destination *api.Destination) string { return names.AgentNamespace(destination.Name) }),
		add(ctx, cache, &troth.PlacementReport{}, placementField, func(report *troth.PlacementReport) string { return report.Report.Placement }),
	)
}

func add[T client.Object](ctx context.Context, cache client.FieldIndexer, kind T, field string, value func(T) string) error {
	return cache.IndexField(ctx, kind, field, func(object client.Object) []string { return []string{value(object.(T))} })
}
