package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"

	stream "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"
)

// Marshal writes each value as a YAML document, with the fields that encoding/json gives it, in sorted order.
// Kubernetes' own types work, if their apiVersion and kind are set. Any text stays text, which a template does not ensure.
func Marshal(values ...any) ([]byte, error) {
	documents := make([][]byte, len(values))
	for i, value := range values {
		// Reading JSON as YAML, as the library would, changes some characters.
		var plain any
		err := convert(value, &plain)
		if err == nil {
			plain, err = sorted(plain)
		}
		if err == nil {
			documents[i], err = stream.Marshal(plain)
		}
		if err != nil {
			return nil, fmt.Errorf("writing document %d as YAML: %w", i+1, err)
		}
	}
	return bytes.Join(documents, []byte("---\n")), nil
}

func convert(value, into any) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	return decoder.Decode(into)
}

// sorted fixes the order of keys. The library's own can differ from one run to the next.
func sorted(value any) (_ any, err error) {
	switch value := value.(type) {
	case []any:
		for i := 0; err == nil && i < len(value); i++ {
			value[i], err = sorted(value[i])
		}
	case map[string]any:
		if _, merges := value["<<"]; merges {
			return nil, errors.New(`YAML reads the key "<<" as a merge; use another`)
		}
		items := stream.MapSlice{}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			item, err := sorted(value[key])
			if err != nil {
				return nil, err
			}
			items = append(items, stream.MapItem{Key: key, Value: item})
		}
		return items, nil
	}
	return value, err
}

func writeYAML(file string, value any) error {
	text, err := Marshal(value)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return writeFile(file, text)
}

// readEarlier reads what an earlier container wrote, if it did.
func readEarlier(file string, into any) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = yaml.Unmarshal(text, into)
	}
	if err != nil {
		return fmt.Errorf("reading what an earlier container wrote to %s: %w", file, err)
	}
	return nil
}
