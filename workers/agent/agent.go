// Package agent keeps a worker cluster in line with its Destination's files, and
// tells the platform how each placement is doing.
//
// It pulls the state store, applies each placement on its own, follows the objects
// by watching, and deletes only what an index tells it has gone. It needs the
// platform only to report. What it must not lose is kept in inventories on the
// worker, so it can be killed at any moment.
package agent

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

const (
	pullTimeout = 5 * time.Minute
	// minPullGap bounds the rate of pulls, however often the platform announces a revision.
	minPullGap = 50 * time.Millisecond
)

// Options is what an agent needs to run.
type Options struct {
	Config
	// Worker is the cluster that the agent applies to.
	Worker *rest.Config
	// Platform is the cluster that the agent reports to.
	Platform *rest.Config
}

type agent struct {
	store   connection
	source  source
	applier *applier
	reports *reporter
	pulls   chan struct{}
	tasks   sync.WaitGroup
	started bool
}

// Run serves a Destination until ctx ends, and then returns nil. It fails only on
// invalid options: a store or a cluster that cannot be reached is tried again.
func Run(ctx context.Context, options Options) error {
	config := options.withDefaults()
	if err := config.validate(); err != nil {
		return err
	}
	if options.Worker == nil || options.Platform == nil {
		return errors.New("an agent needs both a worker and a platform to connect to")
	}
	a := &agent{store: connection{config: config}, pulls: make(chan struct{}, 1)}
	platform, err := dynamic.NewForConfig(options.Platform)
	if err == nil {
		a.reports, err = newReporter(options.Platform, names.AgentNamespace(config.Destination), a.pullSoon)
	}
	if err != nil {
		return fmt.Errorf("cannot use the platform's kubeconfig: %w", err)
	}
	if a.applier, err = newApplier(config.Destination, options.Worker, a.reports); err != nil {
		return fmt.Errorf("cannot use the worker's kubeconfig: %w", err)
	}

	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("destination", config.Destination))
	log.FromContext(ctx).Info("Starting the agent", "folder", config.root(), "pollInterval", config.PollInterval.Duration.String())
	a.reports.start(ctx, &a.tasks, platform)
	a.followRevision(ctx, platform, config.Destination)
	a.keepPulling(ctx, config.PollInterval.Duration)
	a.tasks.Wait()
	return nil
}

func (a *agent) pullSoon() {
	select {
	case a.pulls <- struct{}{}:
	default:
	}
}

// followRevision pulls whenever the platform announces a write.
func (a *agent) followRevision(ctx context.Context, platform dynamic.Interface, destination string) {
	own := selection{
		resource: api.GroupVersion.WithResource("destinations"),
		fields:   fields.OneTermEqualSelector("metadata.name", destination).String(),
	}
	var last string
	follow(ctx, platform, own, func(object *unstructured.Unstructured, _ bool) {
		if revision, _, _ := unstructured.NestedString(object.Object, "status", "agent", "revision"); revision != last {
			last = revision
			a.pullSoon()
		}
	})
}

func (a *agent) keepPulling(ctx context.Context, interval time.Duration) {
	retry := minRetry
	for ctx.Err() == nil {
		started := time.Now()
		settled, err := a.pull(ctx)
		if ctx.Err() != nil {
			return
		}
		a.reports.set(ctx, troth.StoreReportName, storeReport(err))
		a.reports.pulled(started, err == nil)

		wait := interval
		if settled {
			retry = minRetry
		} else {
			wait = min(retry, interval)
			retry = min(2*retry, maxWait)
		}
		select {
		case <-ctx.Done():
		case <-time.After(wait):
		case <-a.pulls:
			time.Sleep(minPullGap - time.Since(started))
		}
	}
}

// pull hands the store's placements to the applier, and tells whether all of them could be acted on.
// After a failure the applier goes on with what it had.
func (a *agent) pull(ctx context.Context) (settled bool, err error) {
	if !a.started {
		if err := a.applier.start(ctx, &a.tasks); err != nil {
			return false, fmt.Errorf("cannot read the inventories in namespace %s on the worker: %w", systemNamespace, err)
		}
		a.started = true
	}
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	snapshot, err := a.store.snapshot(ctx)
	if err != nil {
		return false, err
	}
	placements, err := a.source.read(ctx, snapshot)
	a.applier.observe(placements)
	for _, p := range placements {
		if p.unsettled {
			return false, err
		}
	}
	return true, err
}
