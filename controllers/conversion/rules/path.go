package rules

import (
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/json"

	"github.com/troth-platform/troth/lib/expression"
)

// path leads through objects to a field.
type path []string

func (p path) String() string {
	return strings.ReplaceAll(strings.Join(p, "."), expression.Any, anyItem)
}
func (p path) child(key string) path { return append(slices.Clip(p), key) }
func (p path) inStatus() bool        { return len(p) > 0 && p[0] == "status" }

// within is true of outer itself, and of any field below it.
func (p path) within(outer path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

func (p path) holds(inner path) bool { return inner.within(p) }

func (p path) overlaps(other path) bool { return p.within(other) || p.holds(other) }

// field cuts a path short where it enters the items of a list, or a key that is computed.
func (p path) field() path {
	if item := slices.Index(p, expression.Any); item >= 0 {
		return p[:item]
	}
	return p
}

func (p path) get(object map[string]any) maybe {
	found := some(object)
	for _, key := range p {
		found = found.field(key)
	}
	return found
}

// put sets or removes the field. Only to set it are the objects on the way made.
func (p path) put(object map[string]any, value maybe) {
	for _, key := range p[:len(p)-1] {
		inner, isObject := object[key].(map[string]any)
		if !isObject && !value.present {
			return
		} else if !isObject {
			inner = map[string]any{}
			object[key] = inner
		}
		object = inner
	}
	value.storeIn(object, p[len(p)-1])
}

// maybe is a field's value or its absence, which null is not.
type maybe struct {
	value   any
	present bool
}

func some(value any) maybe { return maybe{value, true} }

func (m maybe) equals(other maybe) bool {
	return m.present == other.present && reflect.DeepEqual(m.value, other.value)
}

func (m maybe) object() (map[string]any, bool) {
	object, is := m.value.(map[string]any)
	return object, is
}

func (m maybe) field(key string) maybe {
	object, _ := m.object()
	value, present := object[key]
	return maybe{value, present}
}

func (m maybe) storeIn(object map[string]any, key string) {
	if delete(object, key); m.present {
		object[key] = m.value
	}
}

// encode gives nil for an absent value.
func (m maybe) encode() []byte {
	if !m.present {
		return nil
	}
	encoded, _ := json.Marshal(m.value)
	return encoded
}

func decode(encoded []byte) (m maybe) {
	m.present = json.Unmarshal(encoded, &m.value) == nil
	return m
}
