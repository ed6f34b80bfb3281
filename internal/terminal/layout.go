package terminal

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// narrowest is the least room that text is fitted into.
const narrowest = 20

// Columns is the room that clean text takes on a line.
func Columns(text string) (columns int) {
	for _, letter := range text {
		switch kind := width.LookupRune(letter).Kind(); {
		case unicode.In(letter, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
			columns += 2
		default:
			columns++
		}
	}
	return columns
}

// Clip fits clean text into room, and marks a cut.
func Clip(text string, room int) string {
	if Columns(text) <= room {
		return text
	}
	used := 0
	for at, letter := range text {
		if used += Columns(string(letter)); used >= room {
			return text[:at] + "…"
		}
	}
	return text
}

// Fit is Line, clipped to what is left of the screen's width after indent.
func (s Screen) Fit(text string, indent int) string {
	if s.Width == 0 {
		return Line(text)
	}
	return Clip(Line(text), max(s.Width-indent, 1))
}

// Wrap cleans text, and breaks its lines between words to fit after indent. It gives at least one.
func (s Screen) Wrap(text string, indent int) (lines []string) {
	room := max(s.Width-indent, narrowest)
	for paragraph := range strings.SplitSeq(strings.TrimSpace(Text(text)), "\n") {
		var line []string
		used := 0
		for word := range strings.FieldsSeq(paragraph) {
			if used += Columns(word); s.Width > 0 && len(line) > 0 && used > room {
				lines, line, used = append(lines, strings.Join(line, " ")), nil, Columns(word)
			}
			line, used = append(line, word), used+1
		}
		lines = append(lines, strings.Join(line, " "))
	}
	return lines
}

// Cell is text for a table.
type Cell struct {
	Text  string
	Style Style
}

// Table aligns rows as kubectl does. It cleans each cell, and clips the last to the screen.
func (s Screen) Table(rows [][]Cell) {
	const gap = 3
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], Columns(Line(cell.Text)))
		}
	}
	for _, row := range rows {
		var line strings.Builder
		used := 0
		for i, cell := range row[:len(row)-1] {
			text := Line(cell.Text)
			line.WriteString(s.Paint(cell.Style, text) + strings.Repeat(" ", widths[i]-Columns(text)+gap))
			used += widths[i] + gap
		}
		last := row[len(row)-1]
		// Where too little is left, the cell runs on to the end of the next line.
		for s.Width > 0 && s.Width-used < narrowest {
			used -= s.Width
		}
		line.WriteString(s.Paint(last.Style, s.Fit(last.Text, used)))
		fmt.Fprintln(s, strings.TrimRight(line.String(), " "))
	}
}
