package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

const (
	// stepTimeout suits a small machine that is busy with other things.
	stepTimeout = 3 * time.Minute
	lockTimeout = 5 * time.Second
	// startAttempts is how often a process may exit while the sandbox is starting.
	startAttempts = 3
	checkInterval = 2 * time.Second
)

// startReport is how the supervisor tells Up of its progress.
type startReport struct {
	Steps   []string `json:"steps"`
	Ready   bool     `json:"ready"`
	Failure string   `json:"failure,omitempty"`
}

func (f folder) reportFile() string { return f.run("start.json") }

type supervisor struct {
	dir   folder
	state *state
	// self is the path of this program.
	self     string
	platform client.Client

	report  startReport
	started atomic.Bool
	// abort ends the supervisor.
	abort context.CancelCauseFunc
	// stages are stopped last first.
	stages []func()
}

// Supervise runs the sandbox in dir, which Up has prepared, until ctx ends. It
// takes over the program's logs, and its process group is killed when the program ends.
func Supervise(ctx context.Context, dir string) error {
	f, err := openFolder(dir)
	if err != nil {
		return err
	}
	s := &supervisor{dir: f}
	if s.state, err = f.readState(); err != nil {
		return err
	}
	if s.self, err = os.Executable(); err != nil {
		return err
	}
	lock, err := s.takeCharge(ctx)
	if err != nil {
		return err
	}
	defer lock.Close()

	handler := slog.NewTextHandler(f.log(supervisorName), nil)
	slog.SetDefault(slog.New(handler))
	log.SetLogger(logr.FromSlogHandler(handler))
	klog.SetLogger(logr.FromSlogHandler(handler))

	ctx, s.abort = context.WithCancelCause(ctx)
	defer s.abort(nil)
	defer s.stopStages()
	go s.endWithFolder(ctx, lock)

	if err := s.start(ctx); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		s.report.Failure = err.Error()
		return errors.Join(err, writeJSON(f.reportFile(), s.report))
	}
	s.started.Store(true)
	s.report.Ready = true
	if err := writeJSON(f.reportFile(), s.report); err != nil {
		return err
	}
	<-ctx.Done()
	slog.Info("Stopping", "cause", context.Cause(ctx))
	return nil
}

func (s *supervisor) takeCharge(ctx context.Context) (*os.File, error) {
	lock, err := os.OpenFile(s.dir.supervisorLock(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	// A command that asks whether the sandbox is running holds the lock for a moment.
	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	if err = awaitLock(ctx, lock); err != nil {
		err = fmt.Errorf("%s has a supervisor already: %w", s.dir, err)
	} else if err = s.dir.writePID(supervisorName, os.Getpid()); err == nil {
		err = startGuard(lock)
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

// endWithFolder stops a sandbox that has been deleted or moved, which Down could no longer find.
func (s *supervisor) endWithFolder(ctx context.Context, lock *os.File) {
	held, err := lock.Stat()
	if err != nil {
		s.abort(err)
		return
	}
	wait.UntilWithContext(ctx, func(context.Context) {
		current, err := os.Stat(lock.Name())
		if errors.Is(err, os.ErrNotExist) || err == nil && !os.SameFile(held, current) {
			s.abort(fmt.Errorf("%s has been removed", s.dir))
		}
	}, checkInterval)
}

func (s *supervisor) step(format string, args ...any) {
	line := fmt.Sprintf(format, args...)
	slog.Info(line)
	s.report.Steps = append(s.report.Steps, line)
	if err := writeJSON(s.dir.reportFile(), s.report); err != nil {
		s.abort(err)
	}
}

// stage runs tasks until the supervisor ends, and all later stages have stopped.
func (s *supervisor) stage(ctx context.Context, tasks ...func(context.Context)) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	for _, task := range tasks {
		running.Go(func() { task(ctx) })
	}
	s.stages = append(s.stages, func() {
		cancel()
		running.Wait()
	})
}

func (s *supervisor) stopStages() {
	for _, stop := range slices.Backward(s.stages) {
		stop()
	}
}

func (s *supervisor) keep(p process) func(context.Context) {
	return func(ctx context.Context) {
		exits := 0
		p.keepRunning(ctx, s.dir, func(err error) {
			if exits++; exits >= startAttempts && !s.started.Load() {
				s.abort(s.dir.withLog(p.name, fmt.Errorf("%s failed: %w", p.name, err)))
			}
		})
	}
}

// await blames the process called name if check does not pass in time.
func (s *supervisor) await(ctx context.Context, name string, check func(context.Context) error) error {
	if err := eventually(ctx, stepTimeout, check); err != nil {
		return s.dir.withLog(name, fmt.Errorf("gave up waiting for %s: %w", name, err))
	}
	return nil
}

// eventually returns the last error of a check that never passes.
func eventually(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 2*pollInterval, timeout, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		// A check that the deadline cut short knows less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		return err == nil, nil
	})
	if err == nil {
		return nil
	}
	if last == nil {
		return err
	}
	return last
}
