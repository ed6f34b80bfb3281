// Package sops finds the Kubernetes Secrets in files, and writes and reads them
// in the format of SOPS, with age keys. What it writes depends only on what it is
// given, so nothing has to be remembered. Its errors never quote a value.
package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/manifest"
)

// document is one of a file's, in JSON's types.
type document = map[string]any

const metadataKey = "sops"

// metadata is the part of a document's sops field that concerns age.
type metadata struct {
	Age          []wrappedKey `json:"age"`
	LastModified string       `json:"lastmodified"`
	MAC          string       `json:"mac"`
	Version      string       `json:"version"`
	// At most one of these says which keys' values are encrypted.
	EncryptedRegex    string `json:"encrypted_regex,omitempty"`
	UnencryptedRegex  string `json:"unencrypted_regex,omitempty"`
	EncryptedSuffix   string `json:"encrypted_suffix,omitempty"`
	UnencryptedSuffix string `json:"unencrypted_suffix,omitempty"`
}

// wrappedKey is a file's data key, for one recipient.
type wrappedKey struct {
	Recipient string `json:"recipient"`
	Enc       string `json:"enc"`
}

// isEncrypted applies Flux's test.
func isEncrypted(doc document) bool {
	fields, _ := doc[metadataKey].(document)
	mac, _ := fields["mac"].(string)
	return mac != ""
}

func convert(from, to any) error {
	encoded, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(encoded, to)
}

// parse gives a file's documents. The items of a List count as such, because kustomize
// takes Lists apart before Flux decrypts, and an encrypted value is bound to its place.
func parse(name string, content []byte) ([]document, error) {
	values, err := manifest.Documents(name, content)
	if err != nil && isJSON(name) && bytes.Contains(content, []byte(ciphertextPrefix)) {
		values, err = manifest.Documents("", content) // See format.
	}
	if err != nil {
		return nil, err
	}
	return flatten(nil, values)
}

func flatten(docs []document, values []any) (_ []document, err error) {
	for _, value := range values {
		doc, isMapping := value.(document)
		if !isMapping {
			return nil, errors.New("a document is not a mapping")
		}
		kind, _ := doc["kind"].(string)
		items, hasItems := doc["items"].([]any)
		itemKind, isList := strings.CutSuffix(kind, "List")
		fields, _ := doc["metadata"].(document)
		if !isList || !hasItems || isEncrypted(doc) || itemKind != "" && fields["name"] != nil {
			docs = append(docs, doc)
			continue
		}
		for _, item := range items {
			// The API server leaves the kind out of the items of a SecretList.
			if item, isMapping := item.(document); isMapping && item["kind"] == nil {
				item["apiVersion"], item["kind"] = doc["apiVersion"], itemKind
			}
		}
		if docs, err = flatten(docs, items); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func isJSON(name string) bool { return strings.EqualFold(path.Ext(name), ".json") }

// format writes keys in the order of rewrite. JSON cannot hold several documents, so those are always YAML.
func format(name string, docs []document) ([]byte, error) {
	if isJSON(name) && len(docs) == 1 {
		content, err := json.MarshalIndent(docs[0], "", "  ")
		return append(content, '\n'), err
	}
	parts := make([][]byte, len(docs))
	for i, doc := range docs {
		var err error
		if parts[i], err = manifest.MarshalSorted(doc); err != nil {
			return nil, err
		}
	}
	return bytes.Join(parts, []byte("---\n")), nil
}

// rewrite replaces, in the order of their keys, the scalars below value that are not null. As in SOPS, a path has no list positions.
func rewrite(value any, at []string, replace func(at []string, scalar any) any) any {
	switch value := value.(type) {
	case nil:
	case document:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = rewrite(value[key], append(at, key), replace)
		}
	case []any:
		for i := range value {
			value[i] = rewrite(value[i], at, replace)
		}
	default:
		return replace(at, value)
	}
	return value
}
