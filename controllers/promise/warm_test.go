package promise

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestPromise(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Promise")
}

var _ = DescribeTable("what a Promise says of its warm pipelines",
	func(earlier, want string, all ...warmth) {
		verdict := warmVerdict(all, earlier)
		if Expect(verdict.Holds()).To(Equal(want == "")); want != "" {
			Expect(verdict.Message).To(Equal(want))
		}
	},
	Entry("nothing before a registry is asked", "", "", warmth{pipeline: "A"}),
	Entry("a line for each that is a Job", "", "A runs as a Job: x y\nC runs as a Job: z", warmth{"A", "x\ny", true}, warmth{"B", "", true}, warmth{"C", "z", true}),
	Entry("the same after a restart", "A runs as a Job: x\nB runs as a Job: y", "A runs as a Job: x\nB runs as a Job: y", warmth{pipeline: "A"}, warmth{"B", "y", true}),
	Entry("nothing once the registry answers", "A runs as a Job: x", "", warmth{"A", "", true}, warmth{pipeline: "B"}),
)
