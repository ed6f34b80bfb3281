package expression_test

import (
	"math/rand/v2"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/expression"
)

func render(template any) (any, error) {
	compiled, errs := newEnv().Template(template, at)
	if len(errs) > 0 {
		return nil, errs.ToAggregate()
	}
	value, _, err := compiled.Render(scopeWith(int64(1)))
	return value, err
}

var _ = Describe("a template", func() {
	DescribeTable("is filled in", func(template, want string) { Expect(render(parse(template))).To(Equal(parse(want))) },
		Entry("keeping the type of one expression", `{a: "${request.spec.replicas}", b: ["${request.spec.zones}"], c: 1.5}`, `{a: 3, b: [[x, z]], c: 1.5}`),
		Entry("in text and keys", `{"${request.metadata.name}/a": "$a ${request.metadata.name}-${string(open)}}"}`, `{shop/a: "$a shop-1}"}`),
		Entry("without what has no value", `{a: "${request.spec.?note}", b: [1, "${omit()}"], c: "x${request.spec.?note}"}`, `{b: [1]}`),
		Entry("with a literal", `'${"${X}"} and ${"${"}Y}'`, `"${X} and ${Y}"`),
		Entry("past braces and quotes", `|-
  ${{"a}": {'b': "\"}"}}["a}"].b + r"\" + """}"}""" // it's }
  }`, `'"}\}"}'`),
		Entry("with the request's text as it is", `{a: "${request.spec.name}"}`, `{a: "a: b\n${request.spec.replicas}"}`),
	)

	DescribeTable("fails, naming the field", func(template, want string) {
		_, err := render(parse(template))
		Expect(err).To(MatchError(ContainSubstring(want)))
	},
		Entry("for a typo", `{a: [{b.c: "${request.spec.x}"}]}`, `at.a[0][b.c]: Invalid value: "request.spec.x": undefined field 'x'`),
		Entry("for a number in text", `{a: "n${request.spec.replicas}"}`, "must yield a string here, not int"),
		Entry("for one that shows only at run time", `{a: "n${open}"}`, "at.a: ${open}: must yield a string, not int"),
		Entry("for an open brace", `{a: "${open"}`, "at.a: Invalid value: \"${open\": a ${ is not closed"),
		Entry("for a missing field", `{a: "${request.spec.note}"}`, "at.a: ${request.spec.note}: no such key: note"),
		Entry("for a key that is there twice", `{shop: 1, "${request.metadata.name}": 2}`, "at: two keys are both shop"),
	)

	It("yields any text that was escaped", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		pieces := []string{"$", "{", "}", "${", `"`, "'", `\`, "r", "//", "\n"}
		for range 50 {
			var text strings.Builder
			for range random.IntN(12) {
				text.WriteString(pieces[random.IntN(len(pieces))])
			}
			Expect(render(expression.Escape(text.String()))).To(Equal(text.String()))
		}
	})
})
