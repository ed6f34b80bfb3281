package rules_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
)

const (
	plain     = `{type: object, properties: {size: {type: string}, count: {type: integer}, zones: {type: array, items: {type: string}}}}`
	thereBack = `[{from: v1, to: v2}, {from: v2, to: v1}]`
)

func attach(conversions string, specs ...string) error {
	return rules.Attach(parse[[]api.Conversion](conversions), apiWith(specs...))
}

var _ = Describe("Checking conversions", func() {
	DescribeTable("refuses a rule, and names its field",
		func(rule, at, cause string) {
			Expect(attach(`[{from: v1, to: v2, `+rule+`}, {from: v2, to: v1}]`, plain, plain)).
				To(MatchError(And(HavePrefix("spec.conversions[0]."+at+": "), ContainSubstring(cause))))
		},
		Entry("a typo", `set: {spec: {size: "${request.spec.sise}"}}`, "set.spec.size", "sise"),
		Entry("bad syntax", `set: {spec: {size: "${request.spec.size +}"}}`, "set.spec.size", "Syntax error"),
		Entry("an unknown target", `set: {spec: {sise: small}}`, "set.spec.sise", "v2 has no field spec.sise"),
		Entry("an expression of the wrong type", `set: {spec: {count: "${request.spec.size}"}}`, "set.spec.count", "yields string, and the field is of type integer at v2"),
		Entry("an optional of the wrong type", `set: {spec: {count: "${request.spec.?size}"}}`, "set.spec.count", "the field is of type integer"),
		Entry("a constant of the wrong type", `set: {spec: {zones: [a, 2]}}`, "set.spec.zones[1]", "yields int"),
		Entry("an empty object for a string", `set: {spec: {size: {}}}`, "set.spec.size", "the field is of type string"),
		Entry("a list of the wrong type", `set: {spec: {zones: "${[request.spec.count]}"}}`, "set.spec.zones", "array of string"),
		Entry("too many loops", `set: {spec: {count: "${request.spec.zones.map(a, request.spec.zones.map(b, request.spec.zones.map(c, a + b + c))).size()}"}}`, "set.spec.count", "too long"),
		Entry("metadata that changes by itself", `set: {spec: {size: "${request.metadata.resourceVersion}"}}`, "set.spec.size", "metadata"),
		Entry("a spec that follows the status", `set: {spec: {size: "${request.status.size}"}}`, "set.spec.size", "only a field of the status"),
		Entry("the platform's status", `set: {status: {message: hello}}`, "set.status.message", "is the platform's"),
		Entry("the whole status", `remove: [status]`, "remove[0]", "name yours one by one"),
		Entry("removing an unknown field", `remove: [spec.sise]`, "remove[0]", "is not a field of v1"),
		Entry("a template that is no object", `set: [a]`, "set", "must be an object"),
	)

	DescribeTable("refuses versions that are not connected in exactly one way",
		func(conversions string, versions int, cause string) {
			Expect(attach(conversions, []string{plain, plain, plain}[:versions]...)).To(MatchError(ContainSubstring(cause)))
		},
		Entry("an unknown version", `[{from: v1, to: v9}]`, 2, `spec.conversions[0].to: Unsupported value: "v9": supported values: "v1", "v2"`),
		Entry("to itself", `[{from: v1, to: v1}]`, 2, "must differ"),
		Entry("twice", `[{from: v1, to: v2}, {from: v1, to: v2}]`, 2, "merge the two"),
		Entry("one way", `[{from: v1, to: v2}]`, 2, "add an entry with from: v2 and to: v1"),
		Entry("an island", thereBack, 3, "no route between v1 and v3"),
		Entry("a ring", `[{from: v1, to: v2}, {from: v2, to: v1}, {from: v2, to: v3}, {from: v3, to: v2}, {from: v1, to: v3}]`, 3, "only one route"),
	)

	DescribeTable("asks for the rules that the schemas need",
		func(second, cause string) {
			Expect(attach(thereBack, plain, second)).To(MatchError(ContainSubstring(cause)))
		},
		Entry("another type", `{type: object, properties: {size: {type: integer}}}`, "spec.conversions[0].set.spec.size: Required value: the field is of type string at v1 and integer at v2"),
		Entry("items of another type", `{type: object, properties: {zones: {type: array, items: {type: integer}}}}`, "set.spec.zones.*: Required value"),
		Entry("a new required field", `{type: object, required: [tier], properties: {tier: {type: string}}}`, "set.spec.tier: Required value: v2 requires the field"),
	)

	DescribeTable("needs no rule",
		func(second string) { Expect(attach(thereBack, plain, second)).To(Succeed()) },
		Entry("for equal schemas", plain),
		Entry("for fields that come and go", `{type: object, properties: {tier: {type: string}}}`),
		Entry("for a required field with a default", `{type: object, required: [tier], properties: {tier: {type: string, default: gold}}}`),
	)

	It("needs no rule to widen a type, and one to narrow it", func() {
		const wider = `{type: object, properties: {size: {x-kubernetes-int-or-string: true}, count: {type: number}}}`
		Expect(attach(thereBack, plain, wider)).To(MatchError(And(
			ContainSubstring("[1].set.spec.count: Required value: the field is of type number at v2 and integer at v1"),
			ContainSubstring("[1].set.spec.size: Required value: the field is of type integer or string at v2 and string at v1"))))
		Expect(attach(both(``, `size: "${string(request.spec.size)}", count: "${int(request.spec.count)}"`), plain, wider)).To(Succeed())
	})

	It("asks of an object that a rule moves what it asks of one that carries over", func() {
		Expect(attach(both(`database: "${request.spec.db}"`, `db: "${request.spec.?database}"`),
			`{type: object, properties: {db: {type: object, properties: {port: {type: string}}}}}`,
			`{type: object, properties: {database: {type: object, required: [tls], properties: {port: {type: integer}, tls: {type: boolean}}}}}`,
		)).To(MatchError(And(
			ContainSubstring("[0].set.spec.database.port: Required value: the field is of type string at v1 and integer at v2"),
			ContainSubstring("[0].set.spec.database.tls: Required value: v2 requires the field"),
			ContainSubstring("[1].set.spec.db.port: Required value"))))
	})

	It("refuses conversions with no API, beside the author's webhook, or over the limit", func() {
		conversions, crd := parse[[]api.Conversion](thereBack), apiWith(plain, plain)
		Expect(rules.Attach(conversions, nil)).To(MatchError("spec.conversions needs spec.api"))
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter}
		Expect(rules.Attach(conversions, crd)).To(MatchError(ContainSubstring("remove one of them")))
		Expect(attach(`[{from: v1, to: v2, set: {spec: {size: `+strings.Repeat("x", 128<<10)+`}}}]`, plain, plain)).To(MatchError(ContainSubstring("the limit is 131072")))
	})

	It("takes the place of the strategy None, which tools write by default", func() {
		crd := apiWith(plain, plain)
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.NoneConverter}
		Expect(rules.Attach(parse[[]api.Conversion](thereBack), crd)).To(Succeed())
		Expect(rules.Attached(crd)).To(BeTrue())
		Expect(rules.Attach(nil, crd)).To(Succeed())
		Expect(rules.Attached(crd)).To(BeFalse())
	})
})
