package git

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

const (
	maxLineRunes    = 300
	maxSummaryLines = 100
)

// message is the commit message for the changes with these summaries.
func message(summaries []string) string {
	line := func(summary string) string { return cmp.Or(oneLine(summary), "Update files") }
	if len(summaries) == 1 {
		return line(summaries[0]) + "\n"
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Apply %d changes\n\n", len(summaries))
	for _, summary := range summaries[:min(len(summaries), maxSummaryLines)] {
		// The dash keeps a summary from being read as a trailer, such as Signed-off-by.
		fmt.Fprintf(&text, "- %s\n", line(summary))
	}
	if more := len(summaries) - maxSummaryLines; more > 0 {
		fmt.Fprintf(&text, "- and %d more\n", more)
	}
	return text.String()
}

// oneLine makes other people's text one printable line of bounded length.
func oneLine(text string) string {
	words := strings.FieldsFunc(strings.ToValidUTF8(text, "?"), func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsPrint(r) })
	return fmt.Sprintf("%.*s", maxLineRunes, strings.Join(words, " "))
}
