package rules

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
)

// restoration puts what was kept into plain, which a step's rules have made of source.
type restoration struct {
	*step

	source origin
	// back is what the way back makes of plain, and faults are plain's own.
	plain, back map[string]any
	faults      []fault

	result   map[string]any
	failures []Failure
}

// revival is the value that a kept field is to have.
type revival struct {
	at    path
	value maybe
}

func (s *step) restore(plain map[string]any, source origin, entries []kept) (map[string]any, []Failure) {
	entries = slices.DeleteFunc(slices.Clone(entries), func(entry kept) bool { return !s.mayRestore(entry.Field, plain) })
	if len(entries) == 0 {
		return plain, nil
	}
	r := &restoration{step: s, source: source, plain: plain, faults: s.to.faults(plain), result: runtime.DeepCopyJSON(plain)}
	r.back = r.readBack(plain)
	var revivals []revival
	for _, entry := range entries {
		if one, lives := r.revive(entry); lives {
			revivals = append(revivals, one)
		}
	}
	r.admit(revivals)
	return r.result, r.failures
}

// mayRestore keeps annotations, which anyone who edits a request can write, away from its identity and most of its status.
// It also lets a field go with an object that has been removed.
func (s *step) mayRestore(at path, plain map[string]any) bool {
	if len(checkWritable(at, nil)) > 0 {
		return false
	}
	if at.inStatus() && !slices.ContainsFunc(append(s.mentioned(), s.back.mentioned()...), at[:2].holds) {
		return false
	}
	source := s.from.schema
	for depth := 1; depth < len(at); depth++ {
		source, _ = fieldSchema(source, at[depth-1])
		parent := at[:depth].get(plain)
		if _, isObject := parent.object(); !isObject && (parent.present || source != nil) {
			return false
		}
	}
	return true
}

func (r *restoration) readBack(candidate map[string]any) map[string]any {
	back, _ := r.step.back.apply(candidate, r.source.metadata)
	return back
}

func with(content map[string]any, revivals ...revival) map[string]any {
	content = runtime.DeepCopyJSON(content)
	for _, one := range revivals {
		one.at.put(content, maybe{runtime.DeepCopyJSONValue(one.value.value), one.value.present})
	}
	return content
}

// revive merges a kept value with the edits that have been made since. It is false if they leave nothing of it.
func (r *restoration) revive(entry kept) (revival, bool) {
	at, now := entry.Field, entry.Field.get(r.plain)
	schema, held := schemaAt(r.to.schema, at)
	if !held {
		return revival{}, false
	}
	base, inputs := entry.derivation, r.inputs(at, r.source.content, r.source.metadata)
	untouched := base.Inputs == inputs && decode(base.Derived).equals(now)
	if entry.Defaulted != nil && !untouched && (r.source.marked || !entry.WhileMarked) {
		base = *entry.Defaulted
	}
	var lists merger
	merged := lists.merge(decode(base.Derived), now, decode(entry.Was), schema)
	if lists.unsure {
		r.refuseList(at)
		return revival{}, false
	}
	one := revival{at, merged}
	if merged.present {
		if one.value = new(fitting).fit(at, merged.value, schema); !one.value.present {
			return revival{}, false
		}
	}
	// What a rule has failed on stays until the gap is filled, whatever else is edited.
	if base.Inputs == inputs || one.value.equals(now) || !now.present && len(r.source.gaps) > 0 {
		return one, true
	}
	switch one.value.value.(type) {
	case map[string]any:
		return one, true
	case []any:
		return r.refreshItems(one, lists.places), true
	}
	return one, !r.isStale(one)
}

// isStale is true if a single value does not convert to the fields that it would be derived from.
func (r *restoration) isStale(one revival) bool {
	after := r.readBack(with(r.plain, one))
	return slices.ContainsFunc(r.readsFor(one.at), func(read path) bool {
		// A rule that reads a whole map may have made this value of one entry. Only that one changes with it.
		if _, isObject := read.get(after).object(); isObject {
			return slices.ContainsFunc(differences(read, read.get(after), read.get(r.back), maxKeptDepth), func(at path) bool {
				return contradicts(at.get(after), at.get(r.source.content))
			})
		}
		return contradicts(read.get(after), read.get(r.source.content))
	})
}

// contradicts is true if two values differ in a part that both have.
func contradicts(one, other maybe) bool {
	if object, isObject := one.object(); isObject {
		for key := range object {
			if contradicts(one.field(key), other.field(key)) {
				return true
			}
		}
		return false
	}
	return one.present && other.present && !one.equals(other)
}

// refreshItems lets the rules win in those items of a list that no longer convert to the ones they would be derived
// from. places has the index in the list of each item that the rules gave.
func (r *restoration) refreshItems(list revival, places []int) revival {
	items, _ := list.value.value.([]any)
	fresh, _ := list.at.get(r.plain).value.([]any)
	if len(places) == 0 && len(items) == len(fresh) {
		for i := range items {
			places = append(places, i)
		}
	}
	if len(places) != len(fresh) || !slices.IsSorted(places) {
		return list
	}
	// First the kept fields of such an item stay, and then not even those.
	for _, refresh := range []func(old, fresh any) any{overlay, func(_, fresh any) any { return fresh }} {
		after := r.readBack(with(r.plain, list))
		for _, read := range r.readsFor(list.at) {
			written, _ := read.get(r.source.content).value.([]any)
			reread, _ := read.get(after).value.([]any)
			plain, _ := read.get(r.back).value.([]any)
			if len(written) != len(fresh) || len(reread) != len(fresh) || len(plain) != len(fresh) {
				continue
			}
			for i, place := range places {
				if place < len(items) && !some(reread[i]).equals(some(plain[i])) && contradicts(some(reread[i]), some(written[i])) {
					items[place] = refresh(items[place], fresh[i])
				}
			}
		}
	}
	return list
}

// admit restores as many values as are valid and undo no edit. Some are right only together, so it tries them so first.
func (r *restoration) admit(revivals []revival) {
	if len(revivals) == 0 {
		return
	}
	candidate := with(r.result, revivals...)
	fault, undoes := r.newFault(candidate), r.undoes(candidate)
	switch one := revivals[0]; {
	case fault == "" && !undoes:
		r.result = candidate
	case len(revivals) > 1:
		r.admit(revivals[:len(revivals)/2])
		r.admit(revivals[len(revivals)/2:])
	case undoes:
		if items, _ := one.value.value.([]any); slices.ContainsFunc(items, isObject) && one.at.get(r.plain).present {
			r.refuseList(one.at)
		}
	case one.at[:len(one.at)-1].get(r.plain).present && one.value.present:
		r.failures = append(r.failures, r.failure(one.at, "the value that an annotation keeps for it is not valid: "+fault))
	}
}

// refuseList makes a failure of a list that would otherwise lose its kept fields in silence.
func (r *restoration) refuseList(at path) {
	at.put(r.result, maybe{})
	r.failures = append(r.failures, r.failure(at, "an edit at "+r.from.name+" cannot be matched with the items that an annotation keeps for it, so edit it at "+r.to.name))
}

func (r *restoration) newFault(candidate map[string]any) string {
	for _, one := range r.to.faults(candidate) {
		if !slices.ContainsFunc(r.faults, func(old fault) bool { return old.message == one.message }) {
			return one.message
		}
	}
	return ""
}

// undoes is true if a candidate would read back otherwise than source does, where plain would not.
func (r *restoration) undoes(candidate map[string]any) bool {
	after := r.readBack(candidate)
	filled := r.from.withDefaults(after)
	changed := slices.DeleteFunc(differences(nil, some(after), some(r.back), maxKeptDepth), func(at path) bool {
		written := at.get(r.source.content)
		// A rule that has been mended since may fill its gap, and a default may make up the difference.
		return r.source.lacks(at) || !at.get(r.back).equals(written) || at.get(filled).equals(written)
	})
	if len(changed) == 0 {
		return false
	}
	// Nor does it undo anything to give what plain's own defaults would.
	anyway := r.readBack(r.to.withDefaults(r.plain))
	return slices.ContainsFunc(changed, func(at path) bool { return !at.get(after).equals(at.get(anyway)) })
}
