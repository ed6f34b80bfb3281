package request

import (
	"regexp"
	"slices"
	"strings"
)

// Hint is a troth command about the subject, which works whatever the reader's default namespace is.
func (a Address) Hint(verb string, flags ...string) string {
	return a.InNamespace(slices.Concat([]string{"troth", verb, a.Ref()}, flags)...)
}

// InNamespace is any command, for the subject's namespace.
func (a Address) InNamespace(words ...string) string {
	if a.Namespace != "" {
		words = append(slices.Clip(words), "-n", a.Namespace)
	}
	return Command(words...)
}

var plainWord = regexp.MustCompile(`^[\w./=-]+$`)

// Command quotes for a shell, since a pipeline can write any name into a status.
func Command(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
