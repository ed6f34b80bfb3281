package draw

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// Progress shows stages as they change: in place on a terminal, and elsewhere as a line for each change.
type Progress struct {
	terminal.Screen
	shown map[trace.StageName]trace.Standing
	// changed is how far into the wait each stage came to stand as it does.
	changed map[trace.StageName]time.Duration
}

// Show draws stages as they are after elapsed.
func (p *Progress) Show(stages []trace.Stage, elapsed time.Duration) {
	if !slices.ContainsFunc(stages, func(stage trace.Stage) bool { return p.shown[stage.Name] != stage.Standing }) {
		return
	}
	var frame strings.Builder
	// With no width, a line might wrap, which would put the next frame out of place.
	inPlace := p.Live && p.Width > 0
	if p.shown == nil {
		p.shown, p.changed = map[trace.StageName]trace.Standing{}, map[trace.StageName]time.Duration{}
	} else if inPlace {
		fmt.Fprintf(&frame, "\x1b[%dA\x1b[J", len(p.shown))
	}
	for _, stage := range stages {
		news := p.shown[stage.Name] != stage.Standing
		if news {
			p.shown[stage.Name], p.changed[stage.Name] = stage.Standing, elapsed
		}
		if !inPlace && (!news || stage.Message == "") {
			continue
		}
		var clock string
		if stage.State != trace.Pending {
			clock = fmt.Sprintf("%.1fs", p.changed[stage.Name].Seconds())
		}
		mark, lead := marks[stage.State], fmt.Sprintf(" %-11s %6s  ", stage.Name, clock)
		line := p.Paint(mark.style, mark.sign) + lead + p.Fit(stage.Message, len(lead)+2)
		frame.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	fmt.Fprint(p, frame.String())
}
