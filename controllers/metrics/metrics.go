// Package metrics tells Prometheus how the platform is doing.
//
// Only the leader serves series about Promises, stores and Destinations, so replicas never disagree. Gauges are
// worked out from the caches at each scrape. No label names a request or a namespace, and the series of an object go with it.
package metrics

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/version"
)

// sweepInterval bounds how long a manager that nobody scrapes remembers what has gone.
const sweepInterval = time.Minute

// Metrics are one manager's.
type Metrics struct {
	cache   client.Reader
	kinds   *request.Kinds
	leading atomic.Bool

	readiness  *prometheus.HistogramVec
	runs       *prometheus.CounterVec
	pushes     *prometheus.HistogramVec
	pushErrors *prometheus.CounterVec

	mu sync.Mutex
	// promises and stores are those that have counters.
	promises sets.Set[string]
	stores   sets.Set[api.StateStoreReference]
	waits    map[types.UID]waiting
	writes   map[types.UID]write
}

// Setup follows what is measured, and serves /metrics at address unless that is empty or 0.
func Setup(ctx context.Context, mgr ctrl.Manager, address string, kinds *request.Kinds, hub *workflow.Hub) (*Metrics, error) {
	m := &Metrics{
		cache: mgr.GetCache(), kinds: kinds,
		promises: sets.New[string](), stores: sets.New[api.StateStoreReference](), waits: map[types.UID]waiting{}, writes: map[types.UID]write{},
		readiness: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "troth_request_ready_duration_seconds", Help: "Time from a request's creation, or a change of its spec, until it is Ready.",
			Buckets: []float64{0.25, 0.5, 1, 2.5, 5, 10, 20, 30, 60, 120, 300, 600, 1800, 3600},
		}, []string{"promise", "change"}),
		runs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "troth_pipeline_runs_total", Help: "Runs of container pipelines that have ended.",
		}, []string{"promise", "action", "result"}),
		pushes: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "troth_store_push_duration_seconds", Help: "Time of each write that changed a state store.",
			Buckets: []float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120},
		}, []string{"kind", "store"}),
		pushErrors: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "troth_store_push_errors_total", Help: "Attempts to write to a state store that failed.",
		}, []string{"kind", "store"}),
	}
	kinds.Observe(m.requestChanged)
	hub.RunEnded = m.runEnded
	return m, cmp.Or(
		kube.OnChange(ctx, mgr.GetCache(), &api.WorkPlacement{}, m.placementChanged),
		kube.OnChange(ctx, mgr.GetCache(), &api.Promise{}, func(promise *api.Promise) { m.startCounting(promise.Name) }),
		mgr.Add(manager.RunnableFunc(m.lead)),
		m.serve(mgr, address),
	)
}

// lead runs while this replica is the leader.
func (m *Metrics) lead(ctx context.Context) error {
	m.leading.Store(true)
	defer m.leading.Store(false)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		if seen, err := m.observe(ctx); err == nil {
			m.sweep(seen)
		}
	}, sweepInterval)
	return nil
}

// startCounting starts a Promise's series at zero, since Prometheus sees no increase in a series' first sample.
func (m *Metrics) startCounting(promise string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.promises.Has(promise) {
		return
	}
	m.promises.Insert(promise)
	m.readiness.WithLabelValues(promise, creation)
	m.readiness.WithLabelValues(promise, update)
	for _, action := range []api.WorkflowAction{api.ActionConfigure, api.ActionDelete} {
		for _, result := range workflow.RunResults {
			m.runs.WithLabelValues(promise, string(action), string(result))
		}
	}
}

func (m *Metrics) runEnded(promise string, action api.WorkflowAction, result workflow.RunResult) {
	m.startCounting(promise)
	m.runs.WithLabelValues(promise, string(action), string(result)).Inc()
}

var (
	buildInfo = prometheus.NewDesc("troth_build_info", "Always 1, on every replica.", []string{"version"}, nil)
	leader    = prometheus.NewDesc("troth_leader", "1 on the replica that leads.", nil, nil)
)

// Describe implements prometheus.Collector. It describes nothing, since the series depend on who leads.
func (m *Metrics) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	leading := m.leading.Load()
	gauges(out).set(buildInfo, 1, version.Number)
	gauges(out).flag(leader, leading)
	if !leading {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	seen, err := m.observe(ctx)
	if err != nil {
		out <- prometheus.NewInvalidMetric(leader, err)
		return
	}
	m.sweep(seen)
	seen.collect(out, m.lags(seen))
	for _, counted := range []prometheus.Collector{m.readiness, m.runs, m.pushes, m.pushErrors} {
		counted.Collect(out)
	}
}
