package metrics

import (
	"context"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/store"
)

// Timed measures the writes to a store.
func (m *Metrics) Timed(ref api.StateStoreReference, backend store.Backend) store.Backend {
	m.startTiming(ref)
	return timed{Backend: backend, metrics: m, ref: ref}
}

func (m *Metrics) startTiming(ref api.StateStoreReference) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stores.Insert(ref)
	m.pushes.WithLabelValues(ref.Kind, ref.Name)
	m.pushErrors.WithLabelValues(ref.Kind, ref.Name)
}

type timed struct {
	store.Backend
	metrics *Metrics
	ref     api.StateStoreReference
}

func (t timed) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	started := time.Now()
	report, err := t.Backend.Write(ctx, changes)
	switch {
	case ctx.Err() != nil:
	case err != nil:
		t.metrics.pushErrors.WithLabelValues(t.ref.Kind, t.ref.Name).Inc()
	case slices.ContainsFunc(report.Results, func(result store.Result) bool { return result.Changed }):
		t.metrics.pushes.WithLabelValues(t.ref.Kind, t.ref.Name).Observe(time.Since(started).Seconds())
	}
	// The store may have been swept meanwhile, and its series must not outlive it.
	t.metrics.startTiming(t.ref)
	return report, err
}

// write is the index that a placement last wrote.
type write struct {
	digest string
	// at is when this manager first saw a digest that the agent has not reported on since.
	at time.Time
}

func (m *Metrics) placementChanged(placement *api.WorkPlacement) {
	if !m.leading.Load() {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	last, known := m.writes[placement.UID]
	switch state := placement.Status.Delivery.State; {
	case placement.Status.Digest == "":
	case state == api.DeliveryHealthy || state == api.DeliveryDelivered:
		delete(m.writes, placement.UID)
	case !known || last.digest != placement.Status.Digest && last.at.IsZero():
		m.writes[placement.UID] = write{digest: placement.Status.Digest, at: time.Now()}
	}
}

// lags gives, for each Destination, the age of the oldest write on which its agent has yet to report.
// Further writes to a placement do not make its lag younger.
func (m *Metrics) lags(seen *platform) map[string]time.Duration {
	reported := map[client.ObjectKey]string{}
	for i := range seen.reports.Items {
		reported[client.ObjectKeyFromObject(&seen.reports.Items[i])] = seen.reports.Items[i].Report.Digest
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	lags := map[string]time.Duration{}
	for i := range seen.placements.Items {
		placement := &seen.placements.Items[i]
		destination, digest := placement.Spec.TargetDestinationName, placement.Status.Digest
		report := client.ObjectKey{Namespace: names.AgentNamespace(destination), Name: layout.PlacementID(client.ObjectKeyFromObject(placement))}
		switch since := m.writes[placement.UID].at; {
		case digest == "" || placement.Status.Delivery.State == api.DeliveryDelivered:
		case placement.DeletionTimestamp != nil || reported[report] == digest:
			m.writes[placement.UID] = write{digest: digest}
		case since.IsZero():
			m.writes[placement.UID] = write{digest: digest, at: seen.at}
		default:
			lags[destination] = max(lags[destination], seen.at.Sub(since))
		}
	}
	return lags
}
