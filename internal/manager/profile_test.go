package manager

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

var _ = Describe("the profile address", func() {
	DescribeTable("may be", func(address string) { Expect(checkProfileAddress(address)).To(Succeed()) },
		Entry("absent", ""),
		Entry("IPv4's loopback", "127.0.0.1:6060"),
		Entry("IPv6's loopback", "[::1]:6060"),
	)

	DescribeTable("may not be", func(address string) {
		Expect(checkProfileAddress(address)).To(MatchError(ContainSubstring("not a loopback IP address")))
	},
		Entry("every interface", ":6060"),
		Entry("the unspecified address", "0.0.0.0:6060"),
		Entry("a pod's address", "192.0.2.7:6060"),
		Entry("a name, which could lead anywhere", "localhost:6060"),
		Entry("without a port", "127.0.0.1"),
	)
})
