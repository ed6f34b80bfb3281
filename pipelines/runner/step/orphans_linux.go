package step

import (
	"errors"

	"golang.org/x/sys/unix"
)

// adoptOrphans also holds where the pod shares one process namespace, and so this is not process 1. It keeps
// a run, which has the same user, from tracing this process or opening its files.
func adoptOrphans() error {
	return errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}
