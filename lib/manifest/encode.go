package manifest

import (
	"errors"
	"maps"
	"slices"

	yamlstream "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Encode writes an object as one YAML document, which Parse reads back as it was. Equal objects give equal text.
func Encode(object *unstructured.Unstructured) ([]byte, error) {
	if err := checkIdentity(object); err != nil {
		return nil, err
	}
	if object.GetKind() == "List" || object.GroupVersionKind().Group == kustomizeGroup {
		return nil, errors.New("a List or a kustomization is no object on a worker; give each object by itself")
	}
	ordered, err := inOrder(object.Object)
	if err != nil {
		return nil, err
	}
	return yamlstream.Marshal(ordered)
}

// inOrder sorts keys by their bytes. The library's order, which reads digits as numbers, is not total.
func inOrder(value any) (ordered any, err error) {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i := 0; err == nil && i < len(value); i++ {
			items[i], err = inOrder(value[i])
		}
		return items, err
	case map[string]any:
		if _, merges := value["<<"]; merges {
			return nil, errors.New("it has the key <<, which YAML takes for a merge; use another")
		}
		entries := make(yamlstream.MapSlice, len(value))
		for i, key := range slices.Sorted(maps.Keys(value)) {
			entries[i].Key = key
			if entries[i].Value, err = inOrder(value[key]); err != nil {
				return nil, err
			}
		}
		return entries, nil
	}
	return value, nil
}
