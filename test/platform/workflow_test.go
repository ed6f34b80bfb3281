//go:build long

package platform_test

import (
	"crypto/sha256"
	"encoding/base64"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = Describe("workflows", func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		s, git = cluster.NewPlatform()
		s.Destination("dev")
	})

	It("run in order, merge each status, and drop the output of a pipeline that was removed", func() {
		first := scene.Pipeline("first", `echo 1 >a.txt; echo '{stage: one, connection: {host: h, port: 1}, conditions: [{type: Ready, status: "False", reason: Mine}]}' >/kratix/metadata/status.yaml`)
		second := scene.Pipeline("second", `field stage >b.txt; echo '{message: Done, connection: {url: u}}' >/kratix/metadata/status.yaml`)
		promise := s.Promise(first, second)
		request := s.Request("one", "{}")
		Eventually(s.Condition(request, api.ReconciledCondition)).Should(HavePrefix("True"))
		Expect(rig.Texts(git.Files)()).To(HaveKeyWithValue(s.Folder("dev", "one", "second")+"b.txt", "one\n"))
		Expect(request.Object["status"]).To(And(
			HaveKeyWithValue("message", "Done"), HaveKeyWithValue("stage", "one"), HaveKeyWithValue("connection", map[string]any{"url": "u"}),
			HaveKeyWithValue("workflowsSucceeded", int64(2)), HaveKeyWithValue("promiseVersion", "v1"),
		))
		Expect(s.Ready(request)()).To(Equal("False / Mine / "), "a pipeline's own Ready is kept")
		Expect(s.Status(request).Troth.Ready.Status).To(BeEquivalentTo("True"))

		promise.Spec.Workflows.Resource.Configure = scene.Steps(second)
		s.Respec(promise)
		Eventually(git.Files).Should(And(HaveLen(1), HaveKey(HaveSuffix("b.txt"))))
	})

	It("suspend, resume, pause and run again on their labels, once each", func() {
		s.Promise(scene.Pipeline("plan", sizeScript), scene.Pipeline("gate", `
			echo open >gate.txt
			[ "$(field asked)" = true ] || { echo "asked: true" >/kratix/metadata/status.yaml; echo "{suspend: true, message: Needs approval}" >/kratix/metadata/workflow-control.yaml; }`))
		request := s.Request("one", "{size: small}")
		Eventually(s.Ready(request)).Should(And(HavePrefix("Unknown / Suspended"), ContainSubstring("Needs approval")))
		Expect(request.GetLabels()).To(HaveKeyWithValue(api.WorkflowSuspendedLabel, "true"))
		Eventually(git.Files).Should(HaveLen(1))

		s.Patch(request, `{"metadata": {"labels": {"kratix.io/workflow-suspended": null}}}`)
		s.AwaitReady(request)
		Expect(s.Runs(request)()).To(BeEquivalentTo(3))
		Expect(git.Files()).To(HaveLen(2))

		s.Patch(request, `{"metadata": {"labels": {"kratix.io/paused": "true"}}, "spec": {"size": "large"}}`)
		Eventually(s.Condition(request, api.ReconciledCondition)).Should(Equal("Unknown / PausedReconciliation / Paused"))
		Expect(s.Runs(request)()).To(BeEquivalentTo(3))
		s.Patch(request, `{"metadata": {"labels": {"kratix.io/paused": null}}}`)
		s.AwaitReady(request)

		commits := git.Commits()
		s.Patch(request, `{"metadata": {"labels": {"kratix.io/manual-reconciliation": "true"}}}`)
		Eventually(s.Runs(request)).Should(BeEquivalentTo(7))
		s.AwaitReady(request)
		Consistently(s.Runs(request)).Should(BeEquivalentTo(7))
		Expect(request.GetLabels()).NotTo(HaveKey(api.ManualReconciliationLabel))
		Expect(git.Commits()).To(Equal(commits), "the same output makes no commit")
	})

	It("keep a request and its output while the delete pipeline fails, and offer a way out", func() {
		promise := s.NewPromise(scene.Pipeline("render", sizeScript+`; echo "vault: v-1" >/kratix/metadata/status.yaml`))
		promise.Spec.Workflows.Resource.Delete = scene.Steps(scene.Pipeline("drain",
			`[ "$(field size)" = small ] || { echo "$KRATIX_WORKFLOW_ACTION of $(field vault) refused"; exit 2; }`))
		promise.Spec.Dependencies = []runtime.RawExtension{scene.Raw("{apiVersion: v1, kind: ConfigMap, metadata: {name: operator}}")}
		s.Create(promise)
		easy, stuck := s.Request("easy", "{size: small}"), s.Request("stuck", "{size: large}")
		s.AwaitReady(easy, stuck)

		s.Delete(promise)
		s.AwaitGone(easy)
		s.AwaitCause(stuck, api.PipelineFailedReason, "delete of v-1 refused", api.SkipDeleteWorkflowAnnotation)
		s.AwaitCause(promise, api.DeletingReason, s.ID+"/stuck", "delete of v-1 refused")
		Expect(s.Condition(stuck, api.DeleteWorkflowCompletedCondition)()).To(Equal("False / DeleteWorkflowFailed / The Delete Pipeline has failed"))
		Expect(git.Files()).To(HaveLen(2), "the dependency stays for as long as a request does")

		s.Patch(stuck, `{"metadata": {"annotations": {"troth.dev/skip-delete-workflow": "true"}}}`)
		s.AwaitGone(promise)
		Expect(git.Files()).To(BeEmpty())
	})

	It("give a pipeline the rights that it lists, and take back one that it drops", func(ctx SpecContext) {
		pipeline := scene.Pipeline("render", sizeScript)
		permit := func(resource, namespace string) api.Permission {
			return api.Permission{ResourceNamespace: namespace, PolicyRule: rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"get"}}}
		}
		pipeline.Spec.RBAC.Permissions = []api.Permission{permit("configmaps", ""), permit("secrets", "default"), permit("pods", "*")}
		promise := s.Promise(pipeline)
		request := s.Request("one", "{}")
		s.AwaitReady(request)
		may := func(verb, group, resource, namespace string) (bool, error) {
			resource, subresource, _ := strings.Cut(resource, "/")
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:" + s.ID + ":" + s.ID + "-resource-configure-render",
				ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource, Subresource: subresource, Namespace: namespace},
			}}
			err := cluster.Client.Create(ctx, review)
			return review.Status.Allowed, err
		}
		Expect(may("patch", s.ID+".example.com", "things/status", s.ID)).To(BeTrue())
		Expect(may("get", "", "configmaps", s.ID)).To(BeTrue())
		Expect(may("get", "", "secrets", "default")).To(BeTrue())
		Expect(may("get", "", "pods", "kube-system")).To(BeTrue())
		Expect(may("get", "", "configmaps", "default")).To(BeFalse())
		Expect(may("get", "", "secrets", s.ID)).To(BeFalse())
		Expect(may("create", api.GroupVersion.Group, "works", s.ID)).To(BeFalse())

		pipeline.Spec.RBAC.Permissions = pipeline.Spec.RBAC.Permissions[:1]
		promise.Spec.Workflows.Resource.Configure = scene.Steps(pipeline)
		s.Respec(promise)
		Eventually(may).WithArguments("get", "", "secrets", "default").Should(BeFalse())
		Eventually(may).WithArguments("get", "", "pods", "kube-system").Should(BeFalse())
		Expect(may("get", "", "configmaps", s.ID)).To(BeTrue())
	})

	It("keep namesakes apart in a pipelineNamespace, under the longest name", func() {
		s.Namespace(s.ID + "-jobs")
		s.Namespace(s.ID + "-other")
		promise := s.NewPromise(scene.Pipeline("render", `echo "$KRATIX_OBJECT_NAMESPACE" >owner.txt`))
		promise.Spec.Workflows.Config.PipelineNamespace = s.ID + "-jobs"
		s.Create(promise)
		name := strings.Repeat("n", 63)
		first, second := s.Request(name, "{}"), s.NewRequest(name, "{}")
		s.AwaitReady(first)
		second.SetNamespace(s.ID + "-other")
		s.Create(second)
		s.AwaitReady(second)
		folder := "dev/resources/" + s.ID + "-jobs/" + s.ID + "/" + name
		ofSecond := map[string]string{folder + "-" + names.Hash5(s.ID+"-other") + "/render/5058f/owner.txt": s.ID + "-other\n"}
		Expect(rig.Texts(git.Files)()).To(And(HaveLen(2), HaveKeyWithValue(folder+"/render/5058f/owner.txt", s.ID+"\n")))
		s.Remove(first)
		Expect(rig.Texts(git.Files)()).To(Equal(ofSecond))
	})

	It("carry large output byte for byte, and sweep its Chunks", func(ctx SpecContext) {
		s.Promise(scene.Pipeline("render", `head -c "$(field bytes)" /dev/urandom >blob; base64 blob >blob.txt`))
		request := s.Request("one", "{bytes: 2000000}")
		chunks := func() ([]troth.Chunk, error) {
			var list troth.ChunkList
			err := cluster.Client.List(ctx, &list, client.InNamespace(s.ID))
			return list.Items, err
		}
		s.AwaitReady(request)
		files, folder := git.Files(), s.Folder("dev", "one", "render")
		Expect(len(files[folder+"blob"])).To(Equal(2_000_000)) //nolint:ginkgolinter // HaveLen would print the blob.
		Expect(sha256.Sum256(decodeBase64(files[folder+"blob.txt"]))).To(Equal(sha256.Sum256(files[folder+"blob"])))
		Expect(chunks()).NotTo(BeEmpty())

		s.Patch(request, `{"spec": {"bytes": 10}}`)
		s.AwaitReady(request)
		Expect(chunks()).To(BeEmpty())
	})
})

func decodeBase64(text []byte) []byte {
	GinkgoHelper()
	decoded, err := base64.StdEncoding.DecodeString(string(text))
	Expect(err).NotTo(HaveOccurred())
	return decoded
}
