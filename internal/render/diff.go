package render

import (
	"fmt"
	"strings"

	"github.com/troth-platform/troth/internal/terminal"
)

// diffHeaderLines name the two sides.
const diffHeaderLines = 2

var diffStyles = map[byte]terminal.Style{'+': terminal.Green, '-': terminal.Red, '@': terminal.Cyan}

// DrawDiff shows the unified diff of one file.
func DrawDiff(screen terminal.Screen, indent, diff string) {
	number := 0
	for line := range strings.Lines(diff) {
		style := diffStyles[line[0]]
		if number++; number <= diffHeaderLines {
			style = terminal.Bold
		}
		// With its line end cut off, a carriage return shows.
		_, _ = fmt.Fprintln(screen, indent+screen.Paint(style, terminal.Text(strings.TrimSuffix(line, "\n"))))
	}
}
