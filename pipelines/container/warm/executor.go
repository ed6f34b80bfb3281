// Package warm runs pipelines in pods that stay up, and leaves the others to Jobs.
//
// A pool serves one pipeline of one revision in one namespace. Its pods keep a connection to the leading manager, so a run
// costs no pod and no write. The queue is in memory: the owners' statuses say what has to run, and each pod says what it
// holds, so a new leader puts it together again.
package warm

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/job"
)

// endMemory is how long a run that has ended is not started again. An owner's cached status may still show it under way.
const endMemory = 5 * time.Minute

// Options configure an Executor.
type Options struct {
	Cluster Cluster
	// Jobs takes the runs that are not warm.
	Jobs pipelines.Executor
	Sink pipelines.Sink
	// Endpoint gives the manager's, whose CA may change.
	Endpoint func() job.Endpoint
}

// Executor implements pipelines.Executor and pipelines.Pools.
type Executor struct {
	Options
	registry *registry
	timing   timing
	// untended are the pools that something has happened to.
	untended workqueue.TypedDelayingInterface[poolKey]
	// ended has the State of each run that ended lately.
	ended *cache.Expiring
	// stopped has what is unwanted. It is apart from ended, since those may be Jobs, whose State is not ours to give.
	stopped *cache.Expiring
	// leads is closed once leading is set.
	leads chan struct{}
	// informed, if set, waits until the executor has been told of the pods that exist.
	informed func(context.Context)

	// lock guards what follows, and every pool, member and run. Nothing waits while it is held.
	lock sync.Mutex
	// leading is nil until this replica leads, and ends with its term.
	leading      context.Context
	leadingSince time.Time
	pools        map[poolKey]*pool
	// runs has each owner's one that is under way.
	runs map[pipelines.Owner]*run
}

// New gives an Executor that lasts until ctx ends. Tell it of its pods through PodChanged and PodGone.
func New(ctx context.Context, options Options) *Executor {
	e := &Executor{
		Options: options, registry: newRegistry(ctx, options.Cluster, options.Sink.Wake), timing: usualTiming,
		untended: workqueue.NewTypedDelayingQueue[poolKey](), ended: cache.NewExpiring(), stopped: cache.NewExpiring(),
		leads: make(chan struct{}), pools: map[poolKey]*pool{}, runs: map[pipelines.Owner]*run{},
	}
	context.AfterFunc(ctx, e.untended.ShutDown)
	return e
}

// Start hands a run to a free pod, or queues it. While its images' commands are being read it stays Absent, and its owner is woken afterwards.
func (e *Executor) Start(ctx context.Context, given *pipelines.Run) error {
	if !given.IsWarm() || obstacle(given) != "" {
		return e.Jobs.Start(ctx, given)
	}
	if _, known := e.state(given.Ref); known {
		return nil
	}
	found, answered := e.registry.commands(given)
	if !answered {
		return nil
	}
	versions, err := e.versions(ctx, given)
	if err != nil {
		return fmt.Errorf("looking for changes to what its pods read: %w", err)
	}
	if late := lateSources(&given.Pipeline.Spec, false); needsRegistry(given) || len(late) > 0 {
		// A warm pod's containers start together, so none could write what another needs in order to start.
		missing := slices.ContainsFunc(late, func(source Source) bool { return versions[source] == "" })
		// It may have been queued as a Job before the registry came back, or the source was made.
		if state, err := e.Jobs.State(ctx, given.Ref); err != nil {
			return err
		} else if found.why != "" || missing || state.Phase != pipelines.Absent {
			return e.Jobs.Start(ctx, given)
		}
	}
	input, err := container.Input(given)
	if err != nil {
		return err
	}
	e.submit(given, newRun(given, input, found), contents{imagesOf(given, found), versions.id()})
	return nil
}

func (e *Executor) submit(given *pipelines.Run, r *run, contents contents) {
	key := keyOf(given)
	e.lock.Lock()
	defer e.lock.Unlock()
	if earlier := e.runs[r.ref.Owner]; earlier != nil && earlier.ref == r.ref {
		return
	} else if earlier != nil {
		e.stop(earlier)
	}
	p := e.poolAt(key, charterOf(given))
	p.serve(given, contents)
	r.pool, r.order.Timeout, e.runs[r.ref.Owner] = p, p.bounds.Timeout, r
	if !p.resume(r) {
		p.queue.push(r)
	}
	e.settle(p)
}

// State reports on a run, wherever it is.
func (e *Executor) State(ctx context.Context, ref pipelines.Ref) (pipelines.State, error) {
	if state, known := e.state(ref); known {
		return state, nil
	}
	return e.Jobs.State(ctx, ref)
}

func (e *Executor) state(ref pipelines.Ref) (_ pipelines.State, known bool) {
	e.lock.Lock()
	defer e.lock.Unlock()
	if r := e.runs[ref.Owner]; r != nil && r.ref == ref {
		return pipelines.State{Phase: pipelines.Active, Cause: r.trouble()}, true
	}
	if state, found := e.ended.Get(nameOf(ref)); found {
		return state.(pipelines.State), true
	}
	return pipelines.State{}, false
}

// Stop ends a run's processes, and leaves its pod up.
func (e *Executor) Stop(ctx context.Context, ref pipelines.Ref) error {
	e.lock.Lock()
	r := e.runs[ref.Owner]
	ours := r != nil && r.ref == ref
	if ours {
		e.stop(r)
	} else {
		e.dropClaims(ref)
	}
	e.lock.Unlock()
	if ours {
		return nil
	}
	return e.Jobs.Stop(ctx, ref)
}

// Prune leaves the logs of warm runs, which go with their pods. With 0 it closes a Promise's pools.
func (e *Executor) Prune(ctx context.Context, owner pipelines.Owner, keep int) error {
	if keep == 0 {
		e.lock.Lock()
		if r := e.runs[owner]; r != nil {
			e.stop(r)
		}
		e.dropClaims(pipelines.Ref{Owner: owner})
		e.lock.Unlock()
		if owner.IsPromise() {
			e.Retain(owner.Promise, pipelines.Revision{}, nil)
		}
	}
	return e.Jobs.Prune(ctx, owner, keep)
}

// Retain implements pipelines.Pools. A pool that is closed still serves the runs that it has or gets.
func (e *Executor) Retain(promise string, current pipelines.Revision, versions []string) {
	e.registry.retain(promise, current)
	e.lock.Lock()
	defer e.lock.Unlock()
	for _, p := range e.pools {
		if closed := !retained(p.Revision, current, versions); p.Promise == promise && p.closed != closed {
			p.closed = closed
			e.settle(p)
		}
	}
}

// Obstacle implements pipelines.Pools.
func (e *Executor) Obstacle(like *pipelines.Run) (why string, known bool) {
	if why := obstacle(like); why != "" || !needsRegistry(like) {
		return why, true
	}
	return e.registry.obstacle(like)
}
