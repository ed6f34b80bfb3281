// Package manager assembles the process that runs on the platform: the
// controllers, an executor for pipelines, admission, and the probes.
package manager

import (
	"context"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/manager/leadership"
	"github.com/troth-platform/troth/lib/fence"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/telemetry"
)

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
	// ProfileAddress is a loopback address for Go's profiles. If it is empty, they are not served.
	ProfileAddress string
	// OwnsLog lets the manager set up the logging of the whole process, as its settings say.
	OwnsLog bool
}

// Run runs a manager until ctx ends, or until it loses the leadership.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if err := checkProfileAddress(options.ProfileAddress); err != nil {
		return err
	}
	reader, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	if err != nil {
		return err
	}
	configured, err := settings.Load(ctx, reader)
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

	r := &replica{options: options}
	defer r.closeListeners()
	running, stop := context.WithCancel(ctx)
	defer stop()
	if options.LeaderElection {
		if r.term, err = leadership.New(config, ownUploadAddress(options), configured.LeaderElection.RenewDeadline.Duration); err != nil {
			return err
		}
		config, running = rest.CopyConfig(config), fence.With(running, r.term.Await)
		config.Wrap(fence.Fence(r.term.Await).Guard)
		go func() {
			select {
			case <-r.term.Over():
				stop()
			case <-running.Done():
			}
		}()
	}
	if err := r.assemble(running, config, configured); err != nil {
		return err
	}
	if err := r.Start(running); err != nil || ctx.Err() != nil {
		return err
	}
	return leadership.ErrDeposed
}
