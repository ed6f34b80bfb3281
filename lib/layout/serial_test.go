package layout_test

import (
	"math"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
)

var _ = Describe("a serial", func() {
	It("rises with the output alone, whatever the clock does", func() {
		work := &api.Work{}
		numbered := func(content string, milliseconds int64) int64 {
			work.Spec.WorkloadGroups = []api.WorkloadGroup{{Workloads: []api.Workload{{Content: content}}}}
			layout.Number(work, time.UnixMilli(milliseconds))
			return layout.Serial(&api.WorkPlacement{ObjectMeta: work.ObjectMeta}, 0)
		}
		Expect([]int64{numbered("a", 50), numbered("a", 60), numbered("b", 70), numbered("a", 10)}).To(Equal([]int64{100, 100, 140, 142}))
	})

	DescribeTable("is never below what the agent has reached, and stays once that is the same",
		func(annotation string, deleted bool, reached, want int) {
			placement := &api.WorkPlacement{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{api.SerialAnnotation: annotation}}}
			if deleted {
				placement.DeletionTimestamp = new(metav1.Now())
			}
			serial := layout.Serial(placement, int64(reached))
			Expect(serial).To(BeEquivalentTo(want))
			Expect(layout.Serial(placement, serial)).To(Equal(serial))
			Expect(layout.OfTombstone(serial)).To(Equal(deleted && want > 0))
		},
		Entry("new output", "100-a", false, 80, 100),
		Entry("a tombstone", "100-a", true, 100, 101),
		Entry("the same output, placed again", "100-a", false, 101, 102),
		Entry("its tombstone", "100-a", true, 102, 103),
		Entry("an older backup", "100-a", false, 200, 200),
		Entry("a placement with no Work", "", false, 0, 0),
		Entry("its tombstone", "", true, 0, 0),
		Entry("an annotation that was edited", "soon", false, 80, 80),
		Entry("a report that would overflow", "100-a", false, math.MaxInt, 1<<52),
	)

	DescribeTable("counts only if the platform can write a later one",
		func(tombstone bool, written, want int) {
			index := layout.NewIndex("id", "shop/db", layout.OrderDependency, nil)
			if tombstone {
				index = layout.NewTombstone("id", "shop/db", layout.OrderDependency, "")
			}
			index.Serial = int64(written)
			Expect(layout.ParseIndex(index.Encode())).To(HaveField("Serial", BeEquivalentTo(want)))
		},
		Entry("an index's", false, 100, 100),
		Entry("a tombstone's", true, 101, 101),
		Entry("a tombstone's, on an index", false, 101, 0),
		Entry("an index's, on a tombstone", true, 100, 0),
		Entry("the highest", true, 1<<52-1, 1<<52-1),
		Entry("one past it", false, 1<<52, 0),
		Entry("a negative one", false, -2, 0),
	)
})
