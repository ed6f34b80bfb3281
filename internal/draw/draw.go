// Package draw shows the catalog, lists of requests and the view of one on a terminal. It decides nothing about them.
package draw

import (
	"fmt"
	"strings"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// mark is a sign that reads without its colour too.
type mark struct {
	sign  string
	style terminal.Style
}

var marks = map[trace.State]mark{
	trace.Done:    {"✓", terminal.Green},
	trace.Failed:  {"✗", terminal.Red},
	trace.Active:  {"●", terminal.Yellow},
	trace.Pending: {"○", terminal.Faint},
	trace.Unknown: {"?", terminal.Faint},
	outline.Aside: {"·", terminal.Faint},
}

func cells(texts ...string) (row []terminal.Cell) {
	for _, text := range texts {
		row = append(row, terminal.Cell{Text: text})
	}
	return row
}

// hang writes text after a lead, which takes indent columns, with its further lines below its first.
func hang(screen terminal.Screen, lead string, indent int, text string, style terminal.Style) {
	for _, line := range screen.Wrap(text, indent) {
		fmt.Fprintln(screen, strings.TrimRight(lead+screen.Paint(style, line), " "))
		lead = strings.Repeat(" ", indent)
	}
}

// LeftOut says what a caller was not shown.
func LeftOut(screen terminal.Screen, omissions caller.Omissions) {
	for _, omission := range omissions.Failed() {
		hang(screen, "", 0, "Left out: "+omission.What+": "+omission.Message, terminal.Yellow)
	}
	if forbidden := omissions.Forbidden(); len(forbidden) > 0 {
		hang(screen, "", 0, "Left out, since you may not read them: "+strings.Join(forbidden, ", ")+".", terminal.Faint)
	}
}
