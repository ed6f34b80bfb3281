package expression_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/expression"
)

var _ = Describe("the functions for transforms", func() {
	result := func(source string) (any, error) {
		env, err := expression.NewEnv(nil)
		Expect(err).NotTo(HaveOccurred())
		compiled, problems := env.Compile(source, at)
		Expect(problems).To(BeEmpty())
		value, _, err := compiled.Eval(env.NewScope(nil))
		return value, err
	}

	DescribeTable("give", func(source, want string) { Expect(result(source)).To(Equal(parse(want))) },
		Entry(nil, `"aab".trimPrefix("a").trimSuffix("a")`, "ab"),
		Entry(nil, `"x=12".findGroup("(\\w)=(\\d+)", 2)`, `"12"`),
		Entry(nil, `[json.text("a"), json.text(4e6), json.text([true])]`, `[a, "4000000", "[true]"]`),
		Entry(nil, `[size(hash.sha1("")), size(hash.sha512("")), hash.adler32("abc")]`, "[20, 64, 38600999]"),
		Entry(nil, `{"a": {"b": 1, "c": [1]}}.deepMerge({"a": {"c": [2]}, "d": 3})`, "{a: {b: 1, c: [2]}, d: 3}"),
		Entry(nil, `{"a": 1, "b": ""}.deepMerge({"a": 2, "b": "x"}, {"keep": true})`, "{a: 1, b: x}"),
		Entry(nil, `{"a": [1, 2]}.deepMerge({"a": [2, 3]}, {"append": true})`, "{a: [1, 2, 3]}"),
	)

	DescribeTable("fail", func(source, cause string) { Expect(result(source)).Error().To(MatchError(ContainSubstring(cause))) },
		Entry(nil, `"a".findGroup("b", 0)`, "no match for group 0"),
		Entry(nil, `"a".findGroup("(", 0)`, "missing closing )"),
		Entry(nil, `{}.deepMerge({}, {"kept": true})`, "has the options keep and append"),
	)
})
