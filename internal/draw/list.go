package draw

import (
	"cmp"
	"strings"
	"time"

	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// These bound a table's cells, also where it goes to a file or a pipe.
const (
	messageShown      = 160
	destinationsShown = 40
)

// Requests draws a table, with the cause of each that is not ready.
func Requests(screen terminal.Screen, requests []request.Summary, withNamespace bool, now time.Time) {
	rows := [][]terminal.Cell{cells("NAMESPACE", "NAME", "READY", "STATUS", "DESTINATION", "AGE", "CAUSE")}
	for _, one := range requests {
		var cause string
		if !one.Holds() {
			cause = trace.Gist(one.Message)
		}
		row := cells(one.Namespace, one.Ref, string(one.Readiness), one.Reason, cmp.Or(terminal.Clip(strings.Join(one.Destinations, ","), destinationsShown), "-"),
			outline.Age(one.Created, now), terminal.Clip(cause, messageShown))
		row[2].Style = marks[outline.StateOf(one.Readiness)].style
		rows = append(rows, row)
	}
	for i := 0; !withNamespace && i < len(rows); i++ {
		rows[i] = rows[i][1:]
	}
	screen.Table(rows)
}
