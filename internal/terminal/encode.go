package terminal

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"

	"sigs.k8s.io/yaml"
)

// JSON writes a value, indented. Whatever Text would escape is a JSON escape, so the value is unchanged.
func JSON(out io.Writer, value any) error {
	encoded, err := marshal(value)
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

// YAML writes a value by its JSON names. The encoder escapes control characters.
func YAML(out io.Writer, value any) error {
	encoded, err := marshal(value)
	if err == nil {
		encoded, err = yaml.JSONToYAML(encoded)
	}
	if err == nil {
		_, err = out.Write(encoded)
	}
	return err
}

func marshal(value any) ([]byte, error) {
	var raw, clean bytes.Buffer
	encoder := json.NewEncoder(&raw)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	for _, letter := range raw.String() {
		if letter > '~' && unicode.In(letter, unicode.Cc, unicode.Bidi_Control) {
			fmt.Fprintf(&clean, `\u%04x`, letter)
		} else {
			clean.WriteRune(letter)
		}
	}
	return clean.Bytes(), nil
}
