package crossplane

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// merging is a policy for a field that already has a value. Its zero value replaces that.
type merging struct{ merges, keeps, appends bool }

var mergePolicies = map[string]merging{
	"": {}, "Replace": {},
	"MergeObjects": {merges: true, keeps: true}, "MergeObjectsAppendArrays": {merges: true, keeps: true, appends: true},
	"ForceMergeObjects": {merges: true}, "ForceMergeObjectsAppendArrays": {merges: true, appends: true},
	// These are the former names.
	"MergeObject": {merges: true, keeps: true}, "AppendArray": {merges: true, appends: true},
}

// write is the second half of a patch.
type write struct {
	value *term
	merging
}

var (
	errNoMatch = errors.New("its wildcard matches no field that is there; add the field to the base")
	errTooLong = fmt.Errorf("its patches add up to an expression of over %d KiB; patch it less often", maxTermLength>>10)
)

// into gives a tree with the value at a path. It may change the tree that it is given.
func (w write) into(n node, at path) (node, error) {
	if len(at) == 0 {
		value := w.over(termOf(n))
		if len(value.template()) > maxTermLength {
			return n, errTooLong
		}
		if value.literal != nil {
			return plant(value.literal), nil
		}
		return value, nil
	}
	if n == (null{}) {
		n = nil
	}
	if at[0] == wildcard {
		return w.intoEach(n, at[1:])
	}
	if key, isKey := at[0].(string); isKey {
		return w.intoField(n, key, at[1:])
	}
	index, _ := at[0].(int)
	if whole, is := n.(*term); is && (whole.kind == "" || whole.kind == kindArray) {
		return w.intoItem(whole, index, at[1:])
	}
	items, isList := cmp.Or[node](n, &list{implied: true}).(*list)
	if !isList {
		return n, errors.New("has an index into what is no list; correct the path")
	}
	if index >= len(items.items) {
		items.items = append(items.items, make([]node, index+1-len(items.items))...)
	}
	var err error
	items.items[index], err = w.into(items.items[index], at[1:])
	return items, err
}

// intoItem writes to one item of a list that is known only once there is a request. One beyond its end is appended.
func (w write) intoItem(items *term, index int, rest path) (node, error) {
	patched, err := w.into(certain("subject", nil).field(index), rest)
	if err != nil {
		return items, err
	}
	item := termOf(patched)
	text := fmt.Sprintf("cel.bind(subject, dyn(%s), subject.slice(0, math.least(%d, size(subject))) + [%s] + subject.slice(math.least(%d, size(subject)), size(subject)))",
		items.orEmpty("[]"), index, entry("", item.within(item.kind, "dyn(", ")")), index+1)
	if len(text) > maxTermLength {
		return items, errTooLong
	}
	if items.isOptional() && item.isOptional() {
		return unlessEmpty(text, kindArray), nil
	}
	return certain(text, nil).ofKind(kindArray), nil
}

func (w write) intoField(n node, key string, rest path) (node, error) {
	if whole, is := n.(*term); is && (whole.kind == "" || whole.kind == kindObject) {
		n = &object{fields: map[string]node{}, under: whole}
	}
	parent, isObject := cmp.Or[node](n, newObject()).(*object)
	if !isObject {
		return n, fmt.Errorf("has the key %s of what is no object; correct the path", key)
	}
	child := parent.fields[key]
	if inherited := parent.under.field(key); child == nil && inherited != nil && (len(rest) > 0 || w.merges) {
		child = inherited
	}
	child, err := w.into(child, rest)
	if err == nil {
		parent.fields[key] = child
	}
	return parent, err
}

// intoEach writes to those items or fields that already have the rest of the path, as Crossplane does.
func (w write) intoEach(n node, rest path) (node, error) {
	named := rest
	if next := slices.Index(rest, any(wildcard)); next >= 0 {
		named = rest[:next]
	}
	var segments path
	switch n := n.(type) {
	case *list:
		for i := range n.items {
			segments = append(segments, i)
		}
	case *object:
		if n.under != nil {
			return n, errors.New("has a wildcard over keys that the request gives; name the keys")
		}
		for _, key := range slices.Sorted(maps.Keys(n.fields)) {
			segments = append(segments, key)
		}
	case *term:
		return w.intoItems(n, named, rest)
	}
	outcome := errNoMatch
	for _, segment := range segments {
		if segment == wildcard || get(n, append(path{segment}, named...)) == nil {
			continue
		}
		if _, err := w.into(n, append(path{segment}, rest...)); !errors.Is(err, errNoMatch) {
			if outcome = err; err != nil {
				break
			}
		}
	}
	return n, outcome
}

// intoItems is intoEach for a list that is known only once there is a request.
func (w write) intoItems(items *term, named, rest path) (node, error) {
	if items.kind != "" && items.kind != kindArray {
		return items, errors.New("has a wildcard over keys that the request gives; name the keys")
	}
	schema, _, _ := fieldSchema(items.schema, 0)
	item := certain("item", schema)
	target := get(item, named)
	if target == nil {
		return items, errNoMatch
	}
	patched, err := w.into(item, rest)
	if err != nil {
		return items, err
	}
	each := termOf(patched).sure
	if target.isOptional() {
		each = fmt.Sprintf("%s.hasValue() ? dyn(%s) : item", target.maybe(), each)
	}
	return items.then(kindArray, ".map(item, "+each+")"), nil
}

// over gives what a field holds after the write.
func (w write) over(old *term) *term {
	if old == nil || !w.merges {
		return w.value.or(old)
	}
	var options []string
	if w.keeps {
		options = append(options, `"keep": true`)
	}
	if w.appends {
		options = append(options, `"append": true`)
	}
	merge := func(values []string) string {
		if len(options) > 0 {
			values[1] += ", {" + strings.Join(options, ", ") + "}"
		}
		return operand(values[0]) + ".deepMerge(" + values[1] + ")"
	}
	kind := cmp.Or(w.value.kind, old.kind)
	// An empty one changes nothing, and so can stand for one that is missing.
	if kind == kindObject || kind == kindArray && w.appends {
		empty := map[string]string{kindObject: "{}", kindArray: "[]"}[kind]
		merged := merge([]string{old.orEmpty(empty), w.value.orEmpty(empty)})
		if old.isOptional() && w.value.isOptional() {
			return unlessEmpty(merged, kind)
		}
		return certain(merged, nil).ofKind(kind)
	}
	both := combine([]*term{old, w.value}, "", merge)
	if old.isOptional() {
		both = both.or(w.value)
	}
	return both.or(old)
}
