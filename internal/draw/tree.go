package draw

import (
	"fmt"
	"strings"

	"github.com/troth-platform/troth/internal/terminal"
)

// node is a line of a tree. Its texts are cleaned as it is drawn.
type node struct {
	mark
	title, text string
	// details go on lines of their own.
	details  []string
	children []node
}

func (n *node) add(children ...node) { n.children = append(n.children, children...) }

// draw writes the node after branch, and whatever lies below it after trunk.
func (n *node) draw(screen terminal.Screen, branch, trunk string) {
	below := trunk + "  "
	if len(n.children) > 0 {
		below = trunk + "│ "
	}
	indent, title := terminal.Columns(below), terminal.Line(n.title)
	if n.text != "" && title != "" {
		title += ":"
	}
	lead := screen.Paint(terminal.Faint, branch) + screen.Paint(n.style, n.sign) + " "
	for _, line := range screen.Wrap(title+" "+terminal.Line(n.text), indent) {
		if rest, titled := strings.CutPrefix(line, title); titled && n.mark != aside {
			line = screen.Paint(terminal.Bold, title) + rest
		}
		fmt.Fprintln(screen, lead+line)
		lead = screen.Paint(terminal.Faint, below)
	}
	for _, detail := range n.details {
		for _, line := range screen.Wrap(detail, indent) {
			fmt.Fprintln(screen, screen.Paint(terminal.Faint, below+line))
		}
	}
	for i, child := range n.children {
		if i < len(n.children)-1 {
			child.draw(screen, trunk+"├─", trunk+"│ ")
		} else {
			child.draw(screen, trunk+"└─", trunk+"  ")
		}
	}
}
