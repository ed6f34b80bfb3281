package draw

import (
	"fmt"
	"strings"

	"github.com/troth-platform/troth/internal/outline"
	"github.com/troth-platform/troth/internal/terminal"
)

// drawTree writes a node after branch, and whatever lies below it after trunk.
func drawTree(screen terminal.Screen, n outline.Node, branch, trunk string) {
	below := trunk + "  "
	if len(n.Children) > 0 {
		below = trunk + "│ "
	}
	indent, title := terminal.Columns(below), terminal.Line(n.Title)
	if n.Text != "" && title != "" {
		title += ":"
	}
	lead := screen.Paint(terminal.Faint, branch) + screen.Paint(marks[n.State].style, marks[n.State].sign) + " "
	for _, line := range screen.Wrap(title+" "+terminal.Line(n.Text), indent) {
		if rest, titled := strings.CutPrefix(line, title); titled && n.State != outline.Aside {
			line = screen.Paint(terminal.Bold, title) + rest
		}
		fmt.Fprintln(screen, lead+line)
		lead = screen.Paint(terminal.Faint, below)
	}
	for _, detail := range n.Details {
		for _, line := range screen.Wrap(detail, indent) {
			fmt.Fprintln(screen, screen.Paint(terminal.Faint, below+line))
		}
	}
	for i, child := range n.Children {
		if i < len(n.Children)-1 {
			drawTree(screen, child, trunk+"├─", trunk+"│ ")
		} else {
			drawTree(screen, child, trunk+"└─", trunk+"  ")
		}
	}
}
