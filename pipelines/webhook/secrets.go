package webhook

import (
	"encoding/base64"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/manifest"
)

const secretKind = "Secret"

// publishedChildren are the source of Secret values, which never come back from a worker.
func (e *evaluation) publishedChildren(of api.Observation) map[childKey]*unstructured.Unstructured {
	file := fileOf(api.ChildResource{APIVersion: of.APIVersion, Resource: of.Resource})
	// Containers may have written anything to this file before the pipeline had a hook.
	objects, _ := manifest.Parse(map[string][]byte{file: e.before.Files[file]})
	children := map[childKey]*unstructured.Unstructured{}
	for _, object := range objects {
		children[keyOf(object.Unstructured)] = object.Unstructured
	}
	return children
}

// lacksValues reports whether the agent may have kept back a part of what it observed.
func lacksValues(observed any) bool {
	switch observed := observed.(type) {
	case map[string]any:
		return observed["kind"] == secretKind || slices.ContainsFunc(slices.Collect(maps.Values(observed)), lacksValues)
	case []any:
		return slices.ContainsFunc(observed, lacksValues)
	}
	return observed == answer.Mask
}

// restoreValues puts those parts back, so that a hook which returns a child as it sees it loses none.
func restoreValues(observed, published any) any {
	switch observed := observed.(type) {
	case map[string]any:
		fields, _ := published.(map[string]any)
		for key, value := range fields {
			if seen, found := observed[key]; found {
				observed[key] = restoreValues(seen, value)
			} else if observed["kind"] == secretKind && (key == "data" || key == "stringData") {
				observed[key] = value
			}
		}
	case []any:
		items, _ := published.([]any)
		for i := range min(len(observed), len(items)) {
			observed[i] = restoreValues(observed[i], items[i])
		}
	case string:
		if observed == answer.Mask {
			return published
		}
	}
	return observed
}

// foldStringData does to a Secret what an API server would.
func foldStringData(secret *unstructured.Unstructured) {
	data, _, _ := unstructured.NestedMap(secret.Object, "data")
	plain, _, _ := unstructured.NestedStringMap(secret.Object, "stringData")
	if data == nil {
		data = map[string]any{}
	}
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	if delete(secret.Object, "stringData"); len(data) > 0 {
		secret.Object["data"] = data
	}
}
