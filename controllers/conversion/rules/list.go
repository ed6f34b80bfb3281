package rules

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/sets"
)

// maxSearched is the length up to which items with no name are looked for anywhere in a list, which takes quadratic time.
const maxSearched = 1000

// mergeList is merge for lists. The rules may have reordered was to make base, or have left some of its items out.
func (m *merger) mergeList(base, now, was []any, schema *props) []any {
	identity := identityIn(schema)
	sources, certain := sourcesOf(base, was, identity)
	if !certain {
		m.unsure = m.unsure || slices.ContainsFunc(was, isObject)
		return now
	}
	type placed struct {
		item any
		// edited is its index in now, and rank its index in was, or that of the item it goes behind.
		edited, rank int
	}
	edits := originsOf(base, now, identity)
	var merged []placed
	rank, last, reordered, named := -1, -1, false, sets.New[string]()
	for i, item := range now {
		named.Insert(identity(item))
		if origin, found := edits[i]; found {
			reordered, last, rank = reordered || origin < last, origin, sources[origin]
			item = m.merge(some(base[origin]), some(item), some(was[rank]), itemSchema(schema)).value
		}
		merged = append(merged, placed{item, i, rank})
	}
	// Items that were added at the end stay there.
	for i := range slices.Backward(now) {
		if _, found := edits[i]; found {
			break
		}
		merged[i].rank = len(was)
	}
	shown, seen := sets.New(slices.Collect(maps.Values(sources))...), sets.New[string]()
	for _, item := range base {
		seen.Insert(identity(item))
	}
	for i, item := range was {
		// An item that the editor could not see stays, unless a new one has taken its name.
		if name := identity(item); !shown.Has(i) && (name == "" || !named.Has(name) || seen.Has(name)) {
			merged = append(merged, placed{item, -1, i})
		}
	}
	if !reordered {
		slices.SortStableFunc(merged, func(a, b placed) int { return a.rank - b.rank })
	}
	items := make([]any, len(merged))
	m.places = make([]int, len(now))
	for i, one := range merged {
		if items[i] = one.item; one.edited >= 0 {
			m.places[one.edited] = i
		}
	}
	return items
}

// identityIn gives a function that names an item of a list by its keys or its name. The name is empty if it has neither.
func identityIn(list *props) func(item any) string {
	keys := []string{"name"}
	if list != nil && len(list.XListMapKeys) > 0 {
		keys = list.XListMapKeys
	}
	return func(item any) (id string) {
		for _, key := range keys {
			if value := some(item).field(key); value.present {
				id += key + string(value.encode())
			}
		}
		return id
	}
}

// pairing says which item of before each item of after comes from.
type pairing struct {
	before, after []any
	found         map[int]int
	taken         sets.Set[int]
}

func newPairing(before, after []any) *pairing {
	return &pairing{before: before, after: after, found: map[int]int{}, taken: sets.New[int]()}
}

func (p *pairing) pair(after, before int) {
	p.found[after] = before
	p.taken.Insert(before)
}

// left gives the indexes that are not paired yet.
func (p *pairing) left() (before, after []int) {
	for i := range p.before {
		if !p.taken.Has(i) {
			before = append(before, i)
		}
	}
	for i := range p.after {
		if _, paired := p.found[i]; !paired {
			after = append(after, i)
		}
	}
	return before, after
}

// by pairs, in order, the items that have the same label, unless that is empty.
func (p *pairing) by(label func(place int, item any) string) {
	before, after := p.left()
	waiting := map[string][]int{}
	for _, i := range before {
		name := label(i, p.before[i])
		waiting[name] = append(waiting[name], i)
	}
	for _, i := range after {
		if name := label(i, p.after[i]); name != "" && len(waiting[name]) > 0 {
			p.pair(i, waiting[name][0])
			waiting[name] = waiting[name][1:]
		}
	}
}

// originsOf says which item of a list each item of its edited form comes from: an equal one, else one with
// the same keys or name, else, for items that have neither, the one in the same place of a list as long.
func originsOf(before, after []any, identity func(any) string) map[int]int {
	p := newPairing(before, after)
	p.by(func(_ int, item any) string { return string(some(item).encode()) })
	p.by(func(_ int, item any) string { return identity(item) })
	p.by(func(place int, item any) string {
		if len(before) != len(after) || identity(item) != "" {
			return ""
		}
		return strconv.Itoa(place)
	})
	return p.found
}

// sourcesOf says which item of a kept list each derived item comes from: one with the same keys or name, else
// one that has all its fields, else the next that is left. It is not certain if the numbers that are left differ.
func sourcesOf(derived, was []any, identity func(any) string) (_ map[int]int, certain bool) {
	p := newPairing(was, derived)
	p.by(func(_ int, item any) string { return identity(item) })
	before, after := p.left()
	// A list of single values that is as long as before may have had them rewritten, so that equal ones are no pair.
	if len(before) <= maxSearched && (len(before) != len(after) || slices.ContainsFunc(was, isObject) || isPermutation(derived, was)) {
		for _, i := range after {
			if at := slices.IndexFunc(before, func(j int) bool { return !p.taken.Has(j) && covers(some(was[j]), some(derived[i])) }); at >= 0 {
				p.pair(i, before[at])
			}
		}
	}
	if before, after = p.left(); len(after) > 0 && len(before) != len(after) {
		return nil, false
	}
	for n, i := range after {
		p.pair(i, before[n])
	}
	return p.found, true
}

func isPermutation(one, other []any) bool {
	p := newPairing(one, other)
	p.by(func(_ int, item any) string { return string(some(item).encode()) })
	return len(p.found) == len(one)
}

// covers is true if whole has all that part has.
func covers(whole, part maybe) bool {
	object, isObject := part.object()
	if !isObject {
		return whole.equals(part)
	}
	for key := range object {
		if !covers(whole.field(key), part.field(key)) {
			return false
		}
	}
	return true
}
