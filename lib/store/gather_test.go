package store_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/lib/store"
)

var _ = DescribeTable("a burst's changes gather",
	func(took, gap, limit int) {
		gotGap, gotLimit := store.GatherTimes(time.Duration(took) * time.Millisecond)
		Expect([]int64{gotGap.Milliseconds(), gotLimit.Milliseconds()}).To(Equal([]int64{int64(gap), int64(limit)}))
	},
	Entry("briefly for a quick store", 50, 50, 500),
	Entry("for 2 s for a usual one", 400, 400, 2000),
	Entry("for four writes' time for a slow one", 1500, 500, 6000),
	Entry("for no more than 10 s", 60000, 500, 10000),
)
