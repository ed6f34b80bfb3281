package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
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
	content = earlier.withoutDefaults(content, c.versions[from])
	shortfall.Failures = c.inherited(earlier, to)
	if shortfall.review(content, c.versions[from]); len(shortfall.Failures) > 0 {
		shortfall.From = earlier.From
	}
	annotations := maps.Collect(maps.All(request.GetAnnotations()))
	delete(annotations, shortfallAnnotation)

	for _, s := range route {
		takeKept(annotations, s.from.name)
		source := origin{content: content, metadata: metadata, gaps: earlier.gapsBefore(s), marked: len(earlier.Failures) > 0, hasDefaults: s.from.name == from}
		entries := takeKept(annotations, s.to.name)
		plain, failures := s.apply(content, metadata)
		next, refused := s.restore(plain, source, entries)
		invalid := s.dropInvalid(next, content, entries)
		shortfall.review(next, s.to)
		shortfall.add(slices.Concat(failures, refused, invalid), next, s.to)

		// The API server fills in the defaults of the version that a request ends at, and of none on the way.
		entries = s.toKeep(source, next, s.to.name == to, len(shortfall.Failures) > 0)
		if len(entries) > maxKept {
			shortfall.Lossy, shortfall.TooMany = true, true
		} else {
			keep(annotations, entries)
		}
		content = next
	}

	shortfall.Lossy, shortfall.TooMany = shortfall.Lossy || earlier.Lossy, shortfall.TooMany || earlier.TooMany
	if shortfall.record(annotations); apivalidation.ValidateAnnotationsSize(annotations) != nil {
		// The API server would refuse the answer, and with it the whole list that this request is in.
		maps.DeleteFunc(annotations, func(key, _ string) bool { return isOurs(key) })
		(&Shortfall{From: from, Lossy: true}).record(annotations)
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
