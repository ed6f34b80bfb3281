package metrics

import (
	"context"
	"maps"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	"github.com/prometheus/client_golang/prometheus"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
)

var (
	promiseReady     = prometheus.NewDesc("troth_promise_ready", "1 if the Promise is Ready.", []string{"promise"}, nil)
	requestCount     = prometheus.NewDesc("troth_requests", "Requests in each state.", []string{"promise", "state"}, nil)
	requestAge       = prometheus.NewDesc("troth_request_oldest_seconds", "The longest that a request has been in a state other than ready.", []string{"promise", "state"}, nil)
	storeReady       = prometheus.NewDesc("troth_store_ready", "1 if the state store can be written.", []string{"kind", "store"}, nil)
	destinationReady = prometheus.NewDesc("troth_destination_ready", "1 if the Destination is Ready.", []string{"destination"}, nil)
	workerConnected  = prometheus.NewDesc("troth_worker_connected", "1 while the reports of the Destination's agent count.", []string{"destination"}, nil)
	workerCompatible = prometheus.NewDesc("troth_worker_compatible", "0 if the agent shares no protocol with the manager.", []string{"destination"}, nil)
	workerLag        = prometheus.NewDesc("troth_worker_lag_seconds", "Age of the oldest write that the agent has not reported on.", []string{"destination"}, nil)
)

// platform is what the caches held at one moment. Its objects are theirs, and must not be changed.
type platform struct {
	at           time.Time
	promises     api.PromiseList
	destinations api.DestinationList
	placements   api.WorkPlacementList
	reports      troth.PlacementReportList
	stores       map[api.StateStoreReference]*api.StateStoreStatus
	// requests has an entry for each Promise whose requests are all known.
	requests map[string][]*request.Cached
}

func (m *Metrics) observe(ctx context.Context) (*platform, error) {
	seen := &platform{at: time.Now(), stores: map[api.StateStoreReference]*api.StateStoreStatus{}, requests: map[string][]*request.Cached{}}
	var git api.GitStateStoreList
	var buckets api.BucketStateStoreList
	for _, list := range []client.ObjectList{&seen.promises, &seen.destinations, &seen.placements, &seen.reports, &git, &buckets} {
		if err := m.cache.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, err
		}
	}
	for _, store := range git.Items {
		seen.stores[api.StateStoreReference{Kind: api.GitStateStoreKind, Name: store.Name}] = &store.Status
	}
	for _, store := range buckets.Items {
		seen.stores[api.StateStoreReference{Kind: api.BucketStateStoreKind, Name: store.Name}] = &store.Status
	}
	for i := range seen.promises.Items {
		name := seen.promises.Items[i].Name
		if kind := m.kinds.Of(name); kind != nil && kind.Synced() {
			seen.requests[name] = kind.Requests()
		}
	}
	return seen, nil
}

// sweep forgets what has gone. What was noted after the caches were read may be of an object that they lacked.
func (m *Metrics) sweep(seen *platform) {
	promises, alive := sets.New[string](), sets.New[types.UID]()
	for i := range seen.promises.Items {
		promises.Insert(seen.promises.Items[i].Name)
	}
	for i := range seen.placements.Items {
		alive.Insert(seen.placements.Items[i].UID)
	}
	for _, requests := range seen.requests {
		for _, request := range requests {
			alive.Insert(request.GetUID())
		}
	}
	for promise := range promises {
		m.startCounting(promise)
	}
	for store := range seen.stores {
		m.startTiming(store)
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.waits, func(uid types.UID, w waiting) bool { return !alive.Has(uid) && w.noted.Before(seen.at) })
	maps.DeleteFunc(m.writes, func(uid types.UID, w write) bool { return !alive.Has(uid) && w.at.Before(seen.at) })
	for promise := range m.promises.Difference(promises) {
		m.readiness.DeletePartialMatch(prometheus.Labels{"promise": promise})
		m.runs.DeletePartialMatch(prometheus.Labels{"promise": promise})
		m.promises.Delete(promise)
	}
	for store := range m.stores.Difference(sets.KeySet(seen.stores)) {
		m.pushes.DeleteLabelValues(store.Kind, store.Name)
		m.pushErrors.DeleteLabelValues(store.Kind, store.Name)
		m.stores.Delete(store)
	}
}

func (p *platform) collect(out gauges, lags map[string]time.Duration) {
	for i := range p.promises.Items {
		promise := &p.promises.Items[i]
		out.flag(promiseReady, loop.VerdictOf(promise.Status.Troth.Ready).Holds(), promise.Name)
	}
	for promise, requests := range p.requests {
		counts, oldest := map[state]int{}, map[state]time.Duration{}
		for _, request := range requests {
			is, since := stateOf(request)
			if counts[is]++; !since.IsZero() {
				oldest[is] = max(oldest[is], p.at.Sub(since))
			}
		}
		for _, is := range states {
			if out.set(requestCount, float64(counts[is]), promise, string(is)); is != ready {
				out.set(requestAge, oldest[is].Seconds(), promise, string(is))
			}
		}
	}
	for store, status := range p.stores {
		out.flag(storeReady, apimeta.IsStatusConditionTrue(status.Conditions, meta.ReadyCondition), store.Kind, store.Name)
	}
	for i := range p.destinations.Items {
		destination := &p.destinations.Items[i]
		out.flag(destinationReady, apimeta.IsStatusConditionTrue(destination.Status.Conditions, meta.ReadyCondition), destination.Name)
		if contact := delivery.Contact(destination); destination.Spec.Agent != nil {
			out.flag(workerConnected, contact.Holds(), destination.Name)
			out.flag(workerCompatible, contact.Reason != api.IncompatibleReason, destination.Name)
			out.set(workerLag, lags[destination.Name].Seconds(), destination.Name)
		}
	}
}

type gauges chan<- prometheus.Metric

func (g gauges) set(desc *prometheus.Desc, value float64, labels ...string) {
	g <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (g gauges) flag(desc *prometheus.Desc, holds bool, labels ...string) {
	value := 0.0
	if holds {
		value = 1
	}
	g.set(desc, value, labels...)
}
