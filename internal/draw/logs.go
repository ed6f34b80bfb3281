package draw

import (
	"fmt"
	"io"

	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/internal/terminal"
)

// Logs is a runlog.Sink that keeps the containers' lines apart from what it says about them.
type Logs struct {
	// Lines gets the logs alone.
	Lines io.Writer
	Notes terminal.Screen

	origin runlog.Origin
	filter *terminal.Filter
	// open is true within a line.
	open bool
}

// Writer names each new origin.
func (l *Logs) Writer(origin runlog.Origin) io.Writer {
	if origin != l.origin || l.filter == nil {
		l.Close()
		l.origin, l.filter = origin, terminal.NewFilter(l.Lines)
		if origin.Container != "" {
			fmt.Fprintln(l.Notes, l.Notes.Paint(terminal.Bold, terminal.Line(fmt.Sprintf("==> pipeline %s, container %s", origin.Pipeline, origin.Container))))
		}
	}
	return l
}

func (l *Logs) Write(data []byte) (int, error) {
	if len(data) > 0 {
		l.open = data[len(data)-1] != '\n'
	}
	return l.filter.Write(data)
}

// Note says something beside the logs.
func (l *Logs) Note(message string) {
	l.Close()
	hang(l.Notes, "", 0, message, terminal.Faint)
}

// Close ends the last line.
func (l *Logs) Close() {
	if l.open {
		_, _ = l.Write([]byte("\n")) // An earlier write has reported any error.
	}
}
