package observation

import (
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/pipelines"
)

func TestObservation(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "observation")
}

func holding(conditionType string) []metav1.Condition {
	return []metav1.Condition{{Type: conditionType, Status: metav1.ConditionTrue, Reason: "Given"}}
}

// answered is a Work on which the agent of Destination d has reported.
func answered() (*api.Work, site) {
	work := &api.Work{Spec: api.WorkSpec{WorkloadGroups: []api.WorkloadGroup{{Observations: []api.Observation{{ID: "a"}}}}}}
	at := site{
		placement:   &api.WorkPlacement{Spec: api.WorkPlacementSpec{TargetDestinationName: "d"}},
		destination: &api.Destination{Spec: api.DestinationSpec{Agent: &api.AgentSpec{}}},
		report:      &troth.Report{Digest: "now", Answers: "{}"},
	}
	at.placement.Status.Digest, at.placement.Status.Conditions = "now", holding(api.WriteSucceededCondition)
	at.destination.Status.Conditions = holding(api.AgentConnectedCondition)
	return work, at
}

var (
	placed   = pipelines.Worker{Destination: "d"}
	hopeless = pipelines.Worker{Destination: "d", Hopeless: true}
)

var _ = DescribeTable("whether a worker has acted",
	func(change func(*api.Work, *site), want pipelines.Worker, wantActed bool) {
		work, at := answered()
		change(work, &at)
		worker, acted := judge(work, at)
		Expect(worker).To(Equal(want))
		Expect(acted).To(Equal(wantActed))
	},
	Entry("it has reported", func(*api.Work, *site) {}, placed, true),
	Entry("nothing was asked", func(w *api.Work, s *site) { w.Spec.WorkloadGroups[0].Observations, s.report.Answers = nil, "" }, placed, true),
	Entry("the placement is behind the Work", func(w *api.Work, _ *site) { w.Generation++ }, placed, false),
	Entry("the files are being written", func(_ *api.Work, s *site) { s.placement.Generation++ }, placed, false),
	Entry("the write has failed", func(_ *api.Work, s *site) { s.placement.Status.Conditions = nil }, placed, false),
	Entry("the placement is going", func(_ *api.Work, s *site) { s.placement.DeletionTimestamp = &metav1.Time{} }, placed, false),
	Entry("there is no report", func(_ *api.Work, s *site) { s.report = nil }, placed, false),
	Entry("the report is on other files", func(_ *api.Work, s *site) { s.report.Digest = "then" }, placed, false),
	Entry("the answers were withdrawn", func(_ *api.Work, s *site) { s.report.Answers = "" }, placed, false),
	Entry("the agent is silent", func(_ *api.Work, s *site) { s.destination.Status.Conditions[0].Status = metav1.ConditionFalse }, placed, false),
	Entry("there is no agent", func(_ *api.Work, s *site) { s.destination.Spec.Agent = nil }, pipelines.Worker{Destination: "d", NoAgent: true, Hopeless: true}, false),
	Entry("it is abandoned", func(_ *api.Work, s *site) {
		s.destination.Annotations = map[string]string{api.AbandonAnnotation: "true"}
	}, hopeless, true),
	Entry("the Destination is going", func(_ *api.Work, s *site) { s.destination.DeletionTimestamp = &metav1.Time{} }, hopeless, false),
	Entry("the Destination has gone", func(_ *api.Work, s *site) { s.destination = nil }, hopeless, false),
	Entry("the Work has yet to be scheduled", func(_ *api.Work, s *site) { *s = site{} }, pipelines.Worker{}, false),
	Entry("no Destination matches", func(w *api.Work, s *site) {
		*s, w.Status.Destinations = site{}, []api.Delivery{{State: api.DeliveryNoDestination}}
	}, pipelines.Worker{Hopeless: true}, false),
	Entry("the last output has yet to go", func(w *api.Work, _ *site) { w.Spec.WorkloadGroups = nil }, placed, false),
	Entry("the last output has gone", func(w *api.Work, s *site) { w.Spec.WorkloadGroups, *s = nil, site{} }, pipelines.Worker{Hopeless: true}, true),
)

var _ = DescribeTable("an answer that cannot be used has a problem and no objects",
	func(report, want string) {
		Expect(answerTo(api.Observation{ID: "a"}, answer.Decode(report), nil, "id")).To(And(HaveField("Problem", ContainSubstring(want)), HaveField("Objects", BeEmpty())))
	},
	Entry("it is missing", `{"format":1}`, "has no answer"),
	Entry("the sheet has one", `{"format":1,"problem":"a machine"}`, "a machine"),
	Entry("an object is null", `{"format":1,"answers":{"a":{"objects":[{"fields":{"metadata":{"name":"b"}}},null]}}}`, "no name"),
	Entry("its key is lost", `{"format":1,"answers":{"a":{"objects":[{"fields":{"metadata":{"name":"b"}},"sealed":{"k":"AQ=="}}]}}}`, "none of the platform's keys"),
)
