package metrics

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	runtimemetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

const (
	scrapeTimeout = 10 * time.Second
	// maxScrapes bounds the work that callers, who need no identity, can cause at once.
	maxScrapes = 4
	// requestQueue starts the name of each Promise's controller.
	requestQueue = "request/"
)

func (m *Metrics) serve(mgr ctrl.Manager, address string) error {
	if address == "" || address == "0" {
		return nil
	}
	own := prometheus.NewRegistry()
	if err := own.Register(m); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("serving metrics: %w; choose another --metrics-address", err)
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(prometheus.Gatherers{own, prometheus.GathererFunc(m.gatherRuntime)},
		promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, Timeout: scrapeTimeout}))
	return mgr.Add(&manager.Server{
		Name: "metrics", Listener: listener, ShutdownTimeout: new(time.Second),
		Server: &http.Server{Handler: routes, ReadHeaderTimeout: scrapeTimeout, IdleTimeout: 2 * time.Minute},
	})
}

// gatherRuntime gives controller-runtime's series, but for those of controllers that have stopped, which it keeps for ever.
func (m *Metrics) gatherRuntime() ([]*dto.MetricFamily, error) {
	families, err := runtimemetrics.Registry.Gather()
	stopped := func(label *dto.LabelPair) bool {
		promise, found := strings.CutPrefix(label.GetValue(), requestQueue)
		return label.GetName() == "controller" && found && m.kinds.Of(promise) == nil
	}
	for _, family := range families {
		family.Metric = slices.DeleteFunc(family.Metric, func(series *dto.Metric) bool { return slices.ContainsFunc(series.GetLabel(), stopped) })
	}
	return families, err
}
