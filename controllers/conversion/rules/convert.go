package rules

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/lib/expression"
)

// Convert gives a request at another version, and leaves its argument as it is. It fails only for a version that the
// API lacks. What is wrong with the request itself is noted on the result, for ShortfallOf.
func (c *Converter) Convert(request *unstructured.Unstructured, to string) (*unstructured.Unstructured, error) {
	from := request.GroupVersionKind().Version
	if from == to {
		return request.DeepCopy(), nil
	}
	route := c.route(from, to)
	if route == nil {
		return nil, fmt.Errorf("there is no conversion from %s to %s; the versions are %s", from, to, strings.Join(c.names(), ", "))
	}
	content, result := maps.Clone(request.Object), &unstructured.Unstructured{Object: map[string]any{}}
	for _, key := range identityKeys {
		if value, present := content[key]; present {
			result.Object[key] = runtime.DeepCopyJSONValue(value)
		}
		delete(content, key)
	}
	metadata := readable(request)
	earlier, shortfall := recorded(request), Shortfall{From: from}
	content = earlier.withoutDefaults(content, from)
	annotations := maps.Collect(maps.All(request.GetAnnotations()))
	delete(annotations, shortfallAnnotation)

	for _, s := range route {
		takeKept(annotations, s.from.name)
		plain, failures := s.apply(content, metadata)
		gaps := earlier.fieldsAt(s.from.name)
		next, refused := s.restore(plain, content, metadata, takeKept(annotations, s.to.name), gaps)
		derived, _ := s.back.apply(next, metadata)
		if !keep(annotations, s.from.name, content, derived, gaps) {
			shortfall.Lossy = true
		}
		for _, failure := range append(failures, refused...) {
			if !failure.Field.get(next).present && len(shortfall.Failures) < maxFailures {
				if schema, _ := schemaAt(s.to.schema, failure.Field); schema != nil && schema.Default != nil {
					failure.Default = defaultOf(schema).encode()
				}
				shortfall.Failures = append(shortfall.Failures, failure)
			}
		}
		content = next
	}

	shortfall.Lossy = shortfall.Lossy || earlier.Lossy
	if shortfall.record(annotations); apivalidation.ValidateAnnotationsSize(annotations) != nil {
		// The API server would refuse the answer, and with it the whole list that this request is in.
		maps.DeleteFunc(annotations, func(key, _ string) bool { return isOurs(key) })
		Shortfall{From: from, Lossy: true}.record(annotations)
		makeRoom(annotations)
	}
	maps.Copy(result.Object, content)
	result.SetAPIVersion(c.group + "/" + to)
	if result.SetAnnotations(nil); len(annotations) > 0 {
		result.SetAnnotations(annotations)
	}
	return result, nil
}

func isOurs(annotation string) bool {
	return annotation == shortfallAnnotation || strings.HasPrefix(annotation, keptPrefix)
}

// makeRoom drops the largest annotations of a lossy result, until its mark fits.
func makeRoom(annotations map[string]string) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(annotations)), isOurs)
	slices.SortStableFunc(keys, func(a, b string) int { return len(annotations[b]) - len(annotations[a]) })
	for ; len(keys) > 0 && apivalidation.ValidateAnnotationsSize(annotations) != nil; keys = keys[1:] {
		delete(annotations, keys[0])
	}
}

func readable(request *unstructured.Unstructured) map[string]any {
	metadata := map[string]any{}
	for _, key := range readableMetadata {
		path{"metadata", key}.get(request.Object).storeIn(metadata, key)
	}
	if annotations, has := some(metadata).field("annotations").object(); has {
		annotations = maps.Clone(annotations)
		maps.DeleteFunc(annotations, func(key string, _ any) bool { return isOurs(key) })
		maybe{annotations, len(annotations) > 0}.storeIn(metadata, "annotations")
	}
	return metadata
}

// apply converts a request's content by the rules alone. A rule whose input is missing
// gives nothing, since fields are optional and server-side apply converts parts of requests.
func (s *step) apply(content, metadata map[string]any) (map[string]any, []Failure) {
	result, _ := fit(content, s.to.schema).object()
	if result == nil {
		result = map[string]any{}
	}
	for _, at := range s.mentioned() {
		at.put(result, maybe{})
	}
	request := maps.Clone(content)
	request["metadata"] = metadata
	scope := s.env.NewScope(map[string]any{variable: request})
	var failures []Failure
	for _, one := range s.set {
		value, err := s.evaluate(one, scope, request)
		if err != nil {
			failures = append(failures, Failure{Version: s.to.name, Field: one.path, Cause: err.Error()})
		}
		if value.present {
			one.path.put(result, value)
		}
	}
	return result, failures
}

func (s *step) evaluate(one assignment, scope *expression.Scope, request map[string]any) (maybe, error) {
	value, present, err := one.value.Render(scope)
	if failure := (*expression.Error)(nil); errors.As(err, &failure) && failure.Missing && one.lacksInput(request) {
		return maybe{}, nil
	}
	if err != nil || !present {
		return maybe{}, err
	}
	schema, _ := schemaAt(s.to.schema, one.path)
	fitted := fit(value, schema)
	if !fitted.present && value != nil {
		return fitted, fmt.Errorf("its rule in %s yields %s, which does not fit the type %s", s.at, celName(value), describe(schema))
	}
	return fitted, nil
}

// lacksInput tells a field that the request does not have from a key that a rule's own table does not.
func (a assignment) lacksInput(request map[string]any) bool {
	for _, one := range a.value.Expressions {
		for _, reference := range one.References {
			read := path(reference.Path)
			if computed := slices.Index(read, expression.Any); computed >= 0 {
				read = read[:computed]
			}
			if input := read.get(request); !input.present || input.equals(some([]any{})) {
				return true
			}
		}
	}
	return false
}
