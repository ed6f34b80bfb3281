package crossplane

import (
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/expression"
)

// node is a part of something that patches write to: an *object, a *list, a *term, null or a scalar of JSON. nil is nothing.
type node any

type null struct{}

type object struct {
	fields map[string]node
	// under, if set, is the value that the fields are written over.
	under *term
	// implied is true of what is there only because a patch writes inside it. If every such patch is skipped, it is not.
	implied bool
}

type list struct {
	items   []node
	implied bool
}

func newObject() *object { return &object{fields: map[string]node{}, implied: true} }

// plant makes a tree of a value of JSON.
func plant(value any) node {
	switch value := value.(type) {
	case nil:
		return null{}
	case map[string]any:
		planted := &object{fields: map[string]node{}}
		for key, field := range value {
			planted.fields[key] = plant(field)
		}
		return planted
	case []any:
		planted := &list{}
		for _, item := range value {
			planted.items = append(planted.items, plant(item))
		}
		return planted
	}
	return value
}

// get reads a path that has no wildcard.
func get(n node, at path) *term {
	if len(at) == 0 {
		return termOf(n)
	}
	switch n := n.(type) {
	case *term:
		return get(n.field(at[0]), at[1:])
	case *object:
		key, _ := at[0].(string)
		written := get(n.fields[key], at[1:])
		if inner, is := n.fields[key].(*object); is && inner.under != nil { // It is written over this one's own field.
			return written
		}
		return written.or(get(n.under, at))
	case *list:
		if i, is := at[0].(int); is && i < len(n.items) {
			return get(n.items[i], at[1:])
		}
	}
	return nil
}

// termOf gives a tree as one expression.
func termOf(n node) *term {
	var text, kind string
	switch n := n.(type) {
	case nil:
		return nil
	case *term:
		return n
	case null:
		return constant(nil)
	case *object:
		var entries []string
		for _, key := range slices.Sorted(maps.Keys(n.fields)) {
			value := termOf(n.fields[key])
			if len(n.fields) == 1 && n.implied { // It is there if its one value is.
				return value.within(kindObject, "{"+quote(key)+": ", "}")
			}
			entries = append(entries, entry(quote(key)+": ", value))
		}
		if text, kind = "{"+strings.Join(entries, ", ")+"}", kindObject; n.under != nil {
			text = n.under.orEmpty("{}") + ".merge(" + text + ")"
		}
	case *list:
		var entries []string
		for _, item := range n.present() {
			if len(n.items) == 1 && n.implied {
				return termOf(item).within(kindArray, "[", "]")
			}
			entries = append(entries, entry("", termOf(item)))
		}
		text, kind = "["+strings.Join(entries, ", ")+"]", kindArray
	default:
		return constant(n)
	}
	if mayVanish(n) {
		return unlessEmpty(text, kind)
	}
	return certain(text, nil).ofKind(kind)
}

func unlessEmpty(text, kind string) *term {
	return uncertain(text, "optional.ofNonZeroValue("+text+")", nil).ofKind(kind)
}

func entry(key string, value *term) string {
	if value.isOptional() {
		return "?" + key + value.maybe()
	}
	return key + value.sure
}

// present leaves out the gaps before an index that a patch has written to.
func (l *list) present() []node {
	return slices.DeleteFunc(slices.Clone(l.items), func(item node) bool { return item == nil })
}

// mayVanish is true if a request can skip every patch that makes a node.
func mayVanish(n node) bool {
	stays := func(child node) bool { return !mayVanish(child) }
	switch n := n.(type) {
	case *term:
		return n.isOptional()
	case *object:
		return (n.implied || n.under != nil && n.under.isOptional()) && !slices.ContainsFunc(slices.Collect(maps.Values(n.fields)), stays)
	case *list:
		return n.implied && !slices.ContainsFunc(n.present(), stays)
	}
	return false
}

// harmlessEmpty are the fields that mean the same empty as absent, besides an object's outermost. They stay YAML, which is easier to read.
var harmlessEmpty = []string{"metadata.labels", "metadata.annotations", "spec.forProvider", "spec.parameters"}

// templateOf gives the tree at a path of an object as a composition's template.
func templateOf(n node, at path) any {
	whole := len(at) > 1 && !slices.Contains(harmlessEmpty, at.String()) && mayVanish(n)
	switch n := n.(type) {
	case null:
		return nil
	case *object:
		if !whole && n.under == nil {
			fields := map[string]any{}
			for key, field := range n.fields {
				fields[expression.Escape(key)] = templateOf(field, append(slices.Clip(at), key))
			}
			return fields
		}
	case *list:
		if !whole {
			items := []any{}
			for i, item := range n.present() {
				items = append(items, templateOf(item, append(slices.Clip(at), i)))
			}
			return items
		}
	case nil, bool, int64, float64:
		return n
	}
	return termOf(n).template()
}

// statusOf is templateOf for the status, which by itself leaves out each field whose value is missing.
func statusOf(n node) any {
	switch n := n.(type) {
	case *term:
		return n.required().template()
	case *object:
		if n.under == nil {
			fields := map[string]any{}
			for key, field := range n.fields {
				fields[expression.Escape(key)] = statusOf(field)
			}
			return fields
		}
	}
	return templateOf(n, path{"status", wildcard})
}
