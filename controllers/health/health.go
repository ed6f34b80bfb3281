// Package health sums up the HealthRecords of a request. The request's own
// controller writes the result, so a record needs no finalizer and two cannot undo each other.
package health

import (
	"cmp"
	"context"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=healthrecords,verbs=list;watch;patch

// These keep outside checks from filling a request's status, which would stop its workflow.
const (
	maxEntries     = 500
	maxDetailBytes = 256 << 10
)

var worstFirst = []api.HealthState{api.HealthUnhealthy, api.HealthDegraded, api.HealthUnknown, api.HealthHealthy, api.HealthReady}

// Sum gives the status that records make. Those that are being deleted do not count.
func Sum(records []api.HealthRecord) api.HealthStatus {
	records = slices.DeleteFunc(slices.Clone(records), func(record api.HealthRecord) bool { return record.DeletionTimestamp != nil })
	slices.SortFunc(records, func(a, b api.HealthRecord) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	sum, room := api.HealthStatus{State: api.HealthReady, HealthRecords: []api.HealthEntry{}}, maxDetailBytes
	for _, record := range records {
		check := record.Data.HealthCheck
		if slices.Index(worstFirst, check.State) < slices.Index(worstFirst, sum.State) {
			sum.State = check.State
		}
		if check.Details != nil && len(check.Details.Raw) > room {
			check.Details = nil
		} else if check.Details != nil {
			room -= len(check.Details.Raw)
		}
		if len(sum.HealthRecords) < maxEntries {
			sum.HealthRecords = append(sum.HealthRecords, api.HealthEntry{HealthCheck: check, Source: api.ResourceReference{Namespace: record.Namespace, Name: record.Name}})
		}
	}
	return sum
}

// News gives an event for each new verdict that differs from the earlier state as a whole.
func News(before, after api.HealthStatus) (events []loop.Verdict) {
	for _, entry := range after.HealthRecords {
		known := slices.ContainsFunc(before.HealthRecords, func(earlier api.HealthEntry) bool {
			return earlier.Source == entry.Source && earlier.State == entry.State
		})
		event := loop.False("HealthRecord", "Health state is "+string(entry.State))
		if entry.State == api.HealthHealthy || entry.State == api.HealthReady {
			event = loop.True(event.Reason, event.Message)
		}
		if !known && entry.State != before.State && !slices.Contains(events, event) {
			events = append(events, event)
		}
	}
	return events
}

// Setup adds a controller that lets go of the records that Kratix's finalizer holds.
func Setup(mgr ctrl.Manager, clients kube.Clients) error {
	stuck := predicate.NewPredicateFuncs(func(record client.Object) bool { return record.GetDeletionTimestamp() != nil })
	return ctrl.NewControllerManagedBy(mgr).For(&api.HealthRecord{}, builder.WithPredicates(stuck)).WithOptions(loop.Options()).
		Complete(&loop.Of[*api.HealthRecord]{
			Get: loop.Cached(clients, &api.HealthRecord{}),
			Exists: func(ctx context.Context, record *api.HealthRecord) (ctrl.Result, error) {
				return ctrl.Result{}, clients.Edit(ctx, record, func() { kube.Release(record) })
			},
		})
}
