// Package local runs pipelines on this machine, from the pod that a Job would
// have but with no kubelet. A run's outcome is on disk before anyone hears of
// it, so a restart repeats only the runs that it cut short.
package local

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/container/local/podrun"
)

// minConcurrent leaves room on a small machine, because pipelines mostly wait.
const minConcurrent = 16

// Options configure an Executor.
type Options struct {
	// Dir holds the state of runs. One executor uses it at a time.
	Dir string
	// Images is the default store if nil.
	Images *images.Store
	Sink   pipelines.Sink
	// Cluster is the platform. Without it, containers get no service account, Secrets or ConfigMaps.
	Cluster *rest.Config
	// Progress, if set, hears of slow work: installing a runtime, or pulling an image.
	Progress io.Writer
	// MaxConcurrent bounds the runs that have a container under way. The default is twice the CPUs, and at least 16.
	MaxConcurrent int
}

// Executor is a pipelines.Executor.
type Executor struct {
	dir   string
	sink  pipelines.Sink
	node  podrun.Node
	slots chan struct{}

	// life ends when Run returns. Runs belong to it, and not to the call that started them.
	life    context.Context
	end     context.CancelFunc
	workers sync.WaitGroup

	mutex sync.Mutex
	// runs holds each owner's runs, oldest first.
	runs map[pipelines.Owner][]*run
}

var _ pipelines.Executor = (*Executor)(nil)

// run is what the executor knows of one run. The executor's mutex guards the fields after dir.
type run struct {
	record
	dir string

	state pipelines.State
	// cancel and done belong to the last goroutine that worked on the run, if any has.
	cancel context.CancelFunc
	done   chan struct{}
}

// New returns an executor that knows the runs already in options.Dir. It looks for a runtime when it first needs one.
func New(options Options) (*Executor, error) {
	if options.Dir == "" || options.Sink == nil {
		return nil, errors.New("the local executor needs a Dir and a Sink")
	}
	dir, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, err
	}
	progress := &sharedWriter{to: cmp.Or(options.Progress, io.Discard)}
	node := podrun.Node{Engine: newLazyEngine(progress), Images: options.Images, Progress: progress}
	if node.Images == nil {
		if node.Images, err = images.Default(); err != nil {
			return nil, err
		}
	}
	if options.Cluster != nil {
		if node.Cluster, err = podrun.NewCluster(options.Cluster); err != nil {
			return nil, err
		}
	}
	runs, err := recoverRuns(dir)
	if err != nil {
		return nil, err
	}
	slots := make(chan struct{}, cmp.Or(options.MaxConcurrent, max(minConcurrent, 2*runtime.NumCPU())))
	executor := &Executor{dir: dir, sink: options.Sink, node: node, slots: slots, runs: runs}
	executor.life, executor.end = context.WithCancel(context.Background())
	return executor, nil
}

// Run blocks until ctx ends, and then until it has ended every container.
func (e *Executor) Run(ctx context.Context) error {
	<-ctx.Done()
	e.mutex.Lock()
	e.end()
	e.mutex.Unlock()
	e.workers.Wait()
	return nil
}

// Start implements pipelines.Executor.
func (e *Executor) Start(_ context.Context, request *pipelines.Run) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.life.Err() != nil {
		return errStopped
	}
	r := e.find(request.Ref)
	if r == nil {
		siblings := e.runs[request.Owner]
		var err error
		if r, err = createRun(e.dir, request, siblings); err != nil {
			return err
		}
		e.runs[request.Owner] = append(siblings, r)
	}
	if r.state.Phase != pipelines.Absent {
		return nil
	}
	pod, err := e.node.NewPod(request, r.dir)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(e.life)
	r.state, r.cancel = pipelines.State{Phase: pipelines.Active}, cancel
	backoffLimit := int(container.BackoffLimit(request))
	e.next(r, func() {
		defer cancel()
		e.sink.Wake(r.Ref.Owner)
		e.work(ctx, r, pod, backoffLimit)
	})
	return nil
}

var errStopped = errors.New("the local executor has stopped")

// State implements pipelines.Executor.
func (e *Executor) State(_ context.Context, ref pipelines.Ref) (pipelines.State, error) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if r := e.find(ref); r != nil {
		return r.state, nil
	}
	return pipelines.State{}, nil
}

// Stop implements pipelines.Executor. An active run is Absent at once, and its container ends moments later.
func (e *Executor) Stop(_ context.Context, ref pipelines.Ref) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if r := e.find(ref); r != nil && r.state.Phase == pipelines.Active && e.life.Err() == nil {
		r.cancel()
		r.state = pipelines.State{}
		e.next(r, func() { e.sink.Wake(ref.Owner) })
	}
	return nil
}

// Prune implements pipelines.Executor. With nothing to remove, it does not touch the disk.
func (e *Executor) Prune(_ context.Context, owner pipelines.Owner, keep int) error {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if e.life.Err() != nil {
		return errStopped
	}
	newer := map[string]int{}
	for i, r := range slices.Backward(e.runs[owner]) {
		if newer[r.Pipeline]++; newer[r.Pipeline] <= keep {
			continue
		}
		if err := r.forget(); err != nil {
			return err
		}
		e.runs[owner] = slices.Delete(e.runs[owner], i, i+1)
		if r.cancel != nil {
			r.cancel()
		}
		changed := r.state.Phase != pipelines.Absent
		e.next(r, func() {
			r.logError(podrun.RemoveAll(r.dir), "Cannot remove a run's folder")
			if changed {
				e.sink.Wake(owner)
			}
		})
	}
	if len(e.runs[owner]) == 0 {
		delete(e.runs, owner)
	}
	return nil
}

// find needs the mutex.
func (e *Executor) find(ref pipelines.Ref) *run {
	for _, r := range e.runs[ref.Owner] {
		if r.Ref.ID == ref.ID {
			return r
		}
	}
	return nil
}

// next does task in the background, after whatever was last begun for the run.
// Nothing waits for it under the mutex, so the Sink may call the executor. It needs the mutex.
func (e *Executor) next(r *run, task func()) {
	previous, done := r.done, make(chan struct{})
	r.done = done
	e.workers.Go(func() {
		defer close(done)
		if previous != nil {
			<-previous
		}
		task()
	})
}
