package workflow

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

var asking = &pipelines.Output{Observations: []api.Observation{{ID: "a"}}}

var _ = DescribeTable("judging an evaluation",
	func(input pipelines.Input, evaluation pipelines.Evaluation, reason string) {
		Expect(judge("a", &input, &evaluation).Reason).To(Equal(reason))
	},
	Entry("finds nothing amiss", pipelines.Input{}, pipelines.Evaluation{Output: asking}, ""),
	Entry("puts a failure before a wait", pipelines.Input{}, pipelines.Evaluation{Waiting: "w", Failure: "f"}, api.PipelineFailedReason),
	Entry("waits for what is not ready", pipelines.Input{}, pipelines.Evaluation{Unready: "u"}, api.StepWaitingReason),
	Entry("waits for what has yet to go", pipelines.Input{}, pipelines.Evaluation{Removing: "r"}, api.StepWaitingReason),
	Entry("lets a dry run end", pipelines.Input{DryRun: true}, pipelines.Evaluation{Waiting: "w"}, ""),
	Entry("wants an agent for questions", pipelines.Input{Published: asking, Worker: pipelines.Worker{NoAgent: true}}, pipelines.Evaluation{Waiting: "w"}, api.AgentRequiredReason),
	Entry("wants none once they are dropped", pipelines.Input{Published: asking, Worker: pipelines.Worker{NoAgent: true}}, pipelines.Evaluation{Output: &pipelines.Output{}}, ""),
)

var _ = DescribeTable("the verdict on steps",
	func(reason string, state api.DeliveryState, want string) {
		Expect(stepsVerdict([]api.StepStatus{{Reason: reason}}, []api.Delivery{{Name: "dev", State: state, Ready: state == api.DeliveryHealthy}}).Reason).To(Equal(want))
	},
	Entry("is the worker's if they have none", "", api.DeliveryHealthy, string(api.DeliveryHealthy)),
	Entry("is a wait on a healthy worker", api.StepWaitingReason, api.DeliveryHealthy, api.StepWaitingReason),
	Entry("is the cause of a wait", api.StepWaitingReason, api.DeliveryUnhealthy, string(api.DeliveryUnhealthy)),
	Entry("is a step's own word on a healthy worker", api.StepNotReadyReason, api.DeliveryHealthy, api.StepNotReadyReason),
	Entry("is the cause of that word", api.StepNotReadyReason, api.DeliveryUnhealthy, string(api.DeliveryUnhealthy)),
	Entry("is a step's own failure", api.PipelineFailedReason, api.DeliveryUnhealthy, api.PipelineFailedReason),
)

var _ = It("a step's status replaces what it set before, and nothing of another's", func() {
	s := &Subject{fields: map[string]any{}}
	p := progress{&s.Status, 1, time.Now()}
	s.replaceStatus(p, "other", pipelines.StatusUpdate{Fields: map[string]any{"shared": "x"}})
	s.replaceStatus(p, "a", pipelines.StatusUpdate{
		Message: new("Fine"), Fields: map[string]any{"own": "x", "shared": "x", "promiseVersion": "x"},
		Conditions: []metav1.Condition{{Type: "Synced"}, {Type: api.ReconciledCondition}, {Type: "Ready"}},
		Given:      []map[string]any{{"type": "Synced"}, {"type": api.ReconciledCondition}, {"type": "Ready", "status": "False", "reason": "Cold"}},
	})
	Expect(s.fields).To(Equal(map[string]any{"own": "x", "shared": "x"}))
	Expect(s.Status.Conditions).To(ConsistOf(HaveField("Type", "Synced")))
	Expect(ownVerdict(s.step("a"))).To(And(HaveField("Reason", api.StepNotReadyReason), HaveField("Message", HaveSuffix("Cold"))))

	s.replaceStatus(p, "a", pipelines.StatusUpdate{})
	Expect(s.fields).To(Equal(map[string]any{"own": nil, "shared": "x"}))
	Expect(s.Status).To(And(HaveField("Conditions", BeEmpty()), HaveField("Message", pendingMessage)))
})
