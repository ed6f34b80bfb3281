package manifest_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	yamlstream "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/manifest"
)

var seeds = []string{
	clean, second, firstJSON, secret + "!!binary gIE=",
	`{apiVersion: v1, kind: A, metadata: {name: a}, "<<": {b: c}, d: {<<: {e: f}}}`,
	"apiVersion: v1\nkind: A\nmetadata: &m {name: a}\nspec: [*m, {<<: *m, x: 1}] # &c *c\n",
	"{apiVersion: v1, kind: A, metadata: {name: a}, n: [1.0, 1e3, 1e21, -0.0, 0x1f, 0o7, 9223372036854775808, 1_000, 2001-01-01], 1.5: a, yes: ~, 7: b}",
	"# head\na: &x\n  # inner\n  - b # line\n\n  - ? c\n    : |\n      d\ne: *x\nf: [*x, # g\n  h: i]\n",
	"kind: List\nitems:\n- {apiVersion: v1, kind: A, metadata: {name: a}, text: \"\\u0085\\x7f\\t \"}\n",
}

// ownRefusal matches what Documents refuses on purpose, and kubectl does not.
var ownRefusal = regexp.MustCompile(`two keys that are the same|levels deep|times its size`)

func FuzzDocumentsAgreeWithKubectl(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		documents, err := manifest.Documents("a.yaml", content)
		if !utf8.Valid(content) || bytes.Contains(content, []byte("\ufeff")) || err != nil && ownRefusal.MatchString(err.Error()) {
			return
		}
		raw, theirErr := content, error(nil)
		if !json.Valid(content) {
			raw, theirErr = yaml.YAMLToJSON(content)
		}
		var theirs any
		if theirErr == nil {
			theirErr = utiljson.Unmarshal(raw, &theirs)
		}
		switch {
		case theirErr != nil && err == nil:
			t.Fatalf("read as %#v what kubectl refuses: %v", documents, theirErr)
		case theirs == nil:
		// The reference ignores whatever follows the first document.
		case err != nil && isOneDocument(content):
			t.Fatalf("refused what kubectl reads as %#v: %v", theirs, err)
		case err == nil && (len(documents) == 0 || !reflect.DeepEqual(documents[0], theirs)):
			t.Fatalf("read as %#v what kubectl reads as %#v", documents, theirs)
		}
	})
}

func isOneDocument(content []byte) bool {
	decoder := yamlstream.NewDecoder(bytes.NewReader(content))
	return decoder.Decode(new(any)) == nil && errors.Is(decoder.Decode(new(any)), io.EOF)
}

func FuzzEncodeIsReadBack(f *testing.F) {
	for _, seed := range seeds {
		f.Add([]byte(seed), "<<", "a\n b ")
	}
	f.Fuzz(func(t *testing.T, content []byte, key, text string) {
		objects, _ := manifest.Parse(map[string][]byte{"a.yaml": content})
		all := []*unstructured.Unstructured{withSpec(map[string]any{strings.ToValidUTF8(key, "?"): strings.ToValidUTF8(text, "?")})}
		for _, object := range objects {
			all = append(all, object.Unstructured)
		}
		for _, object := range all {
			encoded, err := manifest.Encode(object)
			if err != nil {
				t.Fatal(err)
			}
			again, err := manifest.Parse(map[string][]byte{"a.yaml": encoded})
			// JSON's 1.0 is a float, and YAML's is not.
			if err != nil || len(again) != 1 || !sameJSON(again[0].Object, object.Object) {
				t.Fatalf("%#v was written as %q, and read as %v: %v", object.Object, encoded, again, err)
			}
		}
	})
}

func sameJSON(a, b any) bool {
	var values [2]any
	for i, value := range []any{a, b} {
		if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, &values[i]) != nil {
			return false
		}
	}
	return reflect.DeepEqual(values[0], values[1])
}
