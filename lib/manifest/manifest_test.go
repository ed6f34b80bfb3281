package manifest_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"

	"github.com/troth-platform/troth/lib/manifest"
)

func TestManifest(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Manifest")
}

const (
	first      = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\ndata:\n  text: |\n    é/😀\n    ---\n"
	second     = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: b}\nspec: {replicas: 3}\n"
	clean      = first + "---\n" + second
	firstJSON  = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"\u00e9\/\ud83d\ude00\n---\n"}}`
	secondJSON = `{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"b"},"spec":{"replicas":3}}`
	secret     = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "
)

func parse(name, content string) ([]manifest.Object, error) {
	return manifest.Parse(map[string][]byte{name: []byte(content)})
}

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var _ = DescribeTable("a file as people save it",
	func(name, content string) {
		objects, err := parse(name, content)
		Expect(err).NotTo(HaveOccurred())
		Expect(objects).To(HaveLen(2))
		Expect(objects[0].Object).To(Equal(map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"text": "é/😀\n---\n"},
		}))
		Expect(objects[1].Object).To(Equal(map[string]any{
			"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": "b"}, "spec": map[string]any{"replicas": int64(3)},
		}))
	},
	Entry("clean", "a.yaml", clean),
	Entry("with an upper-case extension", "a.YML", clean),
	Entry("with CRLF", "a.yaml", strings.ReplaceAll(clean, "\n", "\r\n")),
	Entry("with a BOM", "a.yaml", "\ufeff---\n"+clean),
	Entry("in UTF-16", "a.yaml", utf16(clean)),
	Entry("with comments and empty documents", "a.yaml", "# top\n---\n---\n# nothing\n---\n{}\n--- # one\n"+clean+"---\nnull\n---"),
	Entry("with a directive and end markers", "a.yaml", "%YAML 1.1\n---\n"+first+"...\n--- "+secondJSON+"\n...\n"),
	Entry("with anchors", "a.yaml", first+"---\nkind: List\nbase: &base {apiVersion: apps/v1, kind: Pod, spec: {replicas: 3}}\n"+
		"items:\n- <<: *base\n  kind: Deployment\n  metadata: {name: b}\n"),
	Entry("as a stream of JSON", "a.json", "\ufeff"+firstJSON+"\r\n"+secondJSON),
	Entry("as a JSON List in a YAML file", "a.yaml", `{"apiVersion":"v1","kind":"List","items":[`+firstJSON+","+secondJSON+"]}"),
	Entry("as a typed list", "a.yaml", first+"---\napiVersion: apps/v1\nkind: DeploymentList\nitems: [{metadata: {name: b}, spec: {replicas: 3}}]"),
)

var _ = DescribeTable("a file that holds no objects",
	func(name, content string) { Expect(parse(name, content)).To(BeEmpty()) },
	Entry("another extension", "README.md", clean),
	Entry("no extension", "yaml", clean),
	Entry("empty", "a.json", ""),
	Entry("an empty List", "a.yaml", "apiVersion: v1\nkind: List\n"),
	Entry("a bare kustomization", "app/kustomization.yaml", "resources: [a.yaml]"),
	Entry("a kustomize component", "other.yaml", "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component"),
)

var _ = DescribeTable("an object that only looks like something else",
	func(name, content, kind string) {
		Expect(parse(name, content)).To(HaveExactElements(HaveField("GetKind()", kind)))
	},
	Entry("Flux's Kustomization", "kustomization.yaml", "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: a}}", "Kustomization"),
	Entry("a kind that ends in List", "a.yaml", "{apiVersion: a.io/v1, kind: AllowList, metadata: {name: a}, items: [x]}", "AllowList"),
)

var _ = DescribeTable("a bad file",
	func(name, content, message string) {
		_, err := parse(name, content)
		Expect(err).To(MatchError(HavePrefix(name + ", document " + message)))
		Expect(err.Error()).NotTo(ContainSubstring("hunter2"))
	},
	Entry("bad syntax", "a.yaml", second+"---\n"+secret+"hunter2: x\n", "2: invalid YAML: line 10: mapping values are not allowed"),
	Entry("a tab", "a.yaml", "a:\n\tb: hunter2", "1: invalid YAML: line 2: found character that cannot start any token; indent with spaces"),
	Entry("a value taken for an alias", "a.yaml", secret+"*hunter2", "1: invalid YAML: an alias has no anchor"),
	Entry("a value taken for a key", "a.yaml", secret+"{{ hunter2 }}", "1: invalid YAML: a key is not a string"),
	Entry("a value with a wrong tag", "a.yaml", secret+"!!int hunter2", "1: invalid YAML: a value does not fit its tag"),
	Entry("a null key", "a.yaml", secret+"{null: hunter2}", "1: holds what JSON cannot express"),
	Entry("a scalar", "a.yaml", "hunter2", "1: is not a Kubernetes object"),
	Entry("bad JSON", "a.json", secondJSON+"\n{\"a\": hunter2}", "2: invalid JSON: line 2"),
	Entry("cut-off JSON", "a.json", `{"a": "hunter2`, "1: invalid JSON: the file ends"),
	Entry("no kind", "values.yaml", "apiVersion: v1\npassword: hunter2", "1: kind is missing"),
	Entry("no name in a List", "a.yaml", "{kind: List, items: [{apiVersion: v1, kind: Pod}]}", "1, item 1: metadata.name is missing"),
	Entry("items that are no sequence", "a.yaml", "{kind: List, items: hunter2}", "1: items must be a sequence"),
	Entry("a numeric namespace", "a.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: 7}}", "1: metadata.namespace is not a string"),
	Entry("a name that is a path", "a.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: ../a}}", "1: metadata.name must not"),
	Entry("a bad apiVersion", "a.yaml", "{apiVersion: a/b/c, kind: Pod, metadata: {name: a}}", "1: apiVersion must be"),
	Entry("deep nesting", "a.yaml", strings.Repeat("[", 20_000), "1: it nests more than 256 levels deep"),
	Entry("too many objects", "a.json", strings.Repeat(secondJSON, 4001), "4001: the manifests hold more than 4000 objects"),
)

var _ = Describe("a set of files", func() {
	It("gives what it can read, in the order of paths, with the first error", func() {
		objects, err := manifest.Parse(map[string][]byte{"d.yaml": []byte(first), "c.yaml": []byte("["), "b.yaml": []byte("{"), "a.yaml": []byte(second)})
		Expect(err).To(MatchError(HavePrefix("b.yaml, document 1")))
		Expect(objects).To(HaveExactElements(HaveField("Source", "a.yaml, document 1"), HaveField("Source", "d.yaml, document 1")))
	})

	It("is refused above the size limit", func() {
		_, err := manifest.Parse(map[string][]byte{"a.yaml": make([]byte, 128<<20+1)})
		Expect(err).To(MatchError(HavePrefix("a.yaml: the manifests exceed 128 MiB")))
	})

	It("never has a value quoted, however it is damaged", func() {
		random := rand.New(rand.NewPCG(1, 2))
		const marks = "*&!{}[]:,\"'|>%@`#?-\t\n\\ "
		refused := 0
		for range 3000 {
			content := secret + "hunter2\n"
			for range 1 + random.IntN(3) {
				at := len(content) - random.IntN(20)
				content = fmt.Sprintf("%s%c%s", content[:at], marks[random.IntN(len(marks))], content[at:])
			}
			if _, err := parse("a.yaml", content); err != nil {
				refused++
				Expect(err.Error()).NotTo(Or(ContainSubstring("hunt"), ContainSubstring("ter2")), content)
			}
		}
		Expect(refused).To(BeNumerically(">", 100))
	})
})
