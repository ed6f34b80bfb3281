package destination

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

var _ = DescribeTable("a drain's status",
	func(moves, remark, want string) {
		on := func(request, moves, remark string) resident {
			work := &api.Work{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: request, Annotations: map[string]string{api.MovesAnnotation: moves}},
				Spec:       api.WorkSpec{ResourceName: request, WorkloadGroups: []api.WorkloadGroup{{ID: "root"}}},
				Status:     api.WorkStatus{Destinations: []api.Delivery{{Name: "old", Move: remark}}},
			}
			return resident{&api.WorkPlacement{Spec: api.WorkPlacementSpec{PromiseName: "db", ResourceName: request, ID: "root", TargetDestinationName: "old"}}, work}
		}
		destination := &api.Destination{Spec: api.DestinationSpec{Drain: &api.Drain{}}}
		verdict, news := recordDrain(destination, []resident{on("orders", "", ""), on("orders", moves, remark)})
		Expect(fmt.Sprint(verdict.Status, " ", verdict.Message)).To(Equal(want))
		Expect(news).To(BeTrue())

		destination.Spec.Drain = nil
		recordDrain(destination, nil)
		Expect(destination.Status.Drain).To(BeNil())
		Expect(destination.Status.Conditions).To(BeEmpty())
	},
	Entry("counts a request once", "", "", "Unknown 0 moving, 1 waiting, 0 staying"),
	Entry("names one that moves", `{"root": {"from": "old", "to": "new"}}`, "Moving to new", "Unknown 1 moving, 0 waiting, 0 staying. db shop/orders: Moving to new"),
	Entry("and one that stays", "", "It may not move", "False 1 staying. db shop/orders: It may not move"),
	Entry("but not one that has just arrived", `{"root": {"from": "other", "to": "old", "done": true}}`, "The copy on other is being removed", "Unknown 0 moving, 1 waiting, 0 staying"),
)
