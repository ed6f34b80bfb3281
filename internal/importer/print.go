package importer

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/draft"
)

// Keys are printed as people write them: what names a thing first, its bulk last, and the rest in the order of the alphabet.
var (
	firstKeys = []string{"apiVersion", "kind", "id", "name", "namespace", "metadata", "description", "type", "image", "sync", "secretName", "includeWhen"}
	lastKeys  = []string{"properties", "additionalProperties", "items", "schema", "spec", "template", "status", "connectionDetails"}
)

func rank(key string) int {
	if at := slices.Index(firstKeys, key); at >= 0 {
		return at - len(firstKeys)
	}
	return slices.Index(lastKeys, key) + 1
}

func printPromise(promise *api.Promise) ([]byte, error) {
	var fields any
	if err := json.Unmarshal(draft.Raw(promise).Raw, &fields); err != nil {
		return nil, err
	}
	root, err := nodeOf(fields)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err = cmp.Or(encoder.Encode(root), encoder.Close())
	return text.Bytes(), err
}

func nodeOf(value any) (*yaml.Node, error) {
	node := &yaml.Node{}
	var children []any
	switch value := value.(type) {
	case map[string]any:
		node.Kind = yaml.MappingNode
		for _, key := range slices.SortedFunc(maps.Keys(value), func(a, b string) int { return cmp.Or(rank(a)-rank(b), strings.Compare(a, b)) }) {
			children = append(children, key, value[key])
		}
	case []any:
		node.Kind, children = yaml.SequenceNode, value
	case string:
		// The library misprints a block that starts with space, and leaves the merge key bare.
		if value == "<<" || strings.IndexFunc(value, unicode.IsSpace) == 0 {
			return &yaml.Node{Kind: yaml.ScalarNode, Style: yaml.DoubleQuotedStyle, Value: value}, nil
		}
		return node, node.Encode(value)
	default:
		return node, node.Encode(value)
	}
	for _, child := range children {
		item, err := nodeOf(child)
		if err != nil {
			return nil, err
		}
		node.Content = append(node.Content, item)
	}
	return node, nil
}
