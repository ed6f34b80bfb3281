package draw

import (
	"fmt"
	"time"

	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// Explainer draws the view of a subject.
type Explainer struct {
	terminal.Screen
	Now time.Time
	// All leaves nothing out of long lists and texts.
	All bool
}

// Explain draws the verdict and what to do first, and then the whole way.
func (e Explainer) Explain(view *trace.View) {
	e.Verdict(view)
	for _, tree := range (outline.Outliner{Now: e.Now, All: e.All, More: "--all"}).Trees(view) {
		fmt.Fprintln(e)
		drawTree(e.Screen, tree, "", "")
	}
	if len(view.Values)+len(view.ConnectionSecrets) > 0 {
		fmt.Fprintln(e)
		Results(e.Screen, view.Results)
	}
	if len(view.LeftOut) > 0 {
		fmt.Fprintln(e)
		LeftOut(e.Screen, view.LeftOut)
	}
}
