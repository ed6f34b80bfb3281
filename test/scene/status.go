package scene

import (
	"context"
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
)

// Status reads an object again, and gives its status. Of a kind with no workflow only the conditions are set.
func (s *Scene) Status(object client.Object) api.WorkflowStatus {
	GinkgoHelper()
	Expect(s.refresh(object)).To(Succeed())
	return statusOf(object)
}

// Condition gives a function for Eventually, which reads a condition as "Status / Reason / message".
// One from an earlier generation is marked as outdated.
func (s *Scene) Condition(object client.Object, conditionType string) func() (string, error) {
	return func() (string, error) {
		if err := s.refresh(object); err != nil {
			return "", err
		}
		condition := apimeta.FindStatusCondition(statusOf(object).Conditions, conditionType)
		if condition == nil {
			return "absent", nil
		}
		text := fmt.Sprintf("%s / %s / %s", condition.Status, condition.Reason, condition.Message)
		if condition.ObservedGeneration != 0 && condition.ObservedGeneration != object.GetGeneration() {
			text = "outdated: " + text
		}
		return text, nil
	}
}

// Runs gives a function for Eventually, which counts an object's pipeline runs.
func (s *Scene) Runs(object client.Object) func() int64 {
	return func() int64 { return s.Status(object).Troth.Workflow.Runs }
}

// Ready is Condition for Ready.
func (s *Scene) Ready(object client.Object) func() (string, error) {
	return s.Condition(object, meta.ReadyCondition)
}

// AwaitReady waits until each object is Ready at its current generation.
func (s *Scene) AwaitReady(objects ...client.Object) {
	GinkgoHelper()
	for _, object := range objects {
		Eventually(s.Ready(object), Patience).Should(HavePrefix("True"), object.GetName())
	}
}

// AwaitCause waits until Ready is False for a reason, with every fragment in its message.
func (s *Scene) AwaitCause(object client.Object, reason string, fragments ...string) {
	GinkgoHelper()
	Eventually(s.Ready(object), Patience).Should(And(HavePrefix("False / "+reason+" / "), Mentions(fragments...)), object.GetName())
}

// Mentions matches a text that has every fragment.
func Mentions(fragments ...string) OmegaMatcher {
	var all []OmegaMatcher
	for _, fragment := range fragments {
		all = append(all, ContainSubstring(fragment))
	}
	return And(all...)
}

func (s *Scene) refresh(object client.Object) error {
	return s.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object)
}

func (s *Scene) replace(object client.Object, path string, value []byte) {
	GinkgoHelper()
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": %q, "value": %s}]`, path, value)
	Expect(s.Client.Patch(context.Background(), object, client.RawPatch(types.JSONPatchType, patch))).To(Succeed())
}

func (s *Scene) readyMessage(object client.Object) string {
	text, _ := s.Ready(object)()
	return text
}

func statusOf(object client.Object) api.WorkflowStatus {
	GinkgoHelper()
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	Expect(err).NotTo(HaveOccurred())
	status, err := workflow.StatusOf(&unstructured.Unstructured{Object: fields})
	Expect(err).NotTo(HaveOccurred())
	return status
}
