package agent

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/troth-platform/troth/lib/manifest"
)

// maxEmbedded is how many strings deep a Secret's values are looked for.
const maxEmbedded = 3

// secretsIn gives, in base64, the values of the Secrets in decoded YAML: at any depth, and in strings that are manifests.
func secretsIn(decoded any) (values []string) {
	// An alias repeats a string at no cost to its writer, so each is read once for each depth.
	read := map[string]int{}
	var search func(value any, secret bool, embedded int)
	search = func(value any, secret bool, embedded int) {
		switch value := value.(type) {
		case map[string]any:
			for key, field := range value {
				search(field, secret || value["kind"] == secretKind.Kind && (key == "data" || key == "stringData"), embedded)
			}
		case []any:
			for _, item := range value {
				search(item, secret, embedded)
			}
		case nil:
		default:
			if secret {
				text := fmt.Append(nil, value)
				values = append(values, base64.StdEncoding.EncodeToString(text))
				if decoded, err := base64.StdEncoding.DecodeString(string(text)); err == nil {
					values = append(values, base64.StdEncoding.EncodeToString(decoded))
				}
			} else if text, _ := value.(string); read[text] < maxEmbedded-embedded && strings.Contains(text, secretKind.Kind) && strings.Contains(text, "kind") {
				read[text] = maxEmbedded - embedded
				documents, _ := manifest.Documents("", []byte(text))
				search(documents, false, embedded+1)
			}
		}
	}
	search(decoded, false, 0)
	return values
}
