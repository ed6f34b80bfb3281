package rules

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	shortfallAnnotation = "troth.dev/not-converted"
	maxFailures         = 8
)

// Shortfall is what a converted request lacks.
type Shortfall struct {
	// From is the version that it was converted from.
	From string `json:"from"`
	// Lossy is true if what this version cannot hold is too much to keep. Storing the request would lose that.
	Lossy bool `json:"lossy,omitempty"`
	// TooMany is true if the cause of that is the number of fields, and not their size.
	TooMany bool `json:"tooMany,omitempty"`
	// Failures are fields that were left out. What they were to be made of is kept.
	Failures []Failure `json:"failures,omitempty"`
}

// Failure is a field that could not be given a value.
type Failure struct {
	// Version is the one that the field belongs to, which may be one on the way.
	Version string `json:"version"`
	// From is the neighbour of Version whose rules failed.
	From  string `json:"from"`
	Field path   `json:"field"`
	Cause string `json:"cause"`
	// Default is what the API server puts in the gap, which must not pass for the request's own value.
	Default json.RawMessage `json:"default,omitempty"`
}

// mendedIn is true if somebody has given the field a value.
func (f Failure) mendedIn(content map[string]any) bool {
	value := f.Field.get(content)
	return value.present && !value.equals(decode(f.Default))
}

// ShortfallOf gives nil unless a request still lacks something, outside its status, after its last conversion.
func ShortfallOf(request *unstructured.Unstructured) *Shortfall {
	shortfall := recorded(request)
	shortfall.Failures = slices.DeleteFunc(shortfall.Failures, func(failure Failure) bool {
		return failure.Field.inStatus() || failure.Version == request.GroupVersionKind().Version && failure.mendedIn(request.Object)
	})
	if !shortfall.Lossy && len(shortfall.Failures) == 0 {
		return nil
	}
	return &shortfall
}

// WouldLoseData is true of a request that any write would store at a version which cannot hold it.
func WouldLoseData(request *unstructured.Unstructured) bool {
	return recorded(request).Lossy && request.GetDeletionTimestamp() == nil
}

// MarkedFrom gives the version that a request was converted from, if that fell short, even if it has been mended since.
func MarkedFrom(request *unstructured.Unstructured) string { return recorded(request).From }

// String gives the first cause, and the way out.
func (s *Shortfall) String() string {
	if s.Lossy {
		limit := "256 KiB"
		if s.TooMany {
			limit = fmt.Sprintf("%d fields for each version", maxKept)
		}
		return fmt.Sprintf("too much of it fits only %s to be kept in its annotations, which may hold %s; make it smaller at %[1]s, or accept the loss by removing the annotation %[3]s", s.From, limit, shortfallAnnotation)
	}
	first := s.Failures[0]
	return fmt.Sprintf("%s has no value at %s: %s; correct the request or the Promise's conversions", first.Field, first.Version, first.Cause)
}

func recorded(request *unstructured.Unstructured) (shortfall Shortfall) {
	text, _ := path{"metadata", "annotations", shortfallAnnotation}.get(request.Object).value.(string)
	if text == "" || json.Unmarshal([]byte(text), &shortfall) != nil {
		return Shortfall{}
	}
	// Anyone who edits a request can write the annotation.
	shortfall.Failures = slices.DeleteFunc(shortfall.Failures, func(failure Failure) bool {
		return len(failure.Field) == 0 || len(checkWritable(failure.Field, nil)) > 0
	})
	return shortfall
}

// inherited gives the failures that a request still suffers from at a version: those on the way there from where they arose.
func (c *Converter) inherited(earlier Shortfall, to string) []Failure {
	return slices.DeleteFunc(slices.Clone(earlier.Failures), func(failure Failure) bool {
		route := c.route(failure.From, to)
		return len(route) == 0 || route[0].to.name != failure.Version
	})
}

// review drops the failures at a version that content, which is at that version, has a value for.
func (s *Shortfall) review(content map[string]any, at *version) {
	s.Failures = slices.DeleteFunc(s.Failures, func(failure Failure) bool {
		return failure.Version == at.name && failure.Field.get(content).present
	})
}

// add notes the failures that have left a gap in content, which is at the given version.
func (s *Shortfall) add(failures []Failure, content map[string]any, at *version) {
	for _, failure := range failures {
		known := slices.ContainsFunc(s.Failures, func(other Failure) bool { return other.Version == at.name && slices.Equal(other.Field, failure.Field) })
		if !known && !failure.Field.get(content).present && len(s.Failures) < maxFailures {
			failure.Default = failure.Field.get(at.withDefaults(content)).encode()
			s.Failures = append(s.Failures, failure)
		}
	}
}

func (s *Shortfall) record(annotations map[string]string) {
	if s.Lossy || len(s.Failures) > 0 {
		annotations[shortfallAnnotation] = string(some(s).encode())
	}
}

// gapsBefore gives the fields that the way back of a step has failed to give.
func (s *Shortfall) gapsBefore(next *step) (fields []path) {
	for _, failure := range s.Failures {
		if failure.Version == next.from.name && failure.From == next.to.name {
			fields = append(fields, failure.Field)
		}
	}
	return fields
}

// withoutDefaults opens again the gaps that defaults have filled in the content of a request at a version.
func (s *Shortfall) withoutDefaults(content map[string]any, at *version) map[string]any {
	if len(s.Failures) > 0 {
		content = runtime.DeepCopyJSON(content)
	}
	for _, failure := range s.Failures {
		if failure.Version != at.name || failure.mendedIn(content) {
			continue
		}
		// The default may be that of an object around the field.
		for depth := 1; depth < len(failure.Field); depth++ {
			parent := failure.Field[:depth]
			if schema, _ := schemaAt(at.schema, parent); schema != nil && schema.Default != nil && parent.get(content).equals(defaultOf(schema)) {
				parent.put(content, maybe{})
			}
		}
		failure.Field.put(content, maybe{})
	}
	return content
}
