package placement

import (
	"errors"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
)

func reporting(digest string, state troth.ReportState) *worker {
	return &worker{placement: &troth.Report{Digest: digest, State: state}}
}

var _ = DescribeTable("a placement that was written as commit c1, with digest d1",
	func(seen observed, state api.DeliveryState, revision string) {
		placement := &api.WorkPlacement{Status: api.WorkPlacementStatus{VersionID: "c1", Digest: "d1"}}
		summarize(placement, seen)
		Expect(placement.Status.Delivery).To(And(HaveField("State", state), HaveField("Revision", revision),
			HaveField("Ready", state == api.DeliveryHealthy || state == api.DeliveryDelivered)))
	},
	Entry("says nothing while a write is under way", observed{}, api.DeliveryState(""), ""),
	Entry("is delivered where no agent reports", observed{outcome: store.Outcome{Written: true, Changed: true, Revision: "c2"}}, api.DeliveryDelivered, "c2"),
	Entry("keeps its own commit when a restart finds it written", observed{outcome: store.Outcome{Written: true, Revision: "c9"}}, api.DeliveryDelivered, "c1"),
	Entry("fails when new content cannot be written", observed{outcome: store.Outcome{Err: errors.New("down")}}, api.DeliveryWriteFailed, ""),
	Entry("stays healthy when the store is down and nothing changed",
		observed{outcome: store.Outcome{Err: errors.New("down")}, intact: true, worker: reporting("d1", troth.ReportHealthy)}, api.DeliveryHealthy, "c1"),
	Entry("does not take a report on earlier content for health",
		observed{outcome: store.Outcome{Written: true}, digest: "d2", worker: reporting("d1", troth.ReportHealthy)}, api.DeliveryProgressing, "c1"),
	Entry("shows the worker's failure", observed{outcome: store.Outcome{Written: true}, digest: "d2", worker: reporting("d2", troth.ReportFailed)}, api.DeliveryUnhealthy, "c1"),
	Entry("shows that the agent cannot read the store",
		observed{outcome: store.Outcome{Written: true}, digest: "d2", worker: &worker{store: &troth.Report{State: troth.ReportFailed}}}, api.DeliveryUnhealthy, "c1"),
	Entry("has no Destination once that is deleted", observed{orphaned: true}, api.DeliveryNoDestination, ""),
)
