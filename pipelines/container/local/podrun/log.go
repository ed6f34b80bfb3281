package podrun

import (
	"os"
	"path/filepath"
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
