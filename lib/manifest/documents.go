package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"path"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// documents yields each document of a file as JSON's types, with whole numbers
// as int64. It stops after an error. What they expand to is taken from left.
func documents(name string, content []byte, left *budget) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		text, err := asUTF8(content)
		if err != nil {
			yield(nil, err)
			return
		}
		left.startFile(len(text))
		read := yamlDocuments
		if isJSON(name, text) {
			read = jsonDocuments
		}
		for next := read(text, left); ; {
			document, err := next()
			if errors.Is(err, io.EOF) || !yield(document, err) || err != nil {
				return
			}
		}
	}
}

// isJSON matters because the YAML parser refuses some of JSON's escapes.
func isJSON(name string, text []byte) bool {
	return strings.EqualFold(path.Ext(name), ".json") || json.Valid(text)
}

func asUTF8(content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	// After a second byte order mark the YAML parser would read UTF-16, which the limits do not count.
	if err != nil || bytes.HasPrefix(text, []byte{0xff, 0xfe}) || bytes.HasPrefix(text, []byte{0xfe, 0xff}) {
		return nil, errors.New("is not text; save it as UTF-8")
	}
	return text, nil
}

func jsonDocuments(text []byte, left *budget) func() (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	return func() (document any, _ error) {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		syntax, malformed := errors.AsType[*json.SyntaxError](err)
		var marks meter
		switch marks.count(raw); {
		case errors.Is(err, io.EOF):
			return nil, err
		case malformed && strings.Contains(syntax.Error(), "exceeded max depth"):
			return nil, errTooDeep
		case malformed:
			before := text[:min(int(syntax.Offset), len(text))]
			return nil, fmt.Errorf("invalid JSON: line %d; look for a comment, or a stray or missing comma or quote", 1+bytes.Count(before, []byte("\n")))
		case err != nil:
			return nil, errors.New("invalid JSON: the file ends in the middle of a value")
		case marks.entries > maxEntries:
			return nil, errTooDense
		case utiljson.Unmarshal(raw, &document) != nil:
			return nil, errors.New("holds a number that is too large; put it in quotes")
		}
		return document, left.spendAll(document, 0)
	}
}

// Documents gives a file's documents that are not empty, whatever they hold, read as kubectl reads them.
func Documents(name string, content []byte) ([]any, error) {
	return allDocuments(name, content, newBudget(maxBytes, errTooLarge))
}

func allDocuments(name string, content []byte, left *budget) ([]any, error) {
	var all []any
	for document, err := range documents(name, content, left) {
		if err != nil {
			return nil, err
		}
		if document != nil {
			all = append(all, document)
		}
	}
	return all, nil
}
