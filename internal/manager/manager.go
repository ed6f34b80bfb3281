// Package manager assembles the process that runs on the platform: the
// controllers, an executor for pipelines, admission, and the probes.
package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/telemetry"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/container/local"
)

// The local executor does a kubelet's work: it reads what containers refer to, and asks for their tokens.
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get
// +kubebuilder:rbac:groups="",resources=serviceaccounts/token,verbs=create

// The ways to run pipelines.
const (
	JobExecutor   = "job"
	LocalExecutor = "local"
)

// Options configure a manager.
type Options struct {
	// Executor is JobExecutor or LocalExecutor.
	Executor string
	// LocalDir holds the local executor's runs.
	LocalDir string
	// RunnerImage holds troth-runner. By default it is the image of the manager's own pod.
	RunnerImage string
	// UploadAddress is where Jobs' results are received.
	UploadAddress string
	// AdmissionAddress is where admission and conversion are served. If it is empty, neither is.
	AdmissionAddress string
	// AdmissionByURL is for a manager outside the cluster. It registers the webhooks, at AdmissionAddress.
	AdmissionByURL bool
	// HealthAddress and MetricsAddress are turned off by "0".
	HealthAddress, MetricsAddress string
	LeaderElection                bool
	StorePollInterval             time.Duration
	// OwnsLog lets the manager set up the logging of the whole process, as its settings say.
	OwnsLog bool
}

// Run runs a manager until ctx ends, or until it loses the leadership.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	scheme := kube.NewScheme()
	live, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	configured, err := settings.Load(ctx, live)
	if err != nil {
		return err
	}
	if options.OwnsLog {
		logger, err := newLogger(os.Stderr, configured.Logging)
		if err != nil {
			return err
		}
		ctrl.SetLogger(logger)
		klog.SetLogger(logger)
	}
	ctx, stopTelemetry, err := telemetry.Start(ctx, configured.Telemetry)
	if err != nil {
		return err
	}
	defer stopTelemetry()

	caching := controllers.Caching()
	if options.Executor == JobExecutor {
		maps.Copy(caching, job.Caching())
	}
	maps.Copy(caching, admissionCaching())
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		BaseContext:                   func() context.Context { return context.WithoutCancel(ctx) },
		Scheme:                        scheme,
		Cache:                         cache.Options{ByObject: caching, DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true},
		Metrics:                       metrics.Options{BindAddress: options.MetricsAddress},
		HealthProbeBindAddress:        options.HealthAddress,
		LeaderElection:                options.LeaderElection,
		LeaderElectionID:              api.ManagerLease,
		LeaderElectionNamespace:       api.SystemNamespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &configured.LeaderElection.LeaseDuration.Duration,
		RenewDeadline:                 &configured.LeaderElection.RenewDeadline.Duration,
		RetryPeriod:                   &configured.LeaderElection.RetryPeriod.Duration,
	})
	if err != nil {
		return err
	}
	setup := controllers.Options{
		Clients: kube.Clients{Client: mgr.GetClient(), Live: live}, Settings: configured, Hub: &workflow.Hub{}, StorePollInterval: options.StorePollInterval,
		Conversion: &conversion.Endpoint{},
	}
	if setup.Executor, err = addExecutor(ctx, mgr, setup, options); err != nil {
		return err
	}
	if err := controllers.Setup(ctx, mgr, setup); err != nil {
		return fmt.Errorf("setting up the controllers, which need the CRDs that troth install creates: %w", err)
	}
	if err := addAdmission(ctx, mgr, setup, options); err != nil {
		return fmt.Errorf("setting up admission: %w", err)
	}
	if err := cmp.Or(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", cacheFilled(mgr))); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func addExecutor(ctx context.Context, mgr ctrl.Manager, setup controllers.Options, options Options) (pipelines.Executor, error) {
	switch options.Executor {
	case JobExecutor:
		return addJobExecutor(ctx, mgr, setup, options)
	case LocalExecutor:
		if options.LocalDir == "" {
			return nil, errors.New("the local executor needs --local-dir")
		}
		executor, err := local.New(local.Options{Dir: options.LocalDir, Sink: setup.Hub, Cluster: mgr.GetConfig(), Progress: os.Stderr})
		if err != nil {
			return nil, err
		}
		return executor, mgr.Add(manager.RunnableFunc(executor.Run))
	}
	return nil, fmt.Errorf("--executor must be %s or %s, not %q", JobExecutor, LocalExecutor, options.Executor)
}

func cacheFilled(mgr ctrl.Manager) healthz.Checker {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
		defer cancel()
		if !mgr.GetCache().WaitForCacheSync(ctx) {
			return errors.New("the cache is still filling")
		}
		return nil
	}
}
