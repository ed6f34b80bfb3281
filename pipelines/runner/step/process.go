package step

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	// stopGrace is how long a command has between SIGTERM and SIGKILL.
	stopGrace = 10 * time.Second
	// sweepLimit is how long killed processes may take to go. One that outlasts it takes the pod with it.
	sweepLimit = 5 * time.Second
	// notStartedCode is what container runtimes report for a command that cannot be started.
	notStartedCode = 128
	signalledCode  = 128
)

var errSurvivor = errors.New("a process of the last run cannot be ended")

// execute runs a command until it exits, or is stopped by ctx or by anything from stop. None of its processes is left but after an error.
func execute(ctx context.Context, argv []string, env map[string]string, out *output, stop <-chan wire.Task) (code int, _ error) {
	var copying sync.WaitGroup
	null, err := os.Open(os.DevNull)
	if err != nil {
		return 0, err
	}
	files := []*os.File{null}
	for stream := range 2 {
		from, to, err := os.Pipe()
		if err != nil {
			return 0, err
		}
		defer from.Close()
		files = append(files, to)
		copying.Go(func() { out.follow(stream, from) })
	}
	pid, err := start(argv, env, files)
	for _, file := range files {
		_ = file.Close()
	}
	if err != nil {
		copying.Wait()
		out.write(out.stderr, []byte(err.Error()))
		return notStartedCode, nil
	}
	exited := make(chan int, 1)
	go func() { exited <- await(pid) }()
	select {
	case code = <-exited:
	case <-ctx.Done():
		code, err = terminate(pid, exited)
	case <-stop:
		code, err = terminate(pid, exited)
	}
	if err == nil {
		err = sweep(pid)
	}
	if err == nil {
		copying.Wait()
	}
	return code, err
}

func start(argv []string, env map[string]string, files []*os.File) (pid int, _ error) {
	if len(argv) == 0 {
		return 0, errors.New("the image has no entrypoint; give the container a command")
	}
	program, err := find(argv[0], env["PATH"])
	if err != nil {
		return 0, err
	}
	// In a session of its own, a script's `kill 0` does not reach us.
	attributes := &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Setsid: true}}
	for name, value := range env {
		attributes.Env = append(attributes.Env, name+"="+value)
	}
	for _, file := range files {
		attributes.Files = append(attributes.Files, file.Fd())
	}
	if pid, err = syscall.ForkExec(program, argv, attributes); err != nil {
		return 0, fmt.Errorf("exec %s: %w", program, err)
	}
	return pid, nil
}

// find looks in the run's PATH, where exec.LookPath would look in ours.
func find(name, path string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for _, dir := range filepath.SplitList(path) {
		program := filepath.Join(dir, name)
		if info, err := os.Stat(program); err == nil && !info.IsDir() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", fmt.Errorf("exec: %q: executable file not found in $PATH", name)
}

// await gives a child's exit code, and meanwhile reaps the orphans that end.
func await(pid int) int {
	for {
		var status syscall.WaitStatus
		switch ended, err := syscall.Wait4(-1, &status, 0, nil); {
		case err != nil && !errors.Is(err, syscall.EINTR):
			return notStartedCode
		case ended == pid && status.Signaled():
			return signalledCode + int(status.Signal())
		case ended == pid:
			return status.ExitStatus()
		}
	}
}

func terminate(pid int, exited <-chan int) (code int, _ error) {
	for _, try := range []struct {
		signal syscall.Signal
		wait   time.Duration
	}{{syscall.SIGTERM, stopGrace}, {syscall.SIGKILL, sweepLimit}} {
		_ = syscall.Kill(-pid, try.signal)
		select {
		case code = <-exited:
			return code, nil
		case <-time.After(try.wait):
		}
	}
	return 0, errSurvivor
}

// sweep kills what a command has left. Orphans become our children, so none is left once we have no child.
func sweep(group int) error {
	for deadline := time.Now().Add(sweepLimit); time.Now().Before(deadline); {
		ended, err := syscall.Wait4(-1, nil, syscall.WNOHANG, nil)
		if errors.Is(err, syscall.ECHILD) {
			return nil
		}
		if ended != 0 {
			continue
		}
		if group != 0 {
			_, group = syscall.Kill(-group, syscall.SIGKILL), 0
		}
		for _, child := range children() {
			_ = syscall.Kill(child, syscall.SIGKILL)
		}
		time.Sleep(time.Millisecond)
	}
	return errSurvivor
}

func children() (pids []int) {
	listed, _ := os.ReadDir("/proc")
	own := strconv.Itoa(os.Getpid())
	for _, one := range listed {
		pid, err := strconv.Atoi(one.Name())
		if err != nil {
			continue
		}
		// The state and the parent follow the name, which may hold anything.
		stat, _ := os.ReadFile(filepath.Join("/proc", one.Name(), "stat"))
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == own {
			pids = append(pids, pid)
		}
	}
	return pids
}
