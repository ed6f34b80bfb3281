// Package offline treats Promises and requests as the API server and Troth's admission
// would, with no cluster: it prunes, defaults and validates them with the server's own
// packages, and says on which line of which file each problem is.
package offline

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// Severity says whether a cluster would refuse an object.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Problem is one thing that is wrong with an object or a file. Its JSON is that of troth validate.
type Problem struct {
	Severity Severity `json:"severity"`
	// File and Line are absent for an object that was read from no file.
	File string `json:"file,omitempty"`
	Line int    `json:"line,omitempty"`
	// Kind and Name are absent for a problem of a whole file.
	Kind    string `json:"kind,omitempty"`
	Name    string `json:"name,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Suggestion is the likely field or value. Message names it too.
	Suggestion string `json:"suggestion,omitempty"`
}

// Place is file:line, or as much of that as is known.
func (p Problem) Place() string {
	if p.Line == 0 {
		return p.File
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}

// Text is all but the place and the severity.
func (p Problem) Text() string {
	return join(strings.TrimSpace(p.Kind+" "+p.Name), p.Field, p.Message)
}

func (p Problem) String() string { return join(p.Place(), string(p.Severity), p.Text()) }

func join(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Problems are in the order of their lines.
type Problems []Problem

// Errors are the problems for which a cluster would refuse the object.
func (all Problems) Errors() Problems { return all.of(Error) }

// Warnings are the other problems.
func (all Problems) Warnings() Problems { return all.of(Warning) }

func (all Problems) of(severity Severity) Problems {
	return slices.DeleteFunc(slices.Clone(all), func(p Problem) bool { return p.Severity != severity })
}

// Err has a line for each error, and is nil if there is none.
func (all Problems) Err() error {
	var lines []error
	for _, p := range all.Errors() {
		lines = append(lines, errors.New(join(p.Place(), p.Text())))
	}
	return errors.Join(lines...)
}

// sorted is for the problems of one file. The libraries walk maps, so their own order varies.
func (all Problems) sorted() Problems {
	slices.SortStableFunc(all, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Field, b.Field), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(all)
}
