package sops

import (
	"crypto/sha512"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const (
	// formatVersion is a release of SOPS that writes this format.
	formatVersion = "3.9.0"
	// lastModified is fixed, because the time would change the file.
	lastModified = "1970-01-01T00:00:00Z"
	// maxEncryptedBytes bounds the files of one call, which grow as aliases are expanded and values encrypted.
	maxEncryptedBytes = 128 << 20
	// maxScalars bounds a file with a Secret, in which each value may grow by a hundred bytes.
	maxScalars = 500_000
)

// Encrypt gives files with their Secrets encrypted for recipients, and the other files as they are.
// The result depends on key, which must be secret: with it, a guess at a file's content can be checked.
// It fails if a value would stay in the clear.
func Encrypt(files map[string][]byte, recipients []string, key []byte) (map[string][]byte, error) {
	if len(recipients) == 0 {
		return nil, errors.New("there is no recipient to encrypt for")
	}
	if generating := Generating(files); generating.Len() > 0 {
		return nil, refusal(sets.List(generating)[0], errors.New("a secretGenerator reads it; write the Secret as a manifest"))
	}
	recipients = sets.List(sets.New(recipients...))
	written, size := maps.Clone(files), 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		docs, err := examine(name, files[name])
		if err != nil {
			return nil, refusal(name, fmt.Errorf("%w; make it a valid manifest, or leave it out", err))
		}
		if docs == nil {
			continue
		}
		if written[name], err = encryptFile(name, docs, recipients, key); err != nil {
			return nil, refusal(name, err)
		}
		if size += len(written[name]); size > maxEncryptedBytes {
			return nil, refusal(name, fmt.Errorf("the files with Secrets would take more than %d MiB; split them across pipelines", maxEncryptedBytes>>20))
		}
	}
	return written, nil
}

// encryptFile treats all documents alike, since sops applies the first one's metadata to the whole file.
// Each that has ciphertext carries the metadata too, since Flux decrypts them one by one.
func encryptFile(name string, docs []document, recipients []string, key []byte) ([]byte, error) {
	if isKustomization(name) {
		return nil, errors.New("kustomize reads it before Flux decrypts; move the Secret to a file of its own")
	}
	own, keys, err := prepare(docs)
	if err != nil {
		return nil, err
	}
	if countScalars(own) > maxScalars {
		return nil, fmt.Errorf("it has more than %d values; move its Secrets to a file of their own", maxScalars)
	}
	content, err := json.Marshal(own)
	if err != nil {
		return nil, err
	}
	seed := derive(key, append([]string{"troth sops 1", name, string(content)}, recipients...)...)
	dataKey := derive(seed, "data key")
	values, err := newValueCipher(dataKey)
	if err != nil {
		return nil, err
	}
	// A nonce follows from all that it encrypts. The count keeps equal values from looking equal.
	count := 0
	encrypt := func(place, text, kind string) string {
		count++
		return values.encrypt(derive(seed, "nonce", strconv.Itoa(count), place, text), place, text, kind)
	}

	mac := sha512.New()
	var carriers []document
	for i, doc := range own {
		before := count
		rewrite(doc, nil, func(at []string, scalar any) any {
			text, kind := spell(scalar)
			if mac.Write([]byte(text)); text == "" || !keys.HasAny(at...) {
				return scalar
			}
			return encrypt(placeOf(at), text, kind)
		})
		if i == 0 || count > before {
			carriers = append(carriers, doc)
		}
	}
	described := metadata{
		LastModified: lastModified, Version: formatVersion, EncryptedRegex: anyOf(keys),
		MAC: encrypt(lastModified, fmt.Sprintf("%X", mac.Sum(nil)), "str"),
	}
	for _, recipient := range recipients {
		wrapped, err := wrap(recipient, seed, dataKey)
		if err != nil {
			return nil, fmt.Errorf("a recipient is invalid: %w", err)
		}
		described.Age = append(described.Age, wrappedKey{Recipient: recipient, Enc: wrapped})
	}
	var fields document
	if err := convert(described, &fields); err != nil {
		return nil, err
	}
	for _, doc := range carriers {
		doc[metadataKey] = fields
	}
	return format(name, docs)
}

func countScalars(docs []document) (count int) {
	for _, doc := range docs {
		rewrite(doc, nil, func(_ []string, scalar any) any {
			count++
			return scalar
		})
	}
	return count
}

// prepare gives the documents that are not encrypted yet, and the keys whose values are to be.
func prepare(docs []document) (own []document, keys sets.Set[string], err error) {
	keys = sets.New(valueFields...)
	for _, doc := range docs {
		// The annotation repeats the values, and would show them on the worker too.
		fields, _ := doc["metadata"].(document)
		if annotations, _ := fields["annotations"].(document); doc["kind"] == "Secret" && !isEncrypted(doc) {
			delete(annotations, corev1.LastAppliedConfigAnnotation)
		}
		exposing := exposingKeys(doc, 0)
		if _, taken := doc[metadataKey]; !taken {
			own, keys = append(own, doc), keys.Union(exposing)
		} else if !isEncrypted(doc) || exposing.Len() > 0 {
			return nil, nil, errors.New("a document has a sops field and is not wholly encrypted; encrypt all of its values, or none")
		}
	}
	return own, keys, nil
}

func anyOf(keys sets.Set[string]) string {
	var quoted []string
	for _, key := range sets.List(keys) {
		quoted = append(quoted, regexp.QuoteMeta(key))
	}
	return "^(" + strings.Join(quoted, "|") + ")$"
}
