package definition_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

const promise = `
metadata: {name: p}
spec:
  dependencies: [{apiVersion: v1, kind: Namespace}, {apiVersion: v1, kind: ConfigMap}]
  api:
    apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: things.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {kind: Thing, plural: things}
      versions:
        - {name: v1, served: true, schema: {openAPIV3Schema: {type: object, regex: unknown, properties: {metadata: {properties: {name: {maxLength: 20}}}}}}}
        - {name: v2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {status: {type: string}}}}}
`

func read(text string) *definition.Definition {
	var parsed api.Promise
	Expect(yaml.Unmarshal([]byte(text), &parsed)).To(Succeed())
	return definition.Read(&parsed)
}

var _ = It("completes every version of an API, and keeps the author's stricter rules", func() {
	d := read(promise)
	Expect(d.Invalid).NotTo(HaveOccurred())
	Expect(string(d.Dependencies)).To(Equal("apiVersion: v1\nkind: Namespace\n---\napiVersion: v1\nkind: ConfigMap\n"))
	Expect(d.CRD.Labels).To(HaveKeyWithValue(api.PromiseNameLabel, "p"))
	Expect(definition.Resource(d.CRD).Version).To(Equal("v2"))
	for i, limit := range []int64{20, 63} {
		version := d.CRD.Spec.Versions[i]
		properties := version.Schema.OpenAPIV3Schema.Properties
		Expect(properties["metadata"].Properties["name"].MaxLength).To(HaveValue(Equal(limit)))
		Expect(properties["status"].Properties).To(And(HaveKey("troth"), HaveKey("conditions")))
		Expect(version.Subresources.Status).NotTo(BeNil())
	}
})

var _ = DescribeTable("a Promise has no API",
	func(text string) {
		Expect(read(text)).To(And(HaveField("CRD", BeNil()), HaveField("Invalid", BeNil())))
	},
	Entry(nil, "spec: {}"), Entry(nil, "spec: {api: {}}"), Entry(nil, "spec: {api: null}"),
)

var _ = DescribeTable("a malformed Promise",
	func(from, to, cause string) {
		Expect(read(strings.ReplaceAll(promise, from, to)).Invalid).To(MatchError(ContainSubstring(cause)))
	},
	Entry(nil, "Namespaced", "Cluster", "spec.api: spec.scope must be Namespaced"),
	Entry(nil, "k8s.io/v1", "k8s.io/v1beta1", "spec.api: it must have apiVersion apiextensions.k8s.io/v1"),
	Entry(nil, "group: example.com", "group: platform.kratix.io", "the platform's own"),
	Entry(nil, "served: true", "served: false", "served: true"),
	Entry(nil, "served: true", "served: 'yes please'", "served"),
	Entry(nil, "openAPIV3Schema", "openAPISchema", "spec.versions[0] needs schema.openAPIV3Schema"),
	Entry("a dependency that nests too deep", "kind: ConfigMap", "kind: A, a: "+strings.Repeat("[", 257)+strings.Repeat("]", 257), "more than 256 levels"),
	Entry(nil, "kind: ConfigMap", "data: {}", "spec.dependencies[1]"),
)

var _ = Describe("the 2022 format", func() {
	legacy := strings.NewReplacer("  dependencies:", "  clusterSelector: {env: dev}\n  xaasRequestPipeline: [one, two]\n  workerClusterResources:", "  api:", "  xaasCrd:").Replace(promise)

	It("means what the present one does", func() {
		d, present := read(legacy), read(promise)
		Expect(d.Invalid).NotTo(HaveOccurred())
		Expect(d.CRD).To(Equal(present.CRD))
		Expect(d.Dependencies).To(Equal(present.Dependencies))
		Expect(d.Selectors).To(Equal([]api.Selector{{MatchLabels: map[string]string{"env": "dev"}}}))
		Expect(d.Resource.Configure).To(ConsistOf(HaveField("Spec.Containers", HaveExactElements(HaveField("Image", "one"), HaveField("Image", "two")))))
	})

	It("refuses a field beside its successor", func() {
		Expect(read(legacy + "  destinationSelectors: [{}]").Invalid).To(MatchError(ContainSubstring("spec.clusterSelector is the 2022 form of spec.destinationSelectors")))
	})
})
