package manifest

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	yamlstream "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const mergeKey = "<<"

// Encode writes an object as one YAML document, which Parse reads back as it was. Equal objects give equal text.
func Encode(object *unstructured.Unstructured) ([]byte, error) {
	if err := checkIdentity(object); err != nil {
		return nil, err
	}
	if object.GetKind() == "List" || object.GroupVersionKind().Group == kustomizeGroup {
		return nil, errors.New("a List or a kustomization is no object on a worker; give each object by itself")
	}
	return MarshalSorted(object.Object)
}

// Marshal writes a value in JSON's types as YAML, with keys in the order in which kubectl and Kratix write them.
// It refuses one that would exceed limit bytes, or that Parse would refuse for its depth.
func Marshal(value any, limit int) ([]byte, error) {
	return marshal(value, newBudget(limit, fmt.Errorf("it takes more than %d MiB as YAML; make it smaller, or nest it less", limit>>20)), false)
}

// MarshalSorted is Marshal with keys sorted by their bytes. The library's order, which reads digits as numbers, is not total.
func MarshalSorted(value any) ([]byte, error) {
	return marshal(value, newBudget(maxBytes, errTooLarge), true)
}

func marshal(value any, left *budget, sorted bool) ([]byte, error) {
	if err := left.spendAll(value, 0); err != nil {
		return nil, err
	}
	// The library writes the key << bare, which is read as a merge. It is given a name that the value cannot hold instead.
	var standIn string
	rename := func(key string) string {
		if key != mergeKey {
			return key
		}
		if standIn == "" {
			standIn = fmt.Sprintf("%s%x", mergeKey, sha256.Sum256(fmt.Append(nil, value)))
		}
		return standIn
	}
	text, err := yamlstream.Marshal(rekeyed(value, rename, sorted))
	if standIn != "" {
		text = bytes.ReplaceAll(text, []byte(standIn), []byte(strconv.Quote(mergeKey)))
	}
	return text, err
}

func rekeyed(value any, rename func(string) string, sorted bool) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i := range value {
			items[i] = rekeyed(value[i], rename, sorted)
		}
		return items
	case map[string]any:
		if sorted {
			entries := make(yamlstream.MapSlice, len(value))
			for i, key := range slices.Sorted(maps.Keys(value)) {
				entries[i] = yamlstream.MapItem{Key: rename(key), Value: rekeyed(value[key], rename, sorted)}
			}
			return entries
		}
		entries := make(map[string]any, len(value))
		for key, field := range value {
			entries[rename(key)] = rekeyed(field, rename, sorted)
		}
		return entries
	}
	return value
}
