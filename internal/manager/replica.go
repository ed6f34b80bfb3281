package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/client-go/rest"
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
	"github.com/troth-platform/troth/internal/manager/leadership"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/container/local"
)

// controllersStopWithin leaves time to hand the Lease over, within the 30 s that a pod has to end.
const controllersStopWithin = 15 * time.Second

// replica is a manager and its parts.
type replica struct {
	ctrl.Manager
	options Options
	setup   controllers.Options
	trust   trustKeeper
	// term is nil without leader election.
	term      *leadership.Term
	listeners []net.Listener
}

func (r *replica) assemble(ctx context.Context, config *rest.Config, configured settings.Settings) (err error) {
	if r.Manager, err = ctrl.NewManager(config, r.managerOptions(ctx, configured.LeaderElection)); err != nil {
		return err
	}
	live, err := client.New(config, client.Options{Scheme: r.GetScheme()})
	if err != nil {
		return err
	}
	r.setup = controllers.Options{
		Clients: kube.Clients{Client: r.GetClient(), Live: live, Marks: &kube.Marks{}}, Settings: configured, Hub: &workflow.Hub{}, StorePollInterval: r.options.StorePollInterval,
		Conversion: &conversion.Endpoint{}, MetricsAddress: r.options.MetricsAddress,
	}
	r.trust.Live, r.trust.conversion = live, r.setup.Conversion
	if r.setup.Executor, err = r.addExecutor(ctx); err != nil {
		return err
	}
	if err := controllers.Setup(ctx, r, r.setup); err != nil {
		return fmt.Errorf("setting up the controllers, which need the CRDs that troth install creates: %w", err)
	}
	if err := r.addAdmission(ctx); err != nil {
		return fmt.Errorf("setting up admission: %w", err)
	}
	if len(r.listeners) > 0 {
		if err := r.trust.start(ctx, r); err != nil {
			return err
		}
	}
	return cmp.Or(r.AddHealthzCheck("ping", healthz.Ping), r.AddReadyzCheck("cache", r.cacheFilled))
}

func (r *replica) managerOptions(ctx context.Context, election settings.LeaderElection) ctrl.Options {
	caching := controllers.Caching()
	if r.options.Executor == JobExecutor {
		maps.Copy(caching, job.Caching())
	}
	maps.Copy(caching, admissionCaching())
	options := ctrl.Options{
		BaseContext:                   func() context.Context { return context.WithoutCancel(ctx) },
		Scheme:                        kube.NewScheme(),
		Cache:                         cache.Options{ByObject: caching, DefaultTransform: cache.TransformStripManagedFields(), ReaderFailOnMissingInformer: true},
		Metrics:                       metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress:        r.options.HealthAddress,
		PprofBindAddress:              r.options.ProfileAddress,
		GracefulShutdownTimeout:       new(controllersStopWithin),
		LeaderElectionID:              api.ManagerLease,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 &election.LeaseDuration.Duration,
		RenewDeadline:                 &election.RenewDeadline.Duration,
		RetryPeriod:                   &election.RetryPeriod.Duration,
	}
	if r.term != nil {
		options.LeaderElection, options.LeaderElectionResourceLockInterface = true, r.term
	}
	return options
}

func (r *replica) addExecutor(ctx context.Context) (pipelines.Executor, error) {
	switch r.options.Executor {
	case JobExecutor:
		return r.addJobExecutor(ctx)
	case LocalExecutor:
		if r.options.LocalDir == "" {
			return nil, errors.New("the local executor needs --local-dir")
		}
		executor, err := local.New(local.Options{Dir: r.options.LocalDir, Sink: r.setup.Hub, Cluster: r.GetConfig(), Progress: os.Stderr})
		if err != nil {
			return nil, err
		}
		return executor, r.Add(manager.RunnableFunc(executor.Run))
	}
	return nil, fmt.Errorf("--executor must be %s or %s, not %q", JobExecutor, LocalExecutor, r.options.Executor)
}

// listen opens a port for a server that uses the manager's CA.
func (r *replica) listen(address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err == nil {
		r.listeners = append(r.listeners, listener)
	}
	return listener, err
}

// closeListeners is for servers that never started. The others have closed their own.
func (r *replica) closeListeners() {
	for _, listener := range r.listeners {
		_ = listener.Close()
	}
}

func (r *replica) cacheFilled(request *http.Request) error {
	ctx, cancel := context.WithTimeout(request.Context(), 500*time.Millisecond)
	defer cancel()
	if !r.GetCache().WaitForCacheSync(ctx) {
		return errors.New("the cache is still filling")
	}
	return nil
}
