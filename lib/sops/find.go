package sops

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/sets"
)

// maxEmbedding is how many strings deep a Secret is looked for.
const maxEmbedding = 3

var (
	valueFields = []string{"data", "stringData"}

	// secretWord spares most files the parser.
	secretWord = regexp.MustCompile(`(?m)Secret(List)?[ \t]*($|[\r\\"',}#])`)
	// secretKind and valueField judge text that does not parse.
	secretKind = regexp.MustCompile(`kind[\\"']*\s*:[\s\\"']*(?i:Secret)(List)?\b`)
	valueField = regexp.MustCompile(`\b(data|stringData)[\\"']*\s*:`)
	topKind    = regexp.MustCompile(`(?m)^kind:[ \t"']*Secret\b`)
)

// Exposed names, in order, the files that hold the value of a Secret in the clear, or look as if they do.
func Exposed(files map[string][]byte) []string {
	found := Generating(files)
	for name, content := range files {
		if docs, err := examine(name, content); docs != nil || err != nil {
			found.Insert(name)
		}
	}
	return sets.List(found)
}

// examine gives the documents of a file that exposes a Secret, and an error for one that seems to and cannot be read.
func examine(name string, content []byte) ([]document, error) {
	text := asText(content)
	if !secretWord.Match(text) && !secretKind.Match(text) {
		return nil, nil
	}
	docs, err := parse(name, content)
	if err == nil && len(topKind.FindAllIndex(text, -1)) > countSecrets(docs) {
		// The parser keeps the last of a repeated key, which has hidden a Secret.
		err = errors.New("a document has two kinds, so a --- is missing")
	}
	switch {
	case err != nil && secretKind.Match(text) && valueField.Match(text):
		return nil, err
	case slices.ContainsFunc(docs, func(doc document) bool { return exposingKeys(doc, 0).Len() > 0 }):
		return docs, nil
	}
	return nil, nil
}

// asText reads UTF-16 too.
func asText(content []byte) []byte {
	if !bytes.HasPrefix(content, []byte{0xff, 0xfe}) && !bytes.HasPrefix(content, []byte{0xfe, 0xff}) {
		return content
	}
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return text
}

// meansSecret is also true of a kind in the wrong case or with spaces. The worker would refuse that, but only after it is in the store.
func meansSecret(doc document) bool {
	kind, _ := doc["kind"].(string)
	return strings.EqualFold(strings.TrimSpace(kind), "Secret")
}

func countSecrets(docs []document) (count int) {
	for _, doc := range docs {
		if meansSecret(doc) {
			count++
		}
	}
	return count
}

// exposingKeys gives the keys below which a document shows the value of a Secret. Objects
// wrap others, so that may be at any depth, or in a string that is a manifest itself.
func exposingKeys(doc document, embedding int) sets.Set[string] {
	keys := sets.New[string]()
	// An alias repeats a string at no cost to its writer, so each is read once.
	embeds := map[string]bool{}
	var search func(key string, value any)
	search = func(key string, value any) {
		switch value := value.(type) {
		case string:
			if _, read := embeds[value]; !read && embedding < maxEmbedding && strings.Contains(value, "kind") {
				embeds[value] = embedsSecret(value, embedding+1)
			}
			if embeds[value] {
				keys.Insert(key)
			}
		case []any:
			for _, item := range value {
				search(key, item)
			}
		case document:
			for key, field := range value {
				if meansSecret(value) && slices.Contains(valueFields, key) && isClear(field, isEncrypted(doc) || isEncrypted(value)) {
					keys.Insert(key)
				}
				search(key, field)
			}
		}
	}
	search("", doc)
	return keys
}

// embedsSecret passes over text that does not parse, such as an example in a CRD's description.
func embedsSecret(text string, embedding int) bool {
	if !secretKind.MatchString(text) {
		return false
	}
	docs, _ := parse("", []byte(text))
	return slices.ContainsFunc(docs, func(doc document) bool { return exposingKeys(doc, embedding).Len() > 0 })
}

func isClear(values any, inEncrypted bool) (found bool) {
	rewrite(values, nil, func(_ []string, scalar any) any {
		found = found || scalar != "" && (!inEncrypted || !isCiphertext(scalar))
		return scalar
	})
	return found
}

// kustomization is the part of one that makes Secrets.
type kustomization struct {
	SecretGenerator []struct {
		Literals []any    `json:"literals"`
		Files    []string `json:"files"`
		Envs     []string `json:"envs"`
		Env      string   `json:"env"`
	} `json:"secretGenerator"`
}

func isKustomization(name string) bool {
	return slices.Contains([]string{"kustomization.yaml", "kustomization.yml", "Kustomization"}, path.Base(name))
}

// Generating names the files from whose clear text a kustomization's secretGenerator makes Secrets.
func Generating(files map[string][]byte) sets.Set[string] {
	found := sets.New[string]()
	for name := range files {
		if !isKustomization(name) || !bytes.Contains(asText(files[name]), []byte("secretGenerator")) {
			continue
		}
		var read kustomization
		if docs, err := parse(name, files[name]); err != nil || len(docs) > 0 && convert(docs[0], &read) != nil {
			found.Insert(name)
		}
		for _, generator := range read.SecretGenerator {
			if len(generator.Literals) > 0 {
				found.Insert(name)
			}
			for _, source := range slices.Concat(generator.Files, generator.Envs, []string{generator.Env}) {
				// A file may be given as KEY=PATH.
				source = path.Join(path.Dir(name), source[strings.Index(source, "=")+1:])
				if len(files[source]) > 0 && !bytes.Contains(files[source], []byte(ciphertextPrefix)) {
					found.Insert(source)
				}
			}
		}
	}
	return found
}

func refusal(name string, cause error) error {
	return fmt.Errorf("%s seems to hold a Secret and cannot be encrypted: %w", name, cause)
}
