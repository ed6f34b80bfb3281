package manager

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = DescribeTable("the garbage that may gather beside a live heap",
	func(liveMiB, percent int) { Expect(gcPercent(uint64(liveMiB) << 20)).To(Equal(percent)) },
	Entry("before the first collection", 0, 200),
	Entry("twice a small one", 20, 200),
	Entry("the allowance, for a middling one", 80, 80),
	Entry("half of a large one", 300, 50),
)
