package console

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/filediff"
)

// diff is how two states of a request differ. It has no lines if they do not, or if Withheld says why not.
type diff struct {
	Lines    []diffLine
	Withheld string
}

// diffLine starts with its sign. Kind is added, removed, gap or empty.
type diffLine struct{ Kind, Text string }

func diffOf(before, after *unstructured.Unstructured) *diff {
	earlier, errEarlier := yamlOf(before)
	later, errLater := yamlOf(after)
	if err := cmp.Or(errEarlier, errLater); err != nil {
		return &diff{Withheld: "Not compared: " + err.Error()}
	}
	text, withheld := filediff.Texts{Before: earlier, After: later}.Unified("", "")
	shown := &diff{Withheld: withheld}
	for line := range strings.Lines(text) {
		kind := map[byte]string{'+': "added", '-': "removed", '@': "gap"}[line[0]]
		if kind != "gap" {
			shown.Lines = append(shown.Lines, diffLine{kind, strings.TrimSuffix(line, "\n")})
		} else if len(shown.Lines) > 0 {
			shown.Lines = append(shown.Lines, diffLine{kind, " …"})
		}
	}
	return shown
}
