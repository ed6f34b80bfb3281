package rules_test

import (
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/controllers/conversion/rules"
)

// edit applies a merge patch.
func edit(target *unstructured.Unstructured, patch string) *unstructured.Unstructured {
	GinkgoHelper()
	before, err := target.MarshalJSON()
	Expect(err).NotTo(HaveOccurred())
	changes, err := yaml.YAMLToJSON([]byte(patch))
	Expect(err).NotTo(HaveOccurred())
	after, err := jsonpatch.MergePatch(before, changes)
	Expect(err).NotTo(HaveOccurred())
	return &unstructured.Unstructured{Object: parse[map[string]any](string(after))}
}

func haveContent(wanted string) OmegaMatcher { return WithTransform(content, MatchYAML(wanted)) }

var _ = Describe("Converting", func() {
	var converter *rules.Converter
	BeforeEach(func() { converter = databases() })

	DescribeTable("follows the rules",
		func(from, written, to, wanted string) {
			converted := convert(converter, request(from, written), to)
			Expect(converted).To(haveContent(wanted))
			Expect(rules.ShortfallOf(converted)).To(BeNil())
		},
		Entry("forwards", "v1", `spec: {size: large, engine: "postgres:16", ports: [80], team: shop}`,
			"v2", `spec: {replicas: 3, engine: {name: postgres, version: "16"}, ports: [{number: 80}], team: shop}`),
		Entry("backwards", "v2", `spec: {replicas: 1, engine: {name: mysql}, zone: north}`, "v1", `spec: {size: small, engine: mysql}`),
		Entry("through a version between", "v1", `spec: {size: large, team: shop}`, "v3", `spec: {replicas: 3, owner: shop}`),
		Entry("leaving out what has no input", "v1", `spec: {}`, "v2", `spec: {}`),
		Entry("with no spec", "v1", `{}`, "v2", `{}`),
		Entry("in the status", "v1", `status: {url: db.example.com, message: Ready}`, "v2", `status: {endpoint: db.example.com, message: Ready}`),
		Entry("taking text for text", "v1", `spec: {team: "${request.spec.size}"}`, "v3", `spec: {owner: "${request.spec.size}"}`),
	)

	It("adds no annotation where the rules lose nothing", func() {
		Expect(convert(converter, request("v1", `spec: {size: large, engine: "postgres:16", ports: [80]}`), "v2").GetAnnotations()).To(BeEmpty())
	})

	It("fails for a version that the API lacks", func() {
		Expect(converter.Convert(request("v1", `{}`), "v9")).Error().To(MatchError(ContainSubstring("the versions are v1, v2, v3")))
	})

	DescribeTable("carries an edit at v1 to v2, and keeps the rest",
		func(written, patch, wanted string) {
			edited := edit(convert(converter, request("v2", written), "v1"), patch)
			stored := convert(converter, edited, "v2")
			Expect(stored).To(haveContent(wanted))
			Expect(convert(converter, stored, "v1")).To(haveContent(content(edited)))
		},
		Entry("of another field", `spec: {replicas: 5, zone: north, team: a}`, `spec: {team: b}`, `spec: {replicas: 5, zone: north, team: b}`),
		Entry("of the field that a kept value came from", `spec: {replicas: 5, zone: north}`, `spec: {size: small}`, `spec: {replicas: 1, zone: north}`),
		Entry("that removes it", `spec: {replicas: 5, zone: north}`, `spec: {size: null}`, `spec: {zone: north}`),
		Entry("beside a kept field", `spec: {engine: {name: pg, tuned: true}}`, `spec: {engine: "pg:17"}`, `spec: {engine: {name: pg, version: "17", tuned: true}}`),
		Entry("that removes the object of a kept field", `spec: {engine: {name: pg, tuned: true}}`, `spec: {engine: null}`, `spec: {}`),
		Entry("that reorders and extends a list", `spec: {ports: [{number: 53, protocol: UDP}, {number: 80}]}`, `spec: {ports: [80, 443, 53]}`,
			`spec: {ports: [{number: 80}, {number: 443}, {number: 53, protocol: UDP}]}`),
		Entry("that replaces a named item", `spec: {users: [{name: ann, role: owner}, {name: bob, role: reader}]}`, `spec: {users: [{name: cy}, {name: bob}]}`,
			`spec: {users: [{name: cy}, {name: bob, role: reader}]}`),
		Entry("that sets a field of v1 alone", `spec: {zone: north}`, `spec: {legacy: true}`, `spec: {zone: north}`),
	)

	Describe("a request that a rule fails on", func() {
		var stored *unstructured.Unstructured
		BeforeEach(func() { stored = convert(converter, request("v1", `spec: {size: huge, team: shop}`), "v2") })

		It("lacks that field alone, says why, and reads back whole", func() {
			Expect(stored).To(haveContent(`spec: {team: shop}`))
			Expect(rules.ShortfallOf(stored).String()).To(And(HavePrefix("spec.replicas has no value at v2: spec.conversions[0].set.spec.replicas"), ContainSubstring("huge")))
			back := convert(converter, stored, "v1")
			Expect(back).To(haveContent(`spec: {size: huge, team: shop}`))
			Expect(rules.ShortfallOf(back)).To(BeNil())
		})

		It("is not mended by a default", func() {
			defaulted := edit(stored, `spec: {replicas: 1}`)
			Expect(rules.ShortfallOf(defaulted)).NotTo(BeNil())
			back := convert(converter, defaulted, "v1")
			Expect(back).To(haveContent(`spec: {size: huge, team: shop}`))
			Expect(rules.ShortfallOf(convert(converter, back, "v2"))).NotTo(BeNil())
		})

		It("keeps its value for rules that have been mended, and then meets them", func() {
			mended := databasesWith(`{'small': 1, 'large': 3, 'huge': 9}`)
			back := convert(mended, edit(stored, `spec: {replicas: 1}`), "v1")
			Expect(back).To(haveContent(`spec: {size: huge, team: shop}`))
			again := convert(mended, back, "v2")
			Expect(again).To(haveContent(`spec: {replicas: 9, team: shop}`))
			Expect(rules.ShortfallOf(again)).To(BeNil())
		})

		It("is mended at either version", func() {
			mended := edit(stored, `spec: {replicas: 9}`)
			Expect(rules.ShortfallOf(mended)).To(BeNil())
			Expect(convert(converter, mended, "v1")).To(haveContent(`spec: {size: large, team: shop}`))
			mended = convert(converter, edit(convert(converter, stored, "v1"), `spec: {size: large}`), "v2")
			Expect(mended).To(haveContent(`spec: {replicas: 3, team: shop}`))
			Expect(mended.GetAnnotations()).To(BeEmpty())
		})
	})

	It("reports an item that lacks what a rule reads, and does not drop its list in silence", func() {
		converted := convert(converter, request("v2", `spec: {ports: [{number: 80}, {protocol: UDP}]}`), "v1")
		Expect(rules.ShortfallOf(converted).String()).To(HavePrefix("spec.ports has no value at v1"))
	})

	It("marks a request whose rest does not fit in annotations, within their limit", func() {
		converted := convert(converter, request("v1", `spec: {team: shop, note: `+strings.Repeat("x", 300<<10)+`}`), "v2")
		Expect(converted).To(haveContent(`spec: {team: shop}`))
		Expect(apivalidation.ValidateAnnotationsSize(converted.GetAnnotations())).To(Succeed())
		Expect(rules.ShortfallOf(converted).Lossy).To(BeTrue())
		Expect(rules.ShortfallOf(convert(converter, converted, "v1")).Lossy).To(BeTrue())
	})

	DescribeTable("takes nothing from an annotation that a user could not have set",
		func(key, value string) {
			written := request("v1", `spec: {team: shop}`)
			written.SetAnnotations(map[string]string{key: value})
			converted := convert(converter, written, "v2")
			Expect(converted).To(haveContent(`spec: {team: shop}`))
			Expect(converted.GetName()).To(Equal("orders"))
		},
		Entry("no JSON", "troth.dev/kept-a", `{`),
		Entry("no field", "troth.dev/kept-a", `{"version": "v2", "field": []}`),
		Entry("the name", "troth.dev/kept-a", `{"version": "v2", "field": ["metadata", "name"], "was": "other"}`),
		Entry("the status", "troth.dev/kept-a", `{"version": "v2", "field": ["status", "troth"], "was": {}}`),
		Entry("an unknown field", "troth.dev/kept-a", `{"version": "v2", "field": ["spec", "root"], "was": true}`),
		Entry("the wrong type", "troth.dev/kept-a", `{"version": "v2", "field": ["spec", "zone"], "was": 1}`),
		Entry("an invalid value", "troth.dev/kept-a", `{"version": "v2", "field": ["spec", "zone"], "was": "far-too-long"}`),
		Entry("a value that contradicts the request", "troth.dev/kept-a", `{"version": "v2", "field": ["spec", "team"], "was": "other", "derived": "shop"}`),
		Entry("a failure of no field", "troth.dev/not-converted", `{"failures": [{"version": "v1", "field": []}]}`),
	)
})
