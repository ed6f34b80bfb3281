// Package terminal writes for people at a terminal. It colours only where that is wanted, and it keeps text
// that comes from a cluster or a container from moving the cursor, retitling the window or hiding other text.
package terminal

import (
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Text shows control characters as escapes such as \x1b. It keeps tabs and line ends.
func Text(text string) string {
	var clean strings.Builder
	for len(text) > 0 {
		letter, size := utf8.DecodeRuneInString(text)
		switch {
		case letter == '\r' && strings.HasPrefix(text[size:], "\n"):
		case letter == '\n' || letter == '\t':
			clean.WriteRune(letter)
		case size == 1 && (letter == utf8.RuneError || unicode.IsControl(letter)):
			fmt.Fprintf(&clean, `\x%02x`, text[0])
		case unicode.In(letter, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(&clean, `\u%04x`, letter)
		default:
			clean.WriteString(text[:size])
		}
		text = text[size:]
	}
	return clean.String()
}

// Line is Text on one line, with each run of white space as one space.
func Line(text string) string { return strings.Join(strings.Fields(Text(text)), " ") }

// Filter is Text for a stream.
type Filter struct {
	out io.Writer
	// held is the start of a character, or of a line end, that the next write completes.
	held []byte
}

// NewFilter returns a Filter that writes to out. Close it to write what it holds back.
func NewFilter(out io.Writer) *Filter { return &Filter{out: out} }

func (f *Filter) Write(data []byte) (int, error) {
	all := append(f.held, data...) //nolint:gocritic // held is replaced below.
	whole := len(all)
	for start := len(all) - 1; start >= max(len(all)-utf8.UTFMax, 0); start-- {
		if utf8.RuneStart(all[start]) {
			if !utf8.FullRune(all[start:]) || all[start] == '\r' && start == len(all)-1 {
				whole = start
			}
			break
		}
	}
	_, err := io.WriteString(f.out, Text(string(all[:whole])))
	f.held = all[:copy(all, all[whole:])]
	return len(data), err
}

// Close writes what is held back. It leaves the writer below open.
func (f *Filter) Close() error {
	_, err := io.WriteString(f.out, Text(string(f.held)))
	f.held = nil
	return err
}
