package draw

import (
	"fmt"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// Rollout draws how one stands, and what to do.
func Rollout(screen terminal.Screen, status *api.RolloutStatus, advice []trace.Advice) {
	tree := outline.Rollout(status)
	tree.Details = append([]string{status.Message}, tree.Details...)
	drawTree(screen, tree, "", "")
	for i, one := range advice {
		if i == 0 {
			fmt.Fprintln(screen)
		}
		if hang(screen, "", 0, one.Text, terminal.Plain); one.Command != "" {
			fmt.Fprintln(screen, "  "+terminal.Line(one.Command))
		}
	}
}
