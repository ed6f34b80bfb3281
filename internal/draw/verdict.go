package draw

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/catalog"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// Unless all is asked for, the cause is cut so that it and the advice fit a screen of 24 lines.
const (
	causeLines  = 10
	logLines    = 6
	labelIndent = len("Cause  ")
)

// Verdict draws how the subject stands, why, and what to do.
func (e Explainer) Verdict(view *trace.View) {
	mark, state := marks[outline.StateOf(view.Readiness)], "is not ready"
	if view.Deleting {
		state = "is being deleted"
	} else if view.Holds() {
		state = "is ready"
	}
	var notes []string
	if view.Reason != api.DeletingReason {
		notes = append(notes, view.Reason)
	}
	if !view.Since.IsZero() {
		notes = append(notes, "for "+outline.Age(view.Since, e.Now))
	}
	hang(e.Screen, e.Paint(mark.style, mark.sign)+" ", 2, terminal.Line(fmt.Sprintf("%s %s (%s)", outline.NameOf(view), state, strings.Join(notes, ", "))), terminal.Bold)
	if view.Cause == nil {
		hang(e.Screen, "  ", 2, view.Message, terminal.Plain)
		return
	}
	fmt.Fprintln(e)
	e.cause(view.Cause)
	fmt.Fprintln(e)
	label, margin := e.Paint(terminal.Bold, "Next")+"   ", strings.Repeat(" ", labelIndent)
	for _, advice := range view.Next {
		if advice.Command == "" {
			hang(e.Screen, label, labelIndent, terminal.Line(advice.Text)+".", terminal.Plain)
		} else {
			hang(e.Screen, label, labelIndent, terminal.Line(advice.Text)+":", terminal.Plain)
			// It is not wrapped, so that it can be copied.
			fmt.Fprintln(e, margin+"  "+e.Paint(terminal.Cyan, terminal.Line(advice.Command)))
		}
		label = margin
	}
}

func (e Explainer) cause(cause *trace.Cause) {
	label, margin := e.Paint(terminal.Bold, "Cause")+"  ", strings.Repeat(" ", labelIndent)
	lines := e.Wrap(cause.Message, labelIndent)
	if len(lines) > causeLines && !e.All {
		lines = append(lines[:causeLines-1], "… (--all shows the rest)")
	}
	for _, line := range lines {
		fmt.Fprintln(e, label+line)
		label = margin
	}
	log := cause.Log
	if len(log) > logLines && !e.All {
		log = append([]string{"…"}, log[len(log)-logLines:]...)
	}
	for i, line := range log {
		// The last line is the likeliest to say what went wrong, so it has more room.
		shown := []string{e.Fit(line, labelIndent+2)}
		if wrapped := e.Wrap(line, labelIndent+2); e.All {
			shown = wrapped
		} else if i == len(log)-1 && len(wrapped) > 1 {
			shown = []string{e.Fit(wrapped[0], labelIndent+2), e.Fit(strings.Join(wrapped[1:], " "), labelIndent+2)}
		}
		for _, part := range shown {
			fmt.Fprintln(e, strings.TrimRight(margin+e.Paint(terminal.Faint, "│ ")+part, " "))
		}
	}
}

// Results draws what a request's pipelines have given back.
func Results(screen terminal.Screen, results trace.Results) {
	var rows [][]terminal.Cell
	for _, key := range slices.Sorted(maps.Keys(results.Values)) {
		rows = append(rows, cells("status."+key, catalog.Word(results.Values[key])))
	}
	for _, secret := range results.ConnectionSecrets {
		rows = append(rows, cells("Connection details", "in the Secret "+secret))
	}
	// A value is there to be copied, so it is not clipped.
	screen.Width = 0
	screen.Table(rows)
}
