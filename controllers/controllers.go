// Package controllers puts Troth's controllers on a manager. Each has a package
// of its own, and each object's status is written by exactly one of them.
package controllers

import (
	"cmp"
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/clock"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/dryrun"
	"github.com/troth-platform/troth/controllers/health"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/metrics"
	"github.com/troth-platform/troth/controllers/promise"
	"github.com/troth-platform/troth/controllers/release"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/webhook"
)

// Options are what the controllers need beside a manager.
type Options struct {
	Clients  kube.Clients
	Settings settings.Settings
	// Executor must report to Hub.
	Executor pipelines.Executor
	Hub      *workflow.Hub
	// Conversion is given an address by whoever serves conversion.Handler.
	Conversion *conversion.Endpoint
	// StorePollInterval is how often stores are asked for outside changes. 0 is the default.
	StorePollInterval time.Duration
	// MetricsAddress is where /metrics is served. If it is empty or 0, it is not.
	MetricsAddress string
}

// Caching limits a manager's cache, of the kinds that others use too, to agents' heartbeats and what was made for Promises.
func Caching() map[client.Object]cache.ByObject {
	limits := map[client.Object]cache.ByObject{
		&coordinationv1.Lease{}: {Field: fields.OneTermEqualSelector("metadata.name", troth.HeartbeatName)},
		&corev1.Secret{}:        {Label: kube.HasLabel(api.ConnectionLabel)},
	}
	for _, kind := range append(workflow.AccessKinds(), &apiextensionsv1.CustomResourceDefinition{}) {
		limits[kind] = cache.ByObject{Label: kube.HasLabel(api.PromiseNameLabel)}
	}
	return limits
}

// Setup adds every controller to mgr, whose cache must be set up with Caching.
func Setup(ctx context.Context, mgr ctrl.Manager, options Options) error {
	clients, recorder := options.Clients, mgr.GetEventRecorder("troth")
	if err := index.Register(ctx, mgr.GetFieldIndexer()); err != nil {
		return err
	}
	for _, kind := range workflow.AccessKinds() {
		// The first run would otherwise wait for these caches to fill.
		if _, err := mgr.GetCache().GetInformer(ctx, kind, cache.BlockUntilSynced(false)); err != nil {
			return err
		}
	}
	engine := &workflow.Engine{
		Clients: clients, Executor: options.Executor, Hub: options.Hub, Hooks: webhook.NewCaller(clients.Live, clock.RealClock{}),
		Recorder: recorder, Settings: options.Settings,
	}
	var err error
	if engine.Dynamic, err = dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	kinds, err := request.NewKinds(ctx, engine, mgr.GetCache())
	if err != nil {
		return err
	}
	measured, err := metrics.Setup(ctx, mgr, options.MetricsAddress, kinds, options.Hub)
	if err != nil {
		return err
	}
	return cmp.Or(
		promise.Setup(mgr, engine, kinds, options.Conversion),
		conversion.Setup(mgr, clients, engine.Dynamic, options.Conversion),
		health.Setup(mgr, clients),
		release.Setup(mgr, clients, recorder),
		dryrun.Setup(mgr, engine, kinds),
		setupDelivery(ctx, mgr, options, recorder, measured),
	)
}
