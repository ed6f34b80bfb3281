package rules

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/names"
)

const (
	// keptPrefix starts the annotations that hold what a version cannot. There is one for each field,
	// because server-side apply finds out what to remove by comparing sets of fields across versions.
	keptPrefix = "troth.dev/kept-"
	// More differences than fewKept are kept as the objects that hold them, of which a version may have maxKept.
	fewKept, maxKept = 64, 512
	// The objects that hold them are never shallower than the fields of spec and status.
	minKeptDepth, maxKeptDepth = 2, 8
)

// KeptOf gives the annotations in which a request holds what its version cannot.
func KeptOf(request *unstructured.Unstructured) map[string]string {
	annotations := request.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool { return !strings.HasPrefix(key, keptPrefix) })
	return annotations
}

// kept is a field that the way back to its version would not give as it was.
type kept struct {
	derivation

	Version string          `json:"version"`
	Field   path            `json:"field"`
	Was     json.RawMessage `json:"was,omitempty"`
	// Defaulted is the derivation once the API server has filled in defaults, if that differs. So a default is no edit.
	Defaulted *derivation `json:"defaulted,omitempty"`
	// WhileMarked is true if Defaulted counts only while the request is marked as not converted. Removing the mark accepts the defaults.
	WhileMarked bool `json:"whileMarked,omitempty"`
}

// derivation is what the way back gave for a field. An edit shows as a change to it.
type derivation struct {
	Derived json.RawMessage `json:"derived,omitempty"`
	// Inputs is a hash of the fields that the rules read for it. It shows an edit from which they derive the same.
	Inputs string `json:"inputs,omitempty"`
}

// origin is the request that a step converts.
type origin struct {
	content, metadata map[string]any
	// gaps are the fields that a rule has failed to give content.
	gaps []path
	// marked is true if a rule has failed at any version.
	marked bool
	// hasDefaults is true at the version that the request came at.
	hasDefaults bool
}

// lacks is true of a field that a rule failed to give, which is not one that somebody removed.
func (o origin) lacks(at path) bool {
	return !at.get(o.content).present && slices.ContainsFunc(o.gaps, at.overlaps)
}

// had is true if the field had, when it was kept, the value that it has in content.
func (k kept) had(at path, content map[string]any) bool {
	earlier := map[string]any{}
	k.Field.put(earlier, decode(k.Was))
	return at.within(k.Field) && at.get(earlier).equals(at.get(content))
}

// inputs hashes what the step's rules read for a field. It is empty if they read nothing.
func (s *step) inputs(at path, content, metadata map[string]any) string {
	reads, request := s.readsFor(at), withMetadata(content, metadata)
	if len(reads) == 0 {
		return ""
	}
	values := make([]string, len(reads))
	for i, read := range reads {
		values[i] = string(read.get(request).encode())
	}
	return names.ID(values...)
}

// toKeep says how source differs from what the way back derives from next, before and after next gets its defaults if it will.
func (s *step) toKeep(source origin, next map[string]any, getsDefaults, marked bool) (entries []kept) {
	derived, _ := s.back.apply(next, source.metadata)
	filled, derivedFilled := next, derived
	if getsDefaults {
		if filled = s.to.withDefaults(next); !some(filled).equals(some(next)) {
			derivedFilled, _ = s.back.apply(filled, source.metadata)
		}
	}
	// An invalid value is noted even if it would come back, so that it is not taken for a new one then.
	var invalid []path
	for _, one := range s.from.invalidFields(source.content) {
		invalid = append(invalid, one.at)
	}
	var found []path
	for depth := maxKeptDepth; depth >= minKeptDepth; depth-- {
		found = slices.Concat(differences(nil, some(source.content), some(derived), depth), differences(nil, some(source.content), some(derivedFilled), depth))
		for _, at := range invalid {
			found = append(found, at[:min(depth, len(at))])
		}
		if found = outermost(found); len(found) <= fewKept {
			break
		}
	}
	for _, at := range slices.DeleteFunc(found, source.lacks) {
		// The default that has filled a gap, however far from the failure, must not come back as the request's own value.
		if schema, _ := schemaAt(s.from.schema, at); source.marked && source.hasDefaults && schema != nil && schema.Default != nil &&
			!at.get(derived).present && at.get(source.content).equals(defaultOf(schema)) {
			continue
		}
		entry := kept{Version: s.from.name, Field: at, Was: at.get(source.content).encode()}
		entry.derivation = derivation{at.get(derived).encode(), s.back.inputs(at, next, source.metadata)}
		if inputs := s.back.inputs(at, filled, source.metadata); inputs != entry.Inputs || !at.get(derivedFilled).equals(at.get(derived)) {
			entry.Defaulted, entry.WhileMarked = &derivation{at.get(derivedFilled).encode(), inputs}, marked
		}
		entries = append(entries, entry)
	}
	return entries
}

// outermost leaves out the fields that are within another.
func outermost(fields []path) (outer []path) {
	slices.SortFunc(fields, slices.Compare)
	for _, at := range fields {
		if len(outer) == 0 || !at.within(outer[len(outer)-1]) {
			outer = append(outer, at)
		}
	}
	return outer
}

func keep(annotations map[string]string, entries []kept) {
	for _, entry := range entries {
		annotations[keptPrefix+names.ID(append([]string{entry.Version}, entry.Field...)...)] = string(some(entry).encode())
	}
}

// takeKept removes from annotations what is kept for a version, and gives it.
func takeKept(annotations map[string]string, version string) (entries []kept) {
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		var entry kept
		if strings.HasPrefix(key, keptPrefix) && json.Unmarshal([]byte(annotations[key]), &entry) == nil && entry.Version == version {
			delete(annotations, key)
			if len(entry.Field) > 0 && len(entries) < maxKept {
				entries = append(entries, entry)
			}
		}
	}
	return entries
}
