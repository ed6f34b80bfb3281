package sandbox

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/internal/sandbox/standin"
	"github.com/troth-platform/troth/lib/kube"
)

// settleTimeout bounds the wait for objects that the user may have changed.
const settleTimeout = 20 * time.Second

// start brings the parts up in order, and returns when they work together.
func (s *supervisor) start(ctx context.Context) error {
	for _, phase := range []func(context.Context) error{s.startStorage, s.startClusters, s.startTroth, s.awaitDelivery} {
		if err := phase(ctx); err != nil {
			return err
		}
	}
	s.state.Seeded = true
	return s.dir.writeState(s.state)
}

func (s *supervisor) startStorage(ctx context.Context) error {
	s.step("Starting etcd and the Git remote")
	serveGit, err := s.gitRemote(ctx)
	if err != nil {
		return fmt.Errorf("the Git remote failed: %w", err)
	}
	s.stage(ctx, serveGit, s.keep(s.etcd()))
	return s.awaitHealthy(ctx, etcdName)
}

func (s *supervisor) startClusters(ctx context.Context) error {
	s.step("Starting the API servers of the platform and its workers")
	var servers, standIns []func(context.Context)
	for _, cluster := range clusters {
		servers = append(servers, s.keep(s.apiServer(cluster)))
	}
	s.stage(ctx, servers...)

	for _, cluster := range clusters {
		if err := s.awaitHealthy(ctx, cluster); err != nil {
			return err
		}
		config := s.dir.adminConfig(s.state, cluster)
		standIns = append(standIns, func(ctx context.Context) {
			ctx = log.IntoContext(ctx, log.Log.WithValues("cluster", cluster))
			wait.UntilWithContext(ctx, func(ctx context.Context) {
				if err := standin.Run(ctx, config); err != nil {
					slog.Error("Cannot start the stand-in", "cluster", cluster, "error", err)
				}
			}, time.Second)
		})
	}
	s.stage(ctx, standIns...)
	return nil
}

func (s *supervisor) startTroth(ctx context.Context) (err error) {
	s.step("Installing Troth on the platform")
	config := s.dir.adminConfig(s.state, platformName)
	if s.platform, err = client.New(config, client.Options{Scheme: kube.NewScheme()}); err != nil {
		return err
	}
	installing, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := install.Apply(installing, config, install.Options{WithoutDeployment: true}); err != nil {
		return s.dir.withLog(platformName, fmt.Errorf("cannot install Troth: %w", err))
	}
	if err := install.AllowLocal(installing, s.platform); err != nil {
		return s.dir.withLog(platformName, fmt.Errorf("cannot install Troth: %w", err))
	}
	if err := s.await(ctx, platformName, s.followGitRemote); err != nil {
		return err
	}

	s.step("Starting the manager, the agents and the console")
	tasks := []func(context.Context){s.keep(s.manager()), s.keep(s.console())}
	for _, worker := range workers {
		tasks = append(tasks, s.keep(s.agent(worker)))
	}
	s.stage(ctx, tasks...)
	for _, name := range []string{managerName, consoleName} {
		if err := s.awaitHealthy(ctx, name); err != nil {
			return err
		}
	}
	if err := s.await(ctx, managerName, func(ctx context.Context) error { return admission.Probe(ctx, s.platform) }); err != nil {
		return err
	}
	return s.await(ctx, platformName, s.seed)
}

// awaitDelivery follows the canaries from the manager, through Git, to each worker.
// After the first start it only warns: the user can mend an edit only while the sandbox is up.
func (s *supervisor) awaitDelivery(ctx context.Context) error {
	s.step("Waiting for the workers to report")
	type check struct {
		process string
		run     func(context.Context) error
	}
	checks := []check{{managerName, s.storeReady}}
	for _, worker := range workers {
		checks = append(checks,
			check{managerName, func(ctx context.Context) error { return s.destinationReady(ctx, worker) }},
			check{worker.agentName(), func(ctx context.Context) error { return s.agentReady(ctx, worker) }})
	}

	deadline := time.Now().Add(settleTimeout)
	for _, each := range checks {
		if !s.state.Seeded {
			if err := s.await(ctx, each.process, each.run); err != nil {
				return err
			}
			continue
		}
		err := eventually(ctx, max(time.Second, time.Until(deadline)), func(ctx context.Context) error {
			return client.IgnoreNotFound(each.run(ctx))
		})
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			s.step("Warning: %v", err)
		}
	}
	return nil
}

func (s *supervisor) awaitHealthy(ctx context.Context, name string) error {
	return s.await(ctx, name, func(ctx context.Context) error { return s.dir.checkHealth(ctx, s.state, name) })
}
