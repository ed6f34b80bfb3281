//go:build long

package fleet_test

import (
	"encoding/json"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	trothv1 "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

// user is an account with rules in the scene's namespace, and every right on its requests.
func (s *stage) user(name string, rules ...rbacv1.PolicyRule) (*rest.Config, client.Client) {
	GinkgoHelper()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: name}}
	s.Create(account)
	rules = append(rules, rbacv1.PolicyRule{APIGroups: []string{s.ID + ".example.com", trothv1.GroupVersion.Group}, Resources: []string{"things", "things/status", "approvals"}, Verbs: []string{"*"}})
	for _, object := range (kube.Grant{Account: client.ObjectKeyFromObject(account), Rules: rules}).InNamespace(name) {
		s.Create(object)
	}
	config := scene.As(s.Client, cluster.Config, s.ID, name)
	user, err := client.New(config, client.Options{Scheme: s.Client.Scheme(), Mapper: s.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	Eventually(user.List).WithArguments(ctx, &trothv1.ApprovalList{}, client.InNamespace(s.ID)).Should(Succeed())
	return config, user
}

var _ = Describe("an approval", func() {
	const policy = "approval: {when: request.spec.size > 5, message: Ask the database team}"
	var s *stage
	var approver *rest.Config
	var approving client.Client
	BeforeEach(func() {
		s = newStage()
		s.Destination("dev")
		approver, approving = s.user("approver", rbacv1.PolicyRule{APIGroups: []string{api.GroupVersion.Group}, Resources: []string{"promises"}, ResourceNames: []string{s.ID}, Verbs: []string{"approve"}})
	})
	sized := func() *api.Pipeline { return echo("render", "size-${string(request.spec.size)}") }
	awaits := func(request client.Object) {
		GinkgoHelper()
		Eventually(s.Ready(request)).Should(scene.Mentions("Unknown / AwaitingApproval", "Ask the database team"))
	}
	approve := func(as *rest.Config, more ...string) outcome {
		return trothAs(as, append([]string{"approve", "things." + s.ID + ".example.com/db", "-n", s.ID}, more...)...)
	}

	It("is needed for each generation that meets the condition, and records who gave it", func() {
		s.promise(policy, sized())
		request := s.Request("db", "{size: 1}")
		s.AwaitReady(request)
		Expect(approve(approver)).To(says(0, "needs no approval"))
		s.Patch(request, `{"spec": {"size": 6}}`)
		awaits(request)
		Expect(s.explain(request).Text).To(ContainSubstring("troth approve " + s.ID + "/db --generation 2"))
		Expect(approve(approver, "--generation", "1")).To(says(1, "is at generation 2"))
		Expect(approve(approver)).To(says(0, "approved at generation 2"))
		s.AwaitReady(request)
		Expect(s.Status(request).Troth.Approval.Approver).To(HaveSuffix(":approver"))
		Expect(s.explain(request).Text).To(ContainSubstring("Approved by system:serviceaccount:"))

		s.Patch(request, `{"spec": {"size": 7}}`)
		awaits(request)
		Expect(rig.Texts(s.git.Files)()).To(ConsistOf(ContainSubstring("size-6")))
		s.Remove(request)
		Eventually(func() ([]trothv1.Approval, error) {
			var left trothv1.ApprovalList
			err := s.Client.List(ctx, &left, client.InNamespace(s.ID))
			return left.Items, err
		}).Should(BeEmpty())
	})

	It("cannot be given by the requester, through the request, its status, its annotations or an Approval", func() {
		s.promise(policy, sized())
		config, requester := s.user("requester")
		twin, request := s.Request("twin", "{size: 6}"), s.Request("db", "{size: 6}")
		awaits(twin)
		Expect(troth("approve", s.ID+"/twin", "-n", s.ID)).To(says(0))
		s.AwaitReady(twin)
		awaits(request)
		digest := s.Status(request).Troth.Approval.Digest

		Expect(approve(config)).To(says(1, "the verb approve"))
		Expect(approving.Create(ctx, &trothv1.Approval{
			ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "forged"},
			Spec:       trothv1.ApprovalSpec{Promise: s.ID, Request: "db", UID: request.GetUID(), Generation: 1, Digest: digest, Approver: "someone-else"},
		})).To(MatchError(ContainSubstring("your own user name")))
		forge := func(patch string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(patch)) }
		Expect(requester.Patch(ctx, request, forge(fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}, "labels": {%q: "true"}}}`,
			api.ClearedAnnotation, digest, api.ManualReconciliationLabel)))).To(Succeed())
		// The twin has the same spec, so its status says of this one that it is approved and has run.
		status, err := json.Marshal(s.Status(twin))
		Expect(err).NotTo(HaveOccurred())
		Expect(requester.Status().Patch(ctx, request, forge(`{"status": `+string(status)+`}`))).To(Succeed())

		awaits(request)
		Expect(s.Status(request).Troth.Approval.Approver).To(BeEmpty())
		Consistently(s.git.Files).Should(HaveLen(1))

		By("passing off the next generation's digest as this one's")
		stopManager()
		defer startManager()
		next := request.DeepCopy()
		next.SetGeneration(2)
		_, digest = workflow.Digests(next, false)
		Expect(requester.Status().Patch(ctx, request, forge(fmt.Sprintf(`{"status": {"troth": {"approval": {"digest": %q}}}}`, digest)))).To(Succeed())
		Expect(approve(approver)).To(says(1, "has not seen the last change"))
	})

	It("is not needed for what ran before the policy, and keeps an unapproved spec from a delete pipeline", func() {
		promise := s.promise("{}", sized())
		request := s.Request("db", "{size: 6}")
		s.AwaitReady(request)
		Expect(s.change(promise, "v2", func(p *api.Promise) {
			Expect(yaml.Unmarshal([]byte(policy), &p.Spec)).To(Succeed())
			p.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("undo", "true"))
		})).To(BeEmpty())
		Eventually(s.tally(byRuns)).Should(HaveKey("v2, 2 runs, ready True"))

		never := s.Request("never", "{size: 9}")
		awaits(never)
		s.Remove(never)
		s.Patch(request, `{"spec": {"size": 7}}`)
		awaits(request)
		s.Delete(request)
		Eventually(s.Ready(request)).Should(scene.Mentions("AwaitingApproval", "restore the earlier one"))
		Expect(approve(approver)).To(says(0, "approved at"))
		s.AwaitGone(request)
	})
})
