package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"syscall"
	"time"
)

const (
	stopGrace    = 5 * time.Second
	firstRestart = 100 * time.Millisecond
	lastRestart  = 2 * time.Second
	// A process that ran for steadyAfter was not failing to start.
	steadyAfter = 10 * time.Second
)

// process is a child of the supervisor.
type process struct {
	name string
	path string
	args []string
	env  []string
	// stateless processes are killed, not asked to stop.
	stateless bool
	// prepare, if set, comes before each start. The process is restarted when the context that it returns ends.
	prepare func(context.Context) (context.Context, error)
}

// keepRunning restarts the process until ctx ends, and tells exited of each exit that was not asked for.
func (p process) keepRunning(ctx context.Context, dir folder, exited func(error)) {
	output := dir.log(p.name)
	delay := firstRestart
	for {
		started := time.Now()
		err := p.runOnce(ctx, dir, output)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			slog.Warn("Restarting", "process", p.name, "cause", err)
			exited(err)
		}
		if err == nil || time.Since(started) > steadyAfter {
			delay = firstRestart
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(delay):
			delay = min(2*delay, lastRestart)
		}
	}
}

// runOnce returns nil if the process was told to stop.
func (p process) runOnce(ctx context.Context, dir folder, output io.Writer) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if p.prepare != nil {
		if ctx, err = p.prepare(ctx); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, p.path, p.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.env, output, output, stopGrace
	if !p.stateless {
		cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := dir.writePID(p.name, cmd.Process.Pid); err != nil {
		slog.Error("Cannot write the pid file", "process", p.name, "error", err)
	}
	err = cmd.Wait()
	_ = os.Remove(dir.pidFile(p.name))
	if err == nil {
		err = errors.New("exit status 0")
	}
	if ctx.Err() == nil {
		return err
	}
	return nil
}

// startGuard makes sure that nothing outlives the supervisor, even if that is
// killed: the guard reads a pipe that closes when the supervisor ends, and then
// kills their process group. It shares the lock, so that the sandbox counts as
// running, and the supervisor's pid cannot be reused, until that is done.
func startGuard(lock *os.File) error {
	if syscall.Getpgrp() != os.Getpid() {
		return errors.New("the supervisor must lead its own process group; start it with troth sandbox up")
	}
	guard := exec.Command("/bin/sh", "-c", `trap "" HUP INT TERM; read -r _; kill -s KILL 0`, "troth-sandbox-guard")
	guard.ExtraFiles = []*os.File{lock}
	// The pipe stays open for as long as the goroutine below refers to guard.
	if _, err := guard.StdinPipe(); err != nil {
		return err
	}
	if err := guard.Start(); err != nil {
		return fmt.Errorf("cannot start the guard: %w", err)
	}
	go func() { slog.Error("The guard has gone", "cause", guard.Wait()) }()
	return nil
}
