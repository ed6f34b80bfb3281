// Package phrase writes the parts that many messages have, so that they read alike.
package phrase

import (
	"fmt"
	"regexp"
	"strings"
)

const revisionShown = 12

// Count is "1 key" or "2 keys". It is for nouns whose plural adds an s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Abridge gives the first most items, and then "and 3 more" in place of any others.
func Abridge(items []string, most int) []string {
	if len(items) <= most {
		return items
	}
	return append(items[:most:most], fmt.Sprintf("and %d more", len(items)-most))
}

// Revision is as much of a store's revision as people are shown.
func Revision(revision string) string { return revision[:min(len(revision), revisionShown)] }

var plainWord = regexp.MustCompile(`^[\w./=-]+$`)

// IsPlain reports whether a word needs no quotes in a command line.
func IsPlain(word string) bool { return plainWord.MatchString(word) }

// ShellWord quotes a word for a shell, unless it is plain.
func ShellWord(word string) string {
	if IsPlain(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
