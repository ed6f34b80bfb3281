package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
)

const (
	maxLogSize    = 8 << 20
	logLinesShown = 15
	maxLineShown  = 600
)

// boundedLog appends to a file, and moves it to a name ending in .1 when it is full.
type boundedLog struct {
	path  string
	limit int64

	mutex sync.Mutex
	file  *os.File
	size  int64
}

// Write never fails: a full disk must not break the pipe of the process that is logging.
func (l *boundedLog) Write(data []byte) (int, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.file == nil && l.open() != nil {
		return len(data), nil
	}
	if l.size > 0 && l.size+int64(len(data)) > l.limit && l.rotate() != nil {
		return len(data), nil
	}
	written, _ := l.file.Write(data)
	l.size += int64(written)
	return len(data), nil
}

func (l *boundedLog) open() error {
	file, err := openLog(l.path)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	l.file, l.size = file, info.Size()
	return nil
}

func (l *boundedLog) rotate() error {
	_ = l.file.Close()
	l.file = nil
	if err := os.Rename(l.path, l.path+".1"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return l.open()
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func (f folder) log(name string) *boundedLog {
	return &boundedLog{path: f.logFile(name), limit: maxLogSize}
}

// withLog adds the last lines of a process's log to an error.
func (f folder) withLog(name string, err error) error {
	data, _ := os.ReadFile(f.logFile(name))
	if len(data) == 0 {
		return fmt.Errorf("%w\n%s has logged nothing", err, name)
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	var tail strings.Builder
	for _, line := range lines[max(0, len(lines)-logLinesShown):] {
		fmt.Fprintf(&tail, "\n  %.*s", maxLineShown, line)
	}
	return fmt.Errorf("%w\nThe end of %s:%s", err, f.logFile(name), tail.String())
}
