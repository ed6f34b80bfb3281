package importer_test

import (
	"math/rand"
	"os"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/troth-platform/troth/internal/importer"
)

var _ = Describe("importing files", func() {
	It("gives a Promise for each definition, and says what to do with the other documents", func() {
		result := run(testdata("kro.yaml"), testdata("metacontroller.yaml"),
			"{apiVersion: example.com/v1, kind: Flock, metadata: {name: geese}, spec: {birds: 3, bees: 1}}",
			"{apiVersion: v1, kind: Service, metadata: {name: flock}}")
		Expect(result.Problems).To(BeEmpty())
		Expect(strings.Split(string(result.Promises), "\n---\n")).To(HaveExactElements(
			HavePrefix("apiVersion: platform.kratix.io/v1alpha1\nkind: Promise\nmetadata:\n  name: gallery\n"), ContainSubstring("\n  name: flock\n")))
		Expect(result.Warnings).To(HaveExactElements(
			"c.yaml: Flock geese: is a request, and is left out; apply it once the Promise flock is installed",
			"c.yaml: Flock geese: has fields that the Promise's API lacks; remove spec.bees",
			HavePrefix("d.yaml: Service flock: is left out; apply it to the platform")))
	})

	It("reads files however they are saved", func() {
		written := testdata("kro.yaml")
		fetched := parse(written)
		fetched["status"] = parse("{state: Active}")
		fetched["metadata"] = parse("{name: x, uid: u, labels: {owner: web}, annotations: {kubectl.kubernetes.io/last-applied-configuration: x}}")
		list, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": []any{fetched}})
		Expect(err).NotTo(HaveOccurred())
		for _, saved := range []string{"\ufeff" + strings.ReplaceAll(written, "\n", "\r\n"), "---\n# Nothing.\n---\n" + written + "...\n", string(list)} {
			Expect(string(run(saved).Promises)).To(Equal(string(run(written).Promises)))
		}
	})

	DescribeTable("refusing", func(content, problem string) {
		Expect(problems(content)).To(ConsistOf(HavePrefix(problem)))
	},
		Entry("an empty file", "", "the files: hold nothing to import"),
		Entry("broken YAML", "a: [", "a.yaml: invalid YAML"),
		Entry("what is no object", "- 1", "a.yaml, document 1: is not a Kubernetes object"),
		Entry("a huge file", strings.Repeat("#", importer.MaxFileBytes+1), "a.yaml: is larger than 16 MiB"),
	)

	It("refuses two definitions that give one Promise", func() {
		Expect(problems(testdata("kro.yaml"), testdata("kro.yaml"))).To(ConsistOf(ContainSubstring("gives the Promise gallery, as does a.yaml")))
	})

	It("prints any text so that it reads back as it was", func() {
		random := rand.New(rand.NewSource(GinkgoRandomSeed()))
		pieces := []string{" ", "\n", "\t", "\r", "#", ": ", "- ", `"`, "'", `\`, "yes", "n", "~", "0o7", "1_0", "1:20", "1e3", "2001-01-01", "é", "\u2028", "{", "|", "="}
		texts := map[string]any{}
		for range 300 {
			chosen := make([]string, random.Intn(4))
			for i := range chosen {
				chosen[i] = pieces[random.Intn(len(pieces))]
			}
			text := strings.Join(chosen, "")
			texts[text] = []any{text, map[string]any{"text": text}}
		}
		dependency := map[string]any{"apiVersion": "v1", "kind": "Texts", "texts": texts}
		promise := parse("{apiVersion: platform.kratix.io/v1alpha1, kind: Promise, metadata: {name: texts}}")
		promise["spec"] = map[string]any{"workerClusterResources": []any{dependency}}
		written, err := json.Marshal(promise)
		Expect(err).NotTo(HaveOccurred())
		result := run(string(written))
		Expect(result.Problems).To(BeEmpty())
		Expect(part(parse(string(result.Promises)), "spec", "dependencies")).To(BeComparableTo([]any{dependency}))
	})
})

var _ = Describe("a Promise of 2022", func() {
	var written string
	BeforeEach(func() {
		content, err := os.ReadFile("../../samples/cache-2022/promise.yaml")
		Expect(err).NotTo(HaveOccurred())
		written = string(content)
	})

	It("gets today's fields, and then imports as itself", func() {
		p := promiseOf(written)
		Expect(p.Spec.LegacySpec).To(BeZero())
		Expect(p.crd.Name).To(Equal("caches.samples.troth.dev"))
		Expect(p.Spec.DestinationSelectors).To(like("[{matchLabels: {environment: dev}}]"))
		Expect(p.Spec.Dependencies).To(like("[{apiVersion: v1, kind: Namespace, metadata: {name: caches}}]"))
		Expect(p.step.Containers).To(ConsistOf(And(
			HaveField("Image", "troth.local/cache-2022-pipeline:dev"), HaveField("VolumeMounts", ContainElement(HaveField("MountPath", "/input"))))))
		once := string(run(written).Promises)
		Expect(string(run(once).Promises)).To(Equal(once))
	})

	DescribeTable("is refused", func(from, to, problem string) {
		Expect(problems(edited(written, from, to))).To(ConsistOf(HavePrefix("a.yaml: Promise cache: " + problem)))
	},
		Entry("for an unknown field", "clusterSelector", "clusterSelectors", "spec.clusterSelectors: is misspelt"),
		Entry("for a field beside its successor", "  xaasCrd:", "  destinationSelectors: [{}]\n  xaasCrd:", "spec.clusterSelector: is the 2022 form"),
		Entry("for a default out of range", "default: 64", "default: 1", "spec.xaasCrd.spec.versions[0].schema.openAPIV3Schema.properties[spec].properties[megabytes].default: Invalid"),
	)
})
