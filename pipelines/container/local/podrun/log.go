package podrun

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	// maxLogBytes is the size at which NAME.log replaces NAME.log.1, so the end of a log is always kept.
	maxLogBytes = 2 << 20
	tailBytes   = 4 << 10
)

// LogFile is where a container of the pod in dir has its log.
func LogFile(dir, container string) string { return filepath.Join(dir, logsDir, container+".log") }

// logFile appends to a container's log, and remembers the end of what it wrote.
type logFile struct {
	path string
	file *os.File
	size int64
	tail []byte
}

func openLog(path string) (*logFile, error) {
	log := &logFile{path: path}
	if info, err := os.Stat(path); err == nil {
		log.size = info.Size()
	}
	return log, log.open()
}

func (l *logFile) open() (err error) {
	l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return err
}

// Write never fails, because a lost log is no reason to break the container's pipe.
func (l *logFile) Write(data []byte) (int, error) {
	l.tail = append(l.tail, data...)
	l.tail = l.tail[max(0, len(l.tail)-tailBytes):]
	if l.size += int64(len(data)); l.size > maxLogBytes {
		l.close()
		_ = os.Rename(l.path, l.path+".1")
		_ = l.open()
		l.size = int64(len(data))
	}
	_, _ = l.file.Write(data)
	return len(data), nil
}

func (l *logFile) close() { _ = l.file.Close() }

// Log is a file with a container's output.
type Log struct {
	Container, Path string
}

// Logs lists those of the pod in dir, in the order in which they were last written.
func Logs(dir string) (logs []Log) {
	// A pod that has not started has no such folder.
	files, _ := os.ReadDir(filepath.Join(dir, logsDir))
	written := map[string]time.Time{}
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			container, _, _ := strings.Cut(file.Name(), ".")
			path := filepath.Join(dir, logsDir, file.Name())
			logs, written[path] = append(logs, Log{container, path}), info.ModTime()
		}
	}
	// Of a container's two files, the older has the longer name.
	slices.SortStableFunc(logs, func(a, b Log) int {
		return cmp.Or(written[a.Path].Compare(written[b.Path]), len(b.Path)-len(a.Path))
	})
	return logs
}
