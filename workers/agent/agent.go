// Package agent keeps a worker cluster in line with its Destination's files, and
// tells the platform how each placement is doing.
//
// It pulls the state store, applies each placement on its own, follows the objects
// by watching, and deletes only what an index tells it has gone. It needs the
// platform only to report. What it must not lose is kept in inventories on the
// worker, so it can be killed at any moment.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
)

const (
	pullTimeout = 5 * time.Minute
	// However often the platform announces a revision, pullBurst pulls start at once, and then one every minPullGap.
	pullBurst  = 10
	minPullGap = 50 * time.Millisecond
)

// Options is what an agent needs to run.
type Options struct {
	Config
	// Mode says what to do with the files. The default is ModeApply.
	Mode Mode
	// Worker is the cluster that the agent serves. ModeDirectory has none.
	Worker *rest.Config
	// Platform is the cluster that the agent reports to.
	Platform *rest.Config
	// Directory is for ModeDirectory.
	Directory Directory
}

type agent struct {
	store     connection
	source    source
	ratchet   *ratchet
	keeper    keeper
	reports   *reporter
	heartbeat *heartbeat
	witness   *witness
	// unfollowed is nil on a machine, which goes on judging the files that it has.
	unfollowed *unfollowed
	keys       *keys
	identity   *identity
	platform   *rest.Config
	pulls      chan struct{}
	tasks      sync.WaitGroup
	started    bool
}

// Run serves a Destination until ctx ends, and then returns nil. It fails only on
// invalid options: a store or a cluster that cannot be reached is tried again.
func Run(ctx context.Context, options Options) error {
	options.Config, options.Mode = options.withDefaults(), cmp.Or(options.Mode, ModeApply)
	a, err := newAgent(options)
	if err != nil {
		return err
	}
	platform, err := dynamic.NewForConfig(a.platform)
	if err != nil {
		return fmt.Errorf("cannot use the platform's kubeconfig: %w", err)
	}

	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("destination", options.Destination))
	log.FromContext(ctx).Info("Starting the agent", "mode", options.Mode, "folder", options.root(), "pollInterval", options.PollInterval.Duration.String())
	if a.identity != nil {
		a.tasks.Go(func() { a.identity.run(ctx) })
	}
	a.reports.start(ctx, &a.tasks, platform)
	a.tasks.Go(func() { a.heartbeat.run(ctx) })
	a.followDestination(ctx, platform, options.Destination)
	a.keepPulling(ctx, options.PollInterval.Duration)
	a.tasks.Wait()
	return nil
}

func newAgent(options Options) (*agent, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	if options.Platform == nil || options.Worker == nil && options.Mode != ModeDirectory {
		return nil, errors.New("an agent needs both a worker and a platform to connect to")
	}
	vault, err := newVault(options)
	if err != nil {
		return nil, err
	}
	identity, asAgent, err := newIdentity(options, vault)
	if err != nil {
		return nil, fmt.Errorf("cannot use the platform's kubeconfig: %w", err)
	}
	platform, err := newPlatformClient(asAgent)
	if err != nil {
		return nil, fmt.Errorf("cannot use the platform's kubeconfig: %w", err)
	}
	a := &agent{store: connection{config: options.Config}, pulls: make(chan struct{}, 1)}
	a.source = source{verbatim: options.Mode == ModeDirectory, observing: options.Mode == ModeObserve}
	namespace := names.AgentNamespace(options.Destination)
	a.reports = newReporter(platform, namespace, a.pullSoon)
	a.ratchet = newRatchet(options, vault, a.reports)
	if a.witness, err = newWitness(options, a.reports); err != nil {
		return nil, fmt.Errorf("cannot use the worker's kubeconfig: %w", err)
	}
	if options.Mode != ModeDirectory {
		a.unfollowed = &unfollowed{reports: a.reports, grace: missedHeartbeats * options.HeartbeatInterval.Duration}
	}
	a.heartbeat = newHeartbeat(platform, namespace, options, a.witness)
	a.keys, a.identity, a.platform = &keys{vault: vault, heartbeat: a.heartbeat}, identity, asAgent
	a.keeper, err = newKeeper(options, a.reports)
	return a, err
}

// newPlatformClient has a fixed mapper, which needs no discovery, and so no platform to start.
func newPlatformClient(config *rest.Config) (client.Client, error) {
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(troth.GroupVersion.WithKind("PlacementReport"), meta.RESTScopeNamespace)
	mapper.Add(coordinationv1.SchemeGroupVersion.WithKind("Lease"), meta.RESTScopeNamespace)
	return client.New(forRequests(config), client.Options{Scheme: kube.NewScheme(), Mapper: mapper})
}

func (a *agent) pullSoon() {
	select {
	case a.pulls <- struct{}{}:
	default:
	}
}

// followDestination pulls whenever the platform announces a write, or asks for a key.
func (a *agent) followDestination(ctx context.Context, platform dynamic.Interface, destination string) {
	own := selection{
		resource: api.GroupVersion.WithResource("destinations"),
		fields:   fields.OneTermEqualSelector("metadata.name", destination).String(),
	}
	var last string
	follow(ctx, platform, own, func(object *unstructured.Unstructured, _ bool) {
		generation, _, _ := unstructured.NestedInt64(object.Object, "spec", "encryption", "agentKey", "generation")
		if a.keys.generation.Swap(generation) != generation {
			a.pullSoon()
		}
		if revision, _, _ := unstructured.NestedString(object.Object, "status", "agent", "revision"); revision != last {
			last = revision
			a.pullSoon()
		}
	})
}

func (a *agent) keepPulling(ctx context.Context, interval time.Duration) {
	retry, announced := minRetry, rate.NewLimiter(rate.Every(minPullGap), pullBurst)
	for ctx.Err() == nil {
		started := time.Now()
		settled, err := a.pull(ctx)
		if ctx.Err() != nil {
			return
		}
		a.reports.set(ctx, troth.StoreReportName, storeReport(err))
		a.reports.pulled(started, err == nil)
		if err != nil {
			a.witness.pullFailed(err)
		}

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
			time.Sleep(announced.Reserve().Delay())
		}
	}
}

// pull hands the store's placements to the keeper, and tells whether all of them could be acted on.
// After a failure the keeper goes on with what it had.
func (a *agent) pull(ctx context.Context) (settled bool, err error) {
	if !a.started {
		if err := a.ratchet.start(ctx); err != nil {
			return false, err
		}
		if err := a.keeper.start(ctx, &a.tasks); err != nil {
			return false, err
		}
		a.started = true
	}
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	var owingKey bool
	var refreshing sync.WaitGroup
	refreshing.Go(func() { a.source.keys, owingKey = a.keys.refresh(ctx) })
	snapshot, err := a.store.snapshot(ctx)
	if refreshing.Wait(); err != nil {
		return false, err
	}
	placements, err := a.source.read(ctx, snapshot)
	if placements == nil {
		return false, err
	}
	placements, unsaved := a.ratchet.admit(ctx, placements)
	if unsaved != nil {
		return false, unsaved
	}
	a.witness.pulled(placements)
	a.keeper.observe(placements)
	a.heartbeat.update(func(told *troth.Heartbeat) { told.Revision = snapshot.Revision() })
	if a.unfollowed != nil && a.unfollowed.pulled(ctx, placements, time.Now()) {
		return false, err
	}
	for _, p := range placements {
		if p.unsettled {
			return false, err
		}
	}
	return !owingKey, err
}
