package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"syscall"
	"time"
)

// stopTimeout leaves each stage its stopGrace.
const stopTimeout = 20 * time.Second

// Down stops the sandbox in dir and keeps its state. It succeeds if none is running there.
func Down(ctx context.Context, dir string, out io.Writer) error {
	f, err := openFolder(dir)
	if err != nil {
		return err
	}
	running, err := f.running()
	if err != nil {
		return err
	}
	// A running sandbox can be stopped whatever has become of its state file.
	if _, err := f.readState(); err != nil && !running {
		if !errors.Is(err, errNoSandbox) {
			return err
		}
		fmt.Fprintf(out, "There is no sandbox in %s.\n", f)
		return nil
	}
	turn, err := f.takeTurn(ctx, out)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := f.stop(ctx); err != nil {
		return err
	}
	fmt.Fprintf(out, "The sandbox is down. Its state is kept in %s.\n", f)
	return nil
}

// stop asks the supervisor to end, and failing that kills it, which makes its guard kill the rest.
func (f folder) stop(ctx context.Context) error {
	var err error
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		// A second SIGTERM would end the supervisor at once.
		sent := false
		err = eventually(ctx, stopTimeout, func(context.Context) error {
			running, err := f.running()
			if err != nil || !running {
				return err
			}
			if pid := f.pid(supervisorName); pid != 0 && !sent {
				if err := syscall.Kill(pid, signal); err != nil && !errors.Is(err, syscall.ESRCH) {
					return err
				}
				sent = true
			}
			return fmt.Errorf("a process still holds %s", f.supervisorLock())
		})
		if err == nil {
			return f.forgetProcesses()
		}
		if ctx.Err() != nil {
			break
		}
	}
	return fmt.Errorf("cannot stop the sandbox: %w", err)
}
