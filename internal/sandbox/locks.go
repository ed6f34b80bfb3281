package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const pollInterval = 50 * time.Millisecond

func (f folder) supervisorLock() string { return f.run("supervisor.lock") }

// tryLock works on an open file, not a path, because the supervisor hands its lock to its guard.
func tryLock(file *os.File, how int) (bool, error) {
	err := syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("cannot lock %s: %w", file.Name(), err)
	}
	return true, nil
}

func awaitLock(ctx context.Context, file *os.File) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		return tryLock(file, syscall.LOCK_EX)
	})
}

// takeTurn lets one Up or Down at a time work on the folder. Closing the result ends the turn.
func (f folder) takeTurn(ctx context.Context, progress io.Writer) (io.Closer, error) {
	dir, err := os.Open(string(f))
	if err != nil {
		return nil, err
	}
	locked, err := tryLock(dir, syscall.LOCK_EX)
	if err == nil && !locked {
		fmt.Fprintln(progress, "Waiting for another sandbox command in", f)
		err = awaitLock(ctx, dir)
	}
	if err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

// running is true while the supervisor's lock is held. Only then do the pid files mean anything.
func (f folder) running() (bool, error) {
	file, err := os.Open(f.supervisorLock())
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer file.Close()
	free, err := tryLock(file, syscall.LOCK_SH)
	return err == nil && !free, err
}

func (f folder) writePID(name string, pid int) error {
	return writeFile(f.pidFile(name), fmt.Appendln(nil, pid))
}

// pid is 0 for a process that is not running.
func (f folder) pid(name string) int {
	data, _ := os.ReadFile(f.pidFile(name))
	// To kill, numbers below 2 mean whole groups of processes.
	if pid, err := strconv.Atoi(strings.TrimSpace(string(data))); err == nil && pid > 1 {
		return pid
	}
	return 0
}

// forgetProcesses removes what a supervisor that has gone left under run, except its lock.
func (f folder) forgetProcesses() error {
	entries, err := os.ReadDir(f.run(""))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		if entry.Name() != filepath.Base(f.supervisorLock()) {
			err = errors.Join(err, os.RemoveAll(f.run(entry.Name())))
		}
	}
	return err
}
