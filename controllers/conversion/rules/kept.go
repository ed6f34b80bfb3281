package rules

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/lib/names"
)

const (
	// keptPrefix starts the annotations that hold what a version cannot. There is one for each field,
	// because server-side apply finds out what to remove by comparing sets of fields across versions.
	keptPrefix = "troth.dev/kept-"
	// maxKept is for one version. More differences than this are kept as the objects that hold them.
	maxKept = 64
	// The objects that hold them are never shallower than the fields of spec and status.
	minKeptDepth, maxKeptDepth = 2, 8
)

// kept is a field that the way back to its version would not give as it was.
type kept struct {
	Version string `json:"version"`
	Field   path   `json:"field"`
	// Was is the field's value, and Derived what the way back gave. An edit shows as a change to that.
	Was     json.RawMessage `json:"was,omitempty"`
	Derived json.RawMessage `json:"derived,omitempty"`
}

// keep records in annotations how content differs from what the way back derives, but for the fields to skip.
// It is false if there are too many differences.
func keep(annotations map[string]string, version string, content, derived map[string]any, skip []path) bool {
	for depth := maxKeptDepth; depth >= minKeptDepth; depth-- {
		found := differences(nil, some(content), some(derived), depth)
		if len(found) > maxKept {
			continue
		}
		for _, at := range found {
			// A field that a rule failed to give is not one that somebody removed.
			if !at.get(content).present && slices.ContainsFunc(skip, at.holds) {
				continue
			}
			entry := kept{Version: version, Field: at, Was: at.get(content).encode(), Derived: at.get(derived).encode()}
			annotations[keptPrefix+names.ID(append([]string{version}, at...)...)] = string(some(entry).encode())
		}
		return true
	}
	return false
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

// restore puts what was kept into plain, which the rules have made of source. gaps are the fields that a rule has failed to give source.
func (s *step) restore(plain, source, metadata map[string]any, entries []kept, gaps []path) (map[string]any, []Failure) {
	entries = slices.DeleteFunc(entries, func(entry kept) bool { return !s.mayRestore(entry.Field, plain) })
	if len(entries) == 0 {
		return plain, nil
	}
	faults := s.to.faults(plain)
	newFault := func(candidate map[string]any) string {
		fresh := slices.DeleteFunc(s.to.faults(candidate), func(fault string) bool { return slices.Contains(faults, fault) })
		if len(fresh) == 0 {
			return ""
		}
		return slices.Min(fresh)
	}
	back, _ := s.back.apply(plain, metadata)
	// undoes is true if a candidate would read back otherwise than source does, where plain would not.
	undoes := func(candidate map[string]any) bool {
		after, _ := s.back.apply(candidate, metadata)
		return slices.ContainsFunc(differences(nil, some(after), some(back), maxKeptDepth), func(at path) bool {
			// A rule that has been mended since may fill its gap.
			isGap := !at.get(source).present && slices.ContainsFunc(gaps, at.holds)
			return !isGap && at.get(back).equals(at.get(source))
		})
	}
	if all := s.restored(plain, entries...); newFault(all) == "" && !undoes(all) {
		return all, nil
	}
	var failures []Failure
	result := plain
	for _, entry := range entries {
		candidate, parent := s.restored(result, entry), entry.Field[:len(entry.Field)-1]
		switch fault := newFault(candidate); {
		case undoes(candidate):
		case fault == "":
			result = candidate
		case parent.get(plain).present && len(entry.Was) > 0:
			failures = append(failures, Failure{Version: s.to.name, Field: entry.Field, Cause: "the value that an annotation keeps for it is not valid: " + fault})
		}
	}
	return result, failures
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

func (s *step) restored(content map[string]any, entries ...kept) map[string]any {
	result := runtime.DeepCopyJSON(content)
	for _, entry := range entries {
		schema, held := schemaAt(s.to.schema, entry.Field)
		if !held {
			continue
		}
		merged := merge(decode(entry.Derived), entry.Field.get(result), decode(entry.Was), schema)
		if fitted := fit(merged.value, schema); !merged.present {
			entry.Field.put(result, merged)
		} else if fitted.present {
			entry.Field.put(result, fitted)
		}
	}
	return result
}
