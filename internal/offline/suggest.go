package offline

import (
	"maps"
	"slices"
	"strings"
)

const (
	// longestWord bounds the work of comparing two.
	longestWord = 128
	// shortestPart is how much of a name has to be written for it to count as cut short.
	shortestPart = 4
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Suggest gives the candidate that word is most likely a typo of, or "".
func Suggest(word string, candidates []string) string {
	plain := func(text string) string { return strings.ToLower(separators.Replace(text)) }
	written := plain(word)
	if written == "" || len(word) > longestWord {
		return ""
	}
	allowed := min(len(written)/3, 3)
	best, least := "", allowed+2
	for _, candidate := range slices.Sorted(slices.Values(candidates)) {
		meant := plain(candidate)
		if candidate == word || len(meant) > longestWord {
			continue
		}
		edits := distance(written, meant)
		if edits > allowed {
			if min(len(written), len(meant)) < shortestPart || !strings.HasPrefix(meant, written) && !strings.HasPrefix(written, meant) {
				continue
			}
			edits = allowed + 1
		}
		if edits < least {
			best, least = candidate, edits
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		older, old, row = old, row, older
		row[0] = i
		for j := 1; j <= len(b); j++ {
			change := 1
			if a[i-1] == b[j-1] {
				change = 0
			}
			row[j] = min(old[j]+1, row[j-1]+1, old[j-1]+change)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], older[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// shape is what may be written at one place: a schema, or a Go type.
type shape interface {
	// fields is empty for anything but a mapping with fixed keys.
	fields() map[string]shape
}

// place is a mapping or a list in a document. Its parent is the nearest mapping above it.
type place struct {
	path   string
	shape  shape
	parent *place
}

func (p *place) child(key string) string { return strings.TrimPrefix(p.path+"."+key, ".") }

// unknown reports a key that the place does not have, with a field that is spelt like it, or that is indented otherwise.
func (f *findings) unknown(severity Severity, at *place, key string, message string) {
	problem, fields := f.add(severity, at.child(key), message), at.shape.fields()
	if likely := Suggest(key, keys(fields)); likely != "" {
		problem.suggest(likely)
		return
	}
	for _, name := range keys(fields) {
		if fields[name].fields()[key] != nil {
			problem.suggest(at.child(name) + "." + key)
			return
		}
	}
	for above := at.parent; above != nil; above = above.parent {
		if above.shape.fields()[key] != nil {
			problem.suggest(above.child(key))
			return
		}
	}
	if names := keys(fields); len(names) > 0 && len(names) <= maxListed {
		problem.Message += "; the fields here are " + strings.Join(names, ", ")
	}
}

// maxListed bounds the names in a message.
const maxListed = 12

func keys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }
