package console

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
)

// logTailBytes is how much of the end of each container's log a page shows.
const logTailBytes = 128 << 10

// logs collects the latest run of each pipeline.
type logs struct {
	Containers []*containerLog
	Notes      []string
}

type containerLog struct {
	runlog.Origin
	// Cut is true if its start has been dropped.
	Cut  bool
	tail []byte
}

func readLogs(ctx context.Context, c *caller.Client, subject *request.Subject) *logs {
	read := &logs{}
	if err := runlog.Read(ctx, c, subject, runlog.Options{}, read); err != nil {
		// What follows a semicolon is the way out on a command line.
		why, _, _ := strings.Cut(err.Error(), "; see troth")
		read.Note(sentence(why))
	}
	return read
}

// Writer is a runlog.Sink's.
func (l *logs) Writer(origin runlog.Origin) io.Writer {
	if at := slices.IndexFunc(l.Containers, func(log *containerLog) bool { return log.Origin == origin }); at >= 0 {
		return l.Containers[at]
	}
	l.Containers = append(l.Containers, &containerLog{Origin: origin})
	return l.Containers[len(l.Containers)-1]
}

// Note is a runlog.Sink's.
func (l *logs) Note(message string) { l.Notes = append(l.Notes, message) }

func (c *containerLog) Write(data []byte) (int, error) {
	if c.tail = append(c.tail, data...); len(c.tail) > logTailBytes {
		c.Cut, c.tail = true, c.tail[len(c.tail)-logTailBytes:]
	}
	return len(data), nil
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// Text is without a terminal's colours.
func (c *containerLog) Text() string {
	return strings.ToValidUTF8(colours.ReplaceAllString(string(c.tail), ""), "\uFFFD")
}
