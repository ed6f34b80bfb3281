package manifest_test

import (
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/lib/manifest"
)

func withSpec(spec any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": map[string]any{"name": "a"}, "spec": spec}}
}

var _ = Describe("Encode", func() {
	It("writes what Parse reads back, whatever the text", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		pieces := []string{
			"\n", "\r", "\t", " ", "---", "...", "#", ": ", "- ", "'", `"`, `\`, "*a", "&a", "!!", "%", "|", "{", "[", "~", "=", "null", "yes", "on", "y",
			"1", "0x", "0o", "e", ".", "_", ":", "2030-01-01", "é", "\u0085", "\u2028", "\ufeff", "\x00", "\x7f", strings.Repeat("word ", 30),
		}
		text := func() string {
			var built strings.Builder
			for range random.IntN(5) {
				built.WriteString(pieces[random.IntN(len(pieces))])
			}
			return built.String()
		}
		for range 2000 {
			object := withSpec(map[string]any{text(): []any{text(), random.Int64(), 0.5, true, nil, map[string]any{text(): text()}}})
			encoded, err := manifest.Encode(object)
			Expect(err).NotTo(HaveOccurred())
			Expect(manifest.Parse(map[string][]byte{"a.yaml": encoded})).To(ConsistOf(HaveField("Unstructured", object)), "%q", encoded)
		}
	})

	It("keeps the key << from being read as a merge", func() {
		object := withSpec(map[string]any{"<<": map[string]any{"a": "<<", "<<": []any{"<<"}}})
		encoded, err := manifest.Encode(object)
		Expect(err).NotTo(HaveOccurred())
		Expect(manifest.Parse(map[string][]byte{"a.yaml": encoded})).To(ConsistOf(HaveField("Unstructured", object)))
		Expect(manifest.Marshal(object.Object["spec"], 1<<20)).To(BeEquivalentTo("\"<<\":\n  \"<<\":\n  - <<\n  a: <<\n"))
	})
})
