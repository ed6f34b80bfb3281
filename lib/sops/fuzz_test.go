package sops_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"filippo.io/age"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/sops"
)

// fuzzKey is fixed, so that a saved input opens again.
func fuzzKey() (recipients []string, identities []age.Identity) {
	identity := must(age.ParseX25519Identity("AGE-SECRET-KEY-1GFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPYYSJZGFPQ4EGAEX"))
	return []string{identity.Recipient().String()}, []age.Identity{identity}
}

// FuzzEncrypt checks that a Secret with any further fields shows no value once encrypted, and comes back the same.
func FuzzEncrypt(f *testing.F) {
	f.Add("key", "data: {a: b}")
	f.Add("<<", `spec: {"<<": {a: [1, 1.5, true, null, ""]}}`)
	f.Add("a:b", "data: &a {n: 1e30}\nother: *a\n---\nkind: ConfigMap\ndata: {text: 'kind: Secret'}")
	f.Fuzz(func(t *testing.T, key, more string) {
		RegisterTestingT(t)
		recipients, identities := fuzzKey()
		const value = "correct-horse"
		text := "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: " + string(must(json.Marshal(map[string]string{key: value}))) + "\n" + more
		before, err := manifest.Documents("a.yaml", []byte(text))
		// Lists are taken apart, and sops fields are others' ciphertext.
		if err != nil || strings.Contains(key+more, value) || strings.Contains(more, "List") || strings.Contains(more, "sops") {
			return
		}
		written, err := sops.Encrypt(one("a.yaml", text), recipients, platformKey)
		if err != nil {
			Expect(err.Error()).NotTo(ContainSubstring(value))
			return
		}
		if first := before[0].(map[string]any); first["kind"] != "Secret" || !bytes.Contains(must(json.Marshal(first)), []byte(value)) {
			return // A repeated key has replaced it.
		}
		Expect(string(written["a.yaml"])).NotTo(ContainSubstring(value))
		Expect(sops.Exposed(written)).To(BeEmpty())
		Expect(manifest.Documents("a.yaml", must(sops.Decrypt("a.yaml", written["a.yaml"], identities)))).To(Equal(before))
	})
}

// FuzzDecrypt checks that a damaged file gives its value in its own place or not at all, and never in an error or an outline.
func FuzzDecrypt(f *testing.F) {
	RegisterTestingT(f)
	recipients, identities := fuzzKey()
	const value = "correct-horse"
	f.Add(must(sops.Encrypt(one("a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {password: "+value+"}}"), recipients, platformKey))["a.yaml"])
	f.Fuzz(func(t *testing.T, content []byte) {
		RegisterTestingT(t)
		Expect(string(sops.Outline("a.yaml", content))).NotTo(ContainSubstring(value))
		plain, err := sops.Decrypt("a.yaml", content, identities)
		if err != nil {
			Expect(err.Error()).NotTo(ContainSubstring(value))
		} else if bytes.Contains(plain, []byte(value)) {
			Expect(string(plain)).To(MatchRegexp(`stringData:(?s:.*)password:[\s-]+` + value))
		}
	})
}
