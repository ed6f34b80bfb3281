package commands_test

import (
	"os"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("troth validate", func() {
	BeforeEach(func() {
		promise, err := os.ReadFile("../../samples/web-app/promise.yaml")
		Expect(err).NotTo(HaveOccurred())
		GinkgoT().Chdir(GinkgoT().TempDir())
		Expect(os.WriteFile("promise.yaml", promise, 0o644)).To(Succeed())
	})
	write := func(spec string) {
		Expect(os.WriteFile("request.yaml", []byte("apiVersion: samples.troth.dev/v1alpha1\nkind: WebApp\nmetadata: {name: shop}\nspec:\n  image: shop\n"+spec), 0o644)).To(Succeed())
	}

	It("exits 1 on an error, and prints where it is", func() {
		write("  \"replica\\e\": 2\n")
		Expect(run("troth", "validate", ".")).To(Equal(outcome{Code: 1, Out: `request.yaml:6: error: WebApp shop: spec.replica\x1b: unknown field; did you mean replicas?
2 objects checked: 1 error, 0 warnings
`}))
		Expect(run("troth", "validate", ".", "-o", "json")).To(And(HaveField("Code", 1), HaveField("Out", ContainSubstring(`"line": 6`))))
	})

	It("exits 0 on a warning", func() {
		write("  image: other\n")
		Expect(run("troth", "validate", "request.yaml")).To(And(HaveField("Code", 0), HaveField("Out", HaveSuffix("1 object checked: 0 errors, 1 warning\n"))))
	})
})
