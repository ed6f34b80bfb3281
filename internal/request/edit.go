package request

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/troth-platform/troth/internal/catalog"
)

const maxPathDepth = 32

// Edit sets or removes one value of a request.
type Edit struct {
	// written is the path as it was given.
	written string
	path    []step
	text    string
	remove  bool
}

// step is a key, or with none an index.
type step struct {
	key   string
	index int
}

// Edits reads the paths to remove, and then the assignments, each of which is path=value. A path has keys with
// dots between them, and indexes such as [0]. A backslash keeps the next character in its key.
func Edits(unset, set []string) (edits []Edit, _ error) {
	for _, written := range unset {
		path, rest, err := parsePath(written)
		if err == nil && rest != "" {
			err = errors.New("give the path alone")
		}
		if err != nil {
			return nil, fmt.Errorf("--unset %q: %w", written, err)
		}
		edits = append(edits, Edit{written: written, path: path, remove: true})
	}
	for _, assignment := range set {
		path, rest, err := parsePath(assignment)
		if err == nil && rest == "" {
			err = errors.New("write it as path=value")
		}
		if err != nil {
			return nil, fmt.Errorf("--set %q: %w", assignment, err)
		}
		edits = append(edits, Edit{written: strings.TrimSuffix(assignment, rest), path: path, text: rest[1:]})
	}
	return edits, nil
}

// parsePath reads up to the first = that is not escaped, with which the rest starts.
func parsePath(text string) (path []step, rest string, _ error) {
	for more := true; more; text, more = strings.CutPrefix(text, ".") {
		var key strings.Builder
		for ; text != "" && !strings.ContainsAny(text[:1], ".[="); text = text[1:] {
			if text[0] == '\\' && len(text) > 1 {
				text = text[1:]
			}
			key.WriteByte(text[0])
		}
		if key.Len() == 0 {
			return nil, "", errors.New("a field's name is missing, as in size or backup.schedule")
		}
		for path = append(path, step{key: key.String()}); strings.HasPrefix(text, "["); {
			digits, after, closed := strings.Cut(text[1:], "]")
			index, err := strconv.Atoi(digits)
			if !closed || err != nil || index < 0 || after != "" && !strings.ContainsAny(after[:1], ".[=") {
				return nil, "", errors.New("an index is a number in brackets, as in users[0].name")
			}
			path, text = append(path, step{index: index}), after
		}
	}
	if len(path) > maxPathDepth {
		return nil, "", fmt.Errorf("a path has at most %d parts", maxPathDepth)
	}
	return path, text, nil
}

var textMap = catalog.Field{Type: catalog.Map, Element: &catalog.Field{Type: catalog.String}}

// Apply makes the edit in an object, whose schema decides what the value's text means.
func (e Edit) Apply(object map[string]any, root *catalog.Field) error {
	path, first := e.path, e.path[0].key
	spec := root.Child("spec")
	switch declared := spec != nil && spec.Type != catalog.Map && spec.Child(first) != nil; {
	case first == "spec":
	case declared || first != "metadata" && root.Child(first) == nil:
		path = append([]step{{key: "spec"}}, path...)
	case first == "metadata":
		if len(path) < 2 || !slices.Contains([]string{"labels", "annotations"}, path[1].key) {
			return fmt.Errorf("%s: of the metadata, only labels and annotations can be set", e.written)
		}
		root = &catalog.Field{Type: catalog.Map, Element: &catalog.Field{Type: catalog.Map, Element: &textMap}}
	}
	if _, err := e.within(object, path, root); err != nil {
		return fmt.Errorf("%s: %w", e.written, err)
	}
	return nil
}

// within gives what becomes of a value, which field describes if it is not nil.
func (e Edit) within(value any, path []step, field *catalog.Field) (_ any, err error) {
	if len(path) == 0 {
		return field.ValueOf(e.text)
	}
	next, last := path[0], len(path) == 1
	if next.key != "" {
		members, isMap := value.(map[string]any)
		_, present := members[next.key]
		switch {
		case !isMap && value != nil:
			return nil, fmt.Errorf("what comes before %s has no fields; give an item's index, or set it as a whole", next.key)
		case e.remove && !present && field != nil && !field.Open && field.Type != catalog.Any && field.Child(next.key) == nil:
			return nil, fmt.Errorf("there is no field %s; troth catalog lists the fields", next.key)
		case e.remove && (last || !present):
			delete(members, next.key)
			return value, nil
		case members == nil:
			members = map[string]any{}
		}
		members[next.key], err = e.within(members[next.key], path[1:], field.Child(next.key))
		return members, err
	}
	items, isList := value.([]any)
	switch {
	case !isList && value != nil:
		return nil, fmt.Errorf("what comes before [%d] is not a list", next.index)
	case e.remove && next.index >= len(items):
		return value, nil
	case e.remove && last:
		return slices.Delete(items, next.index, next.index+1), nil
	case next.index > len(items):
		return nil, fmt.Errorf("the list has %d items, so the next is [%[1]d]", len(items))
	case next.index == len(items):
		items = append(items, nil)
	}
	if field != nil {
		field = field.Element
	}
	items[next.index], err = e.within(items[next.index], path[1:], field)
	return items, err
}
