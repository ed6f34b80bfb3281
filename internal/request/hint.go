package request

import (
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/phrase"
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

// Command quotes for a shell, since a pipeline can write any name into a status.
func Command(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = phrase.ShellWord(word)
	}
	return strings.Join(quoted, " ")
}
