package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/expression"
)

// apply converts a request's content by the rules alone. A rule whose input is missing
// gives nothing, since fields are optional and server-side apply converts parts of requests.
func (s *step) apply(content, metadata map[string]any) (map[string]any, []Failure) {
	var carried fitting
	result, _ := carried.fit(nil, content, s.to.schema).object()
	if result == nil {
		result = map[string]any{}
	}
	mentioned := s.mentioned()
	for _, at := range mentioned {
		at.put(result, maybe{})
	}
	var failures []Failure
	for _, one := range carried.mismatches {
		if !slices.ContainsFunc(mentioned, one.at.overlaps) {
			failures = append(failures, s.failure(one.at.field(), fmt.Sprintf("%s has no rule for it, and %s", s.at, one)))
		}
	}
	for _, at := range s.ensure {
		if !at.get(result).present {
			at.put(result, some(map[string]any{}))
		}
	}
	request := withMetadata(content, metadata)
	scope := s.env.NewScope(map[string]any{variable: request})
	for _, one := range s.set {
		value, err := s.evaluate(one, scope, request)
		if err != nil {
			failures = append(failures, s.failure(one.path, err.Error()))
		}
		if value.present {
			one.path.put(result, value)
		}
	}
	return result, failures
}

func (s *step) failure(at path, cause string) Failure {
	return Failure{Version: s.to.name, From: s.from.name, Field: at, Cause: cause}
}

func withMetadata(content, metadata map[string]any) map[string]any {
	request := maps.Clone(content)
	request["metadata"] = metadata
	return request
}

func (s *step) evaluate(one assignment, scope *expression.Scope, request map[string]any) (maybe, error) {
	value, present, err := one.value.Render(scope)
	if failure := (*expression.Error)(nil); errors.As(err, &failure) && (failure.Absent || one.indexesNothing(failure, request)) {
		return maybe{}, nil
	}
	if err != nil || !present {
		return maybe{}, err
	}
	schema, _ := schemaAt(s.to.schema, one.path)
	var result fitting
	fitted := result.fit(one.path, value, schema)
	if len(result.mismatches) > 0 {
		return maybe{}, fmt.Errorf("the result of its rule in %s does not fit: %s", s.at, result.mismatches[0])
	}
	if len(result.unknown) == 0 {
		return fitted, nil
	}
	// A key that comes from the request is a field that only its own version has. Any other is the rule's mistake.
	given := map[string]bool{}
	for _, read := range one.reads() {
		collectKeys(read.get(request).value, given)
	}
	for _, at := range result.unknown {
		if !given[at[len(at)-1]] {
			return maybe{}, fmt.Errorf("its rule in %s yields %s, which %s does not have", s.at, at, s.to.name)
		}
	}
	return fitted, nil
}

func collectKeys(value any, keys map[string]bool) {
	switch value := value.(type) {
	case map[string]any:
		for key, entry := range value {
			keys[key] = true
			collectKeys(entry, keys)
		}
	case []any:
		for _, item := range value {
			collectKeys(item, keys)
		}
	}
}

// indexesNothing is true if a rule has failed for want of an item in an empty list of the request.
func (a assignment) indexesNothing(failure *expression.Error, request map[string]any) bool {
	index, outOfBounds := strings.CutPrefix(failure.Cause.Error(), "index out of bounds: ")
	for _, one := range a.value.Expressions {
		if !outOfBounds || one.Source != failure.Source {
			continue
		}
		for _, reference := range one.References {
			list := path(reference.Path).field()
			// A loop over an empty list cannot fail, and only leaves no first item.
			looped := slices.ContainsFunc(one.References, func(other expression.Reference) bool { return other.Outline && slices.Equal(other.Path, list) })
			if list.get(request).equals(some([]any{})) && (!looped || index == "0") {
				return true
			}
		}
	}
	return false
}

// reads are the fields of the request that a rule depends on.
func (a assignment) reads() (fields []path) {
	for _, one := range a.value.Expressions {
		for _, reference := range one.References {
			fields = append(fields, path(reference.Path).field())
		}
	}
	return fields
}

// readsFor gives the fields that the rules for a field, or for any part of it, depend on.
func (s *step) readsFor(at path) (fields []path) {
	for _, one := range s.set {
		if one.path.overlaps(at) {
			fields = append(fields, one.reads()...)
		}
	}
	return fields
}
