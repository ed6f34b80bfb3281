package terminal

import (
	"io"
	"os"

	"golang.org/x/term"
)

// Screen is an output, and what it can show. With only a Writer, it is plain.
type Screen struct {
	io.Writer
	// Colour says that Paint may colour.
	Colour bool
	// Live says that lines may be redrawn.
	Live bool
	// Width and Height are in characters, and zero if they are not known.
	Width, Height int
}

// Open finds out what out can show. A file, a pipe and TERM=dumb get plain text, and NO_COLOR turns colour off.
func Open(out io.Writer) Screen {
	screen := Screen{Writer: out}
	file, ok := out.(*os.File)
	if !ok {
		return screen
	}
	descriptor := int(file.Fd())
	if !term.IsTerminal(descriptor) {
		return screen
	}
	screen.Live = os.Getenv("TERM") != "dumb"
	screen.Colour = screen.Live && os.Getenv("NO_COLOR") == ""
	screen.Width, screen.Height, _ = term.GetSize(descriptor) // Without a size, nothing is wrapped.
	return screen
}

// Style is a way to show text.
type Style string

// The styles. Their values are the terminal's codes.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

// Paint gives text a style, if the screen has colour. Pass what others wrote through Text or Line first.
func (s Screen) Paint(style Style, text string) string {
	if !s.Colour || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + "\x1b[0m"
}
