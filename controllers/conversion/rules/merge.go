package rules

import (
	"maps"
	"slices"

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

// merge gives was, with the edits that have turned derived into now.
func merge(derived, now, was maybe, schema *props) maybe {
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
			merge(derived.field(key), now.field(key), was.field(key), child).storeIn(merged, key)
		}
		return some(merged)
	}
	base, _ := derived.value.([]any)
	items, isList := now.value.([]any)
	if earlier, _ := was.value.([]any); isList && len(base) == len(earlier) {
		merged := slices.Clone(items)
		for i, origin := range origins(base, items, schema) {
			merged[i] = merge(some(base[origin]), some(items[i]), some(earlier[origin]), itemSchema(schema)).value
		}
		return some(merged)
	}
	return now
}

// origins says which item of a list each item of its edited form comes from: an equal one, else one with
// the same keys or name, else, for items that have neither, the one in the same place of a list as long.
func origins(before, after []any, schema *props) map[int]int {
	keys := []string{"name"}
	if schema != nil && len(schema.XListMapKeys) > 0 {
		keys = schema.XListMapKeys
	}
	identity := func(item any) (id string) {
		for _, key := range keys {
			if value := some(item).field(key); value.present {
				id += key + string(value.encode())
			}
		}
		return id
	}
	found, taken := map[int]int{}, sets.New[int]()
	pair := func(label func(place int, item any) string) {
		waiting := map[string][]int{}
		for i, item := range before {
			if !taken.Has(i) {
				name := label(i, item)
				waiting[name] = append(waiting[name], i)
			}
		}
		for i, item := range after {
			if _, paired := found[i]; paired {
				continue
			}
			if name := label(i, item); name != "" && len(waiting[name]) > 0 {
				found[i], waiting[name] = waiting[name][0], waiting[name][1:]
				taken.Insert(found[i])
			}
		}
	}
	pair(func(_ int, item any) string { return string(some(item).encode()) })
	pair(func(_ int, item any) string { return identity(item) })
	pair(func(place int, item any) string {
		if len(before) != len(after) || identity(item) != "" {
			return ""
		}
		return string(some(place).encode())
	})
	return found
}
