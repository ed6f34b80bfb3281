package webhook

import (
	"encoding/base64"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

// publishedSecrets are the source of a child's values, which never come back from a worker.
func (e *evaluation) publishedSecrets() map[childKey]*unstructured.Unstructured {
	file := fileOf(api.ChildResource{APIVersion: "v1", Resource: "secrets"})
	// Containers may have written anything to this file before the pipeline had a hook.
	objects, _ := manifest.Parse(map[string][]byte{file: e.before.Files[file]})
	secrets := map[childKey]*unstructured.Unstructured{}
	for _, object := range objects {
		secrets[keyOf(object.Unstructured)] = object.Unstructured
	}
	return secrets
}

// copyValues gives a Secret the data that an API server would make of the published one.
func copyValues(secret, published *unstructured.Unstructured) {
	data := map[string]any{}
	encoded, _, _ := unstructured.NestedStringMap(published.Object, "data")
	for key, value := range encoded {
		data[key] = value
	}
	plain, _, _ := unstructured.NestedStringMap(published.Object, "stringData")
	for key, value := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(value))
	}
	if len(data) > 0 {
		secret.Object["data"] = data
	}
}
