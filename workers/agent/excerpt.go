package agent

import (
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/answer"
)

// identifying are the fields that every answer has.
var identifying = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "namespace"}, {"metadata", "name"}}

// excerpt copies the fields that a question asks for. None holds a Secret's value.
func (q question) excerpt(live *unstructured.Unstructured) map[string]any {
	public, _ := withoutSecrets(live.Object).(map[string]any)
	unstructured.RemoveNestedField(public, "metadata", "managedFields")
	if refOf(live).GroupKind == secretKind {
		unstructured.RemoveNestedField(public, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	}
	if q.Whole || slices.ContainsFunc(q.paths, func(path []string) bool { return len(path) == 0 }) {
		return public
	}
	chosen := map[string]any{}
	for _, path := range slices.Concat(identifying, q.paths) {
		copyField(chosen, public, path)
	}
	return chosen
}

// copyField copies the value at path, or the first on the way that is not a map. A missing one adds nothing.
func copyField(to, from map[string]any, path []string) (found bool) {
	value, found := from[path[0]]
	inner, isMap := value.(map[string]any)
	if found && isMap && len(path) > 1 {
		part, begun := to[path[0]].(map[string]any)
		if !begun {
			part = map[string]any{}
		}
		value, found = part, copyField(part, inner, path[1:])
	}
	if found {
		to[path[0]] = value
	}
	return found
}

// withoutSecrets copies a value, less the values of the Secrets that it is or holds. A string that is a Secret's manifest is masked.
func withoutSecrets(value any) any {
	switch value := value.(type) {
	case map[string]any:
		public := make(map[string]any, len(value))
		for key, field := range value {
			if value["kind"] != secretKind.Kind || key != "data" && key != "stringData" {
				public[key] = withoutSecrets(field)
			}
		}
		return public
	case []any:
		public := make([]any, len(value))
		for i, item := range value {
			public[i] = withoutSecrets(item)
		}
		return public
	case string:
		if len(secretsIn(value)) > 0 {
			return answer.Mask
		}
	}
	return value
}

// seal encrypts those of keys that a Secret has. Any other object has none.
func (i *interview) seal(live *unstructured.Unstructured, keys []string) (map[string][]byte, error) {
	r, sealed := refOf(live), map[string][]byte{}
	if r.GroupKind != secretKind || len(keys) == 0 {
		return sealed, nil
	}
	if r.namespace == systemNamespace {
		return nil, fmt.Errorf("%s: the agent's own credentials never leave the worker; use a Secret in another namespace", r)
	}
	for _, key := range keys {
		encoded, found, _ := unstructured.NestedString(live.Object, "data", key)
		if !found {
			continue
		}
		value, err := base64.StdEncoding.DecodeString(encoded)
		if err == nil {
			sealed[key], err = i.lookout.sealer.Seal(i.placement.index.Recipient, answer.Place{Placement: i.id, Namespace: r.namespace, Name: r.name, Key: key}, value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r, err)
		}
	}
	return sealed, nil
}
