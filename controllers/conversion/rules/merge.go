package rules

import (
	"maps"

	"k8s.io/apimachinery/pkg/util/sets"
)

// differences gives the shallowest fields at which two objects differ, going no deeper than depth. A list is one field.
func differences(at path, one, other maybe, depth int) (found []path) {
	first, isObject := one.object()
	second, alsoObject := other.object()
	if !isObject || !alsoObject || len(at) == depth {
		if one.equals(other) {
			return nil
		}
		return []path{at}
	}
	for _, key := range sets.List(sets.KeySet(first).Union(sets.KeySet(second))) {
		found = append(found, differences(at.child(key), one.field(key), other.field(key), depth)...)
	}
	return found
}

// merger merges edits into kept values.
type merger struct {
	// unsure is true if kept items of a list could not be told from one another.
	unsure bool
	// places says where each item of the edited list is in the merged one, if the value is a list.
	places []int
}

// merge gives was, with the edits that have turned derived into now.
func (m *merger) merge(derived, now, was maybe, schema *props) maybe {
	switch {
	case derived.equals(now):
		return was
	case derived.equals(was):
		return now
	}
	current, isObject := now.object()
	if earlier, alsoObject := was.object(); isObject && alsoObject {
		merged := maps.Clone(current)
		base, _ := derived.object()
		for key := range sets.KeySet(earlier).Union(sets.KeySet(base)) {
			child, _ := fieldSchema(schema, key)
			m.merge(derived.field(key), now.field(key), was.field(key), child).storeIn(merged, key)
		}
		return some(merged)
	}
	base, baseIsList := derived.value.([]any)
	items, isList := now.value.([]any)
	if earlier, wasList := was.value.([]any); baseIsList && isList && wasList {
		return some(m.mergeList(base, items, earlier, schema))
	}
	return now
}

func isObject(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// overlay gives fresh, with the fields that only old has.
func overlay(old, fresh any) any {
	if !isObject(old) || !isObject(fresh) {
		return fresh
	}
	merged, _ := some(old).object()
	merged = maps.Clone(merged)
	over, _ := some(fresh).object()
	for key, value := range over {
		merged[key] = overlay(merged[key], value)
	}
	return merged
}
