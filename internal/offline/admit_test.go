package offline_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/internal/offline"
)

var _ = Describe("a Promise", func() {
	for _, one := range promiseExamples {
		It("with "+one.name, func(ctx SpecContext) {
			accepted, problems := offline.AdmitPromise(ctx, document(edited(one.text...)))
			Expect(problems).To(saying(one.want...))
			Expect(accepted == nil).To(Equal(problems.Err() != nil))
		})
	}

	It("keeps the unknown keys of its API, as a cluster does", func() {
		accepted := admitted(edited("maximum: 10", "maximun: 10"))
		Expect(string(accepted.Spec.API.Raw)).To(ContainSubstring("maximun"))
		Expect(accepted.Object.MarshalJSON()).To(ContainSubstring("maximun"))
	})

	It("gives the same API once it is stored", func(ctx SpecContext) {
		served, err := offline.APIOf(admitted(promise).Promise)
		Expect(err).NotTo(HaveOccurred())
		_, problems := served.Create(ctx, offline.FromObject(document(request+"spec: {sise: 1}").Unstructured))
		Expect(problems.Err()).To(MatchError("Database orders: spec.sise: unknown field; did you mean size?"))
	})
})

var _ = Describe("a request", Ordered, ContinueOnFailure, func() {
	var served *offline.API
	BeforeAll(func() { served = admitted(promise).API })

	for _, one := range requestExamples {
		It("with "+one.name, func(ctx SpecContext) {
			written := document(request + one.text[0])
			before := written.DeepCopy()
			created, problems := served.Create(ctx, written)
			Expect(problems).To(saying(one.want...))
			Expect(created == nil).To(Equal(len(one.want) > 0))
			Expect(written.Unstructured).To(Equal(before))
		})
	}

	It("is told the field also where the validator names it only in its text", func(ctx SpecContext) {
		choosy := admitted(edited("{keep: {type: integer}}", "{keep: {type: integer, format: int32}, a: {type: string}}, not: {required: [a]}")).API
		_, problems := choosy.Create(ctx, document(request+"spec:\n  backup:\n    a: x\n    keep: 5000000000"))
		Expect(problems).To(saying("5 error spec.backup: must not validate", "7 error spec.backup.keep: must be of type integer with format int32"))
	})

	It("gets its defaults, its namespace and the status of a new object", func(ctx SpecContext) {
		created, _ := served.Create(ctx, document(request+"status: {forged: true}"))
		Expect(created.Object).To(HaveKeyWithValue("spec", map[string]any{"size": "small", "least": int64(1), "most": int64(2)}))
		Expect(created.Object).To(HaveKeyWithValue("metadata", map[string]any{"name": "orders", "namespace": "default", "generation": int64(1)}))
		Expect(created.Object).To(HaveKeyWithValue("status", And(HaveLen(1), HaveKey("conditions"))))
	})

	DescribeTable("by its identity", func(ctx SpecContext, old, written string, want ...string) {
		_, problems := served.Create(ctx, document(strings.Replace(request, old, written, 1)))
		Expect(problems).To(saying(want...))
	},
		Entry("a generated name", "name: orders", "generateName: orders-"),
		Entry("no name", "name: orders", "", "3 error metadata.name: is required"),
		Entry("a name that fits no label", "orders", strings.Repeat("a", 64), "3 error metadata.name: may not be more than 63"),
		Entry("another version", "/v1", "/v2", `1 error apiVersion: "example.com/v2" does not serve Database; use example.com/v1`),
		Entry("another kind", "Database", "Queue", `2 error kind: must be Database, not "Queue"`),
	)

	Describe("that replaces another", func() {
		update := func(ctx SpecContext, spec string) (*unstructured.Unstructured, offline.Problems) {
			stored := document(request + "spec: {region: east, size: small, least: 1, most: 50}\nstatus: {message: up}").Unstructured
			stored.SetGeneration(4)
			return served.Update(ctx, document(request+spec), stored)
		}

		It("is held to the rules that read oldSelf", func(ctx SpecContext) {
			_, problems := update(ctx, "spec: {region: west}")
			Expect(problems).To(saying(`4 error spec.region: "west": a database stays in its region`))
		})

		It("may keep a value that has become invalid, and keeps the status", func(ctx SpecContext) {
			updated, problems := update(ctx, "spec: {region: east, most: 50, size: large}")
			Expect(problems).To(BeEmpty())
			Expect(updated.GetGeneration()).To(BeEquivalentTo(5))
			Expect(updated.Object).To(HaveKeyWithValue("status", map[string]any{"message": "up"}))
		})
	})
})

var _ = Describe("a request at another version than the pipelines read", func() {
	const older = `      versions:
        - name: v0
          served: true
          storage: false
          deprecated: true
          schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {plan: {type: string, enum: [small, large]}}}}}}
`
	convert := func(ctx SpecContext, text string) (*unstructured.Unstructured, error) {
		served := admitted(text).API
		created, problems := served.Create(ctx, document(strings.Replace(request, "v1", "v0", 1)+"spec: {plan: large}"))
		Expect(problems).To(saying("1 warning apiVersion: example.com/v0 Database is deprecated"))
		return served.ForPipelines(created)
	}

	It("is converted by the Promise's rules", func(ctx SpecContext) {
		converted, err := convert(ctx, edited("      versions:\n", older, "  workflows:", `  conversions:
    - {from: v0, to: v1, set: {spec: {size: "${request.spec.plan}"}}}
    - {from: v1, to: v0, set: {spec: {plan: "${request.spec.size}"}}}
  workflows:`))
		Expect(err).NotTo(HaveOccurred())
		Expect(converted.GetAPIVersion()).To(Equal("example.com/v1"))
		Expect(converted.Object["spec"]).To(Equal(map[string]any{"size": "large", "least": int64(1), "most": int64(3)}))
	})

	It("loses what the other lacks if nothing converts it", func(ctx SpecContext) {
		converted, err := convert(ctx, edited("      versions:\n", older))
		Expect(err).NotTo(HaveOccurred())
		Expect(converted.Object["spec"]).To(Equal(map[string]any{"size": "small", "least": int64(1), "most": int64(3)}))
	})

	It("cannot be converted by a webhook", func(ctx SpecContext) {
		_, err := convert(ctx, edited("      versions:\n",
			"      conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: a, name: b}}}}\n"+older))
		Expect(err).To(MatchError(ContainSubstring("write the request at v1")))
	})
})

var _ = DescribeTable("suggesting",
	func(word, want string) {
		Expect(offline.Suggest(word, []string{"size", "replicas", "storageClassName", "id", "host", "port"})).To(Equal(want))
	},
	Entry("for a swap", "szie", "size"),
	Entry("for a missing letter", "replica", "replicas"),
	Entry("for another case and separator", "storage_class_name", "storageClassName"),
	Entry("for a name cut short", "storageClass", "storageClassName"),
	Entry("nothing for a short word that only has the same length", "ip", ""),
	Entry("nothing for another word", "colour", ""),
)
