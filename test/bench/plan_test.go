package main

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestBench(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "the benchmark")
}

var _ = Describe("a plan", func() {
	DescribeTable("has", func(args string, pods bool, want string) {
		steps, err := plan(strings.Fields(args), pods)
		Expect(fmt.Sprint(steps), err).To(Equal("[" + want + "]"))
	},
		Entry("the floors that are needed", "latency/job=3", true, "floor/push=9 floor/job=7 latency/job=3"),
		Entry("the floors of a floor", "restart=50", false, "floor/push=9 latency/compose=7 restart=50"),
		Entry("a floor at the size that is named", "worker floor/push=3", false, "floor/push=3 worker=7"),
		Entry("as many bare Jobs as each scenario has requests", "burst/job=20 upgrade/job=5 burst/job=5", true,
			"floor/jobs=5 floor/jobs=20 burst/job=5 burst/job=20 upgrade/job=5"),
		Entry("a group", "delivery=9", true, "floor/push=9 floor/writes=3 delivery/fast=9 delivery/slow=9"),
		Entry("of a group only what a sandbox can run", "latency", false, "floor/push=9 latency/compose=7"),
		Entry("each step once", "floor/push floor/push=9", true, "floor/push=9"),
	)

	It("has everything that can run, if nothing is named", func() {
		Expect(plan(nil, true)).To(HaveLen(len(catalogue())))
		steps, err := plan(nil, false)
		Expect(steps, err).NotTo(BeEmpty())
		Expect(slices.ContainsFunc(steps, func(s step) bool { return s.scenario.pods })).To(BeFalse())
	})

	DescribeTable("refuses", func(arg, cause string) {
		Expect(plan([]string{arg}, false)).Error().To(MatchError(ContainSubstring(cause)))
	},
		Entry("half a name", "bur", `no scenario "bur"`),
		Entry("a size of nothing", "burst=0", "from 1 to 100000"),
		Entry("a size above the limit", "burst=100001", "from 1 to 100000"),
		Entry("a size that is no number", "burst=", "from 1 to 100000"),
		Entry("pods in a sandbox", "burst/job", "needs pods"),
		Entry("a late flag", "--calls", "put flags first"),
	)
})

var _ = It("catalogues each scenario after those that it needs", func() {
	var earlier []string
	for _, s := range catalogue() {
		Expect(earlier).To(ContainElements(s.needs), s.name)
		earlier = append(earlier, s.name)
	}
})
