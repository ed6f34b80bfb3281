package store

import (
	"maps"
	"slices"

	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

// claim is what remains of a change once it is written. It is never modified.
type claim struct {
	owner string
	// order rises with each change that is written.
	order  uint64
	dirs   []string
	absent []string
	tokens map[string]string
}

func indexOf(claims []*claim) *footprint.Index {
	index := &footprint.Index{}
	for _, c := range claims {
		index.Add(c.dirs, slices.AppendSeq(slices.Clone(c.absent), maps.Keys(c.tokens)))
	}
	return index
}

// broken picks the claims, given in the order of writing, that the listed files contradict.
// A path that two claim is judged for the later alone, or they would undo each other for ever.
func broken(claims []*claim, index *footprint.Index, listed map[string]string) map[*claim]bool {
	found := map[*claim]bool{}
	for i, c := range claims {
		for path, want := range c.tokens {
			if got, exists := listed[path]; (!exists || got != want) && index.Last(path) == i {
				found[c] = true
			}
		}
	}
	for path := range listed {
		if i := index.Last(path); i >= 0 {
			if _, wanted := claims[i].tokens[path]; !wanted {
				found[claims[i]] = true
			}
		}
	}
	return found
}
