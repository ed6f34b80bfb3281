// Package filediff compares two sets of files, and words their differences within bounds, with or without the values of Secrets.
package filediff

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/troth-platform/troth/lib/sops"
)

const (
	// Comparing lines takes quadratic time at worst.
	maxComparedLines = 10000
	maxReadBytes     = 1 << 20
	contextLines     = 3
)

// Verb is what happens to a file.
type Verb string

// The verbs.
const (
	Added    Verb = "Added"
	Modified Verb = "Modified"
	Removed  Verb = "Removed"
)

// Change is one file that differs.
type Change struct {
	Verb          Verb
	Path          string
	before, after []byte
	// generating is true of a file that a kustomization makes a Secret of.
	generating bool
}

// Between gives the changes in order of path.
func Between(earlier, later map[string][]byte) (changes []Change) {
	generating := sops.Generating(earlier).Union(sops.Generating(later))
	for _, name := range sets.List(sets.KeySet(earlier).Union(sets.KeySet(later))) {
		before, was := earlier[name]
		after, is := later[name]
		switch {
		case !was:
			changes = append(changes, Change{Added, name, nil, after, generating.Has(name)})
		case !is:
			changes = append(changes, Change{Removed, name, before, nil, generating.Has(name)})
		case !bytes.Equal(before, after):
			changes = append(changes, Change{Modified, name, before, after, generating.Has(name)})
		}
	}
	return changes
}

// Texts are the two sides of a change, unless Withheld says why they are not shown.
type Texts struct{ Before, After, Withheld string }

// Plain gives a change as it is.
func (c Change) Plain() Texts {
	switch {
	case !IsText(c.before) || !IsText(c.after):
		return Texts{Withheld: "Not shown: it is not UTF-8 text."}
	case max(len(c.before), len(c.after)) > maxReadBytes:
		return Texts{Withheld: fmt.Sprintf("Not shown: it is larger than %d MiB.", maxReadBytes>>20)}
	}
	return Texts{Before: string(c.before), After: string(c.after)}
}

// Masked gives a change without the values of Secrets.
func (c Change) Masked() Texts {
	if plain := c.Plain(); plain.Withheld != "" {
		return plain
	}
	before, after, ok := redact(c.Path, c.before, c.after)
	switch {
	case !ok || c.generating:
		return Texts{Withheld: "Not shown: it may hold the values of a Secret."}
	case c.Verb == Modified && before == after:
		return Texts{Withheld: "Only its comments or layout differ, which are not shown beside a Secret."}
	}
	return Texts{Before: before, After: after}
}

// Unified gives a unified diff, or else says why not.
func (t Texts) Unified(from, to string) (diff, withheld string) {
	both := difflib.UnifiedDiff{A: lines(t.Before), B: lines(t.After), FromFile: from, ToFile: to, Context: contextLines}
	switch {
	case t.Withheld != "":
		return "", t.Withheld
	case max(len(both.A), len(both.B)) > maxComparedLines:
		return "", fmt.Sprintf("Not compared: it has more than %d lines.", maxComparedLines)
	case t.Before == "" && t.After == "":
		return "", "It is empty."
	}
	// Writing to memory cannot fail.
	diff, _ = difflib.GetUnifiedDiffString(both)
	return diff, ""
}

// IsText reports whether content is UTF-8 with no NUL.
func IsText(content []byte) bool { return utf8.Valid(content) && !bytes.ContainsRune(content, 0) }

func lines(text string) []string {
	all := slices.Collect(strings.Lines(text))
	if last := len(all) - 1; last >= 0 && !strings.HasSuffix(text, "\n") {
		all[last] += "\n\\ No newline at end of file\n"
	}
	return all
}
