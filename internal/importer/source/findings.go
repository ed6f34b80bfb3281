package source

import (
	"fmt"
	"strings"
)

// Findings are lines for the user, each of which starts with its place. None is repeated.
type Findings struct {
	// Problems are what cannot be translated.
	Problems []string
	// Warnings are what is translated with a difference, or has no effect where it comes from.
	Warnings []string
	seen     map[string]bool
}

// At is the place of a file or a document.
func (f *Findings) At(document string) Place { return Place{findings: f, document: document} }

func (f *Findings) add(lines *[]string, line string) {
	if f.seen == nil {
		f.seen = map[string]bool{}
	}
	if !f.seen[line] {
		f.seen[line], *lines = true, append(*lines, line)
	}
}

// Place is a field of a document.
type Place struct {
	findings       *Findings
	document, path string
}

// Child is a field below this one, or a path that starts with one or with an index.
func (p Place) Child(path string) Place {
	if p.path != "" && path != "" && path[0] != '[' {
		p.path += "."
	}
	p.path += path
	return p
}

// Key is Child for a name that the author chose.
func (p Place) Key(key string) Place {
	if strings.ContainsAny(key, "./[ ") {
		key = "[" + key + "]"
	}
	return p.Child(key)
}

// Index is an item of this list.
func (p Place) Index(i int) Place { return p.Child(fmt.Sprintf("[%d]", i)) }

// Muted is the same place, of which nothing that is said is kept.
func (p Place) Muted() Place {
	p.findings = &Findings{}
	return p
}

func (p Place) String() string { return strings.TrimSuffix(p.document+": "+p.path, ": ") }

// Refuse says that the field cannot be translated.
func (p Place) Refuse(format string, args ...any) {
	p.findings.add(&p.findings.Problems, p.String()+": "+fmt.Sprintf(format, args...))
}

// Warn says how the Promise differs from what the field declares.
func (p Place) Warn(format string, args ...any) {
	p.findings.add(&p.findings.Warnings, p.String()+": "+fmt.Sprintf(format, args...))
}
