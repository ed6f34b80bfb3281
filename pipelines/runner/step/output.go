package step

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"
)

const (
	tailBytes = 4 << 10
	// maxLineBytes is the length at which a line is broken.
	maxLineBytes = 64 << 10
)

// output is a container's log, in which each line names its run.
type output struct {
	stdout, stderr io.Writer
	// readers are kept from run to run, one for each stream.
	readers [2]*bufio.Reader

	lock   sync.Mutex
	prefix string
	tail   []byte
	logged int64
}

func (o *output) begin(prefix string) { o.prefix, o.tail = prefix, o.tail[:0] }

// end logs the exit code, so that a silent run is in the log too. It gives the end of what the run logged, and the size of the whole log.
func (o *output) end(code int) (tail string, logged int64) {
	tail = string(o.tail[max(0, len(o.tail)-tailBytes):])
	o.write(o.stderr, fmt.Appendf(nil, "troth: exited with code %d\n", code))
	return tail, o.logged
}

// follow copies a command's stream, 0 for stdout or 1 for stderr, until it ends.
func (o *output) follow(stream int, from io.Reader) {
	if o.readers[stream] == nil {
		o.readers[stream] = bufio.NewReaderSize(nil, maxLineBytes)
	}
	lines, to := o.readers[stream], [2]io.Writer{o.stdout, o.stderr}[stream]
	for lines.Reset(from); ; {
		line, err := lines.ReadSlice('\n')
		if len(line) > 0 {
			o.write(to, line)
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// write never fails, because a lost log is no reason to break a run.
func (o *output) write(to io.Writer, line []byte) {
	o.lock.Lock()
	defer o.lock.Unlock()
	marked := fmt.Appendf(nil, "%s%s\n", o.prefix, bytes.TrimSuffix(line, []byte("\n")))
	_, _ = to.Write(marked)
	// The runtime stores each line with its time and stream.
	const framing = 48
	o.logged += int64(len(marked)) + framing
	if o.tail = append(o.tail, marked[len(o.prefix):]...); len(o.tail) > 2*tailBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-tailBytes:]...)
	}
}
