//go:build long

package platform_test

import (
	"bytes"
	"maps"
	"net/http"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

func editAPI(from, to string) func(*api.Promise) {
	return func(promise *api.Promise) {
		Expect(string(promise.Spec.API.Raw)).To(ContainSubstring(from))
		promise.Spec.API.Raw = bytes.Replace(promise.Spec.API.Raw, []byte(from), []byte(to), 1)
	}
}

var _ = Describe("a fault names its cause on what the user made, and recovers unaided", func() {
	var s *scene.Scene
	var git *storeserver.Git
	var dev *api.Destination
	BeforeEach(func() {
		s, git = cluster.NewPlatform()
		dev = s.Destination("dev")
	})

	DescribeTable("in a Promise",
		func(spoil func(*api.Promise), cause string) {
			promise := s.NewPromise(scene.Pipeline("render", sizeScript))
			good := promise.Spec.DeepCopy()
			spoil(promise)
			s.Create(promise)
			s.AwaitCause(promise, api.InvalidPromiseReason, cause)
			Expect(s.Condition(promise, meta.StalledCondition)()).To(HavePrefix("True"))
			Expect(promise.Status.Status).To(Equal(api.PromiseUnavailable))

			promise.Spec = *good
			s.Respec(promise)
			s.AwaitReady(promise, s.Request("one", "{size: small}"))
			Expect(s.Condition(promise, meta.StalledCondition)()).To(Equal("absent"))
		},
		Entry("a schema that the API server refuses", editAPI(`"type":"object","x-k`, `"type":"objet","x-k`), `Unsupported value: "objet"`),
		Entry("a misspelt field of a pipeline", func(promise *api.Promise) {
			promise.Spec.Workflows.Resource.Configure = []runtime.RawExtension{scene.Raw(
				"{apiVersion: platform.kratix.io/v1alpha1, kind: Pipeline, metadata: {name: a}, spec: {container: []}}")}
		}, `spec.workflows.resource.configure[0]: unknown field "spec.container"`),
	)

	It("in a Promise that was good, whose requests say so and keep their output", func() {
		promise := s.Promise(scene.Pipeline("render", sizeScript+`; echo "message: Mine" >/kratix/metadata/status.yaml`))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		good := promise.Spec.DeepCopy()

		promise.Spec.API = nil
		s.Respec(promise)
		s.AwaitCause(request, api.PromiseUnavailableReason, "spec.api cannot be removed")
		Expect(git.Files()).To(HaveKey(s.Folder("dev", "one", "render") + "size.txt"))

		promise.Spec = *good
		s.Respec(promise)
		s.AwaitReady(request)
		Expect(s.Status(request)).To(And(HaveField("Troth.Workflow.Runs", int64(1)), HaveField("Message", "Mine")))
	})

	It("in a Promise's own pipeline, whose log its requesters do not see", func() {
		promise := s.NewPromise()
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("operator", "echo hunter2; exit 1"))
		s.Create(promise)
		s.AwaitCause(promise, api.PipelineFailedReason, "hunter2")
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PromiseUnavailableReason, "pipeline is failing")
		Expect(request.MarshalJSON()).NotTo(ContainSubstring("hunter2"))
	})

	It("in a repair that the store refuses", func() {
		s.Promise(scene.Pipeline("render", sizeScript))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		git.Intercept(func(reply http.ResponseWriter, request *http.Request, next http.Handler) {
			if request.Method == http.MethodPost && strings.HasSuffix(request.URL.Path, "git-receive-pack") {
				http.Error(reply, "protected", http.StatusForbidden)
				return
			}
			next.ServeHTTP(reply, request)
		})
		git.Edit(map[string][]byte{s.Folder("dev", "one", "render") + "size.txt": nil})
		s.AwaitCause(request, "WriteFailed", "403")
		git.Intercept(nil)
		s.AwaitReady(request)
		Expect(git.Files()).To(HaveLen(1))
	})

	It("in a second Promise that claims a served kind", func() {
		owner := s.Promise()
		s.AwaitReady(owner)

		By("deleting one without the delete pipeline that would undo the owner's work")
		copied := s.NewPromise()
		copied.Name += "-copy"
		copied.Spec.Workflows.Promise.Delete = scene.Steps(scene.Pipeline("undo", "exit 1"))
		s.Create(copied)
		s.AwaitCause(copied, api.InvalidPromiseReason)
		s.Remove(copied)

		rival := s.NewPromise()
		rival.Name += "-rival"
		s.Create(rival)
		s.AwaitCause(rival, api.InvalidPromiseReason, "is served by Promise "+owner.Name)
		s.Remove(owner)
		s.AwaitReady(rival, s.Request("one", "{}"))
	})

	It("in a required Promise that is missing", func() {
		promise := s.NewPromise(scene.Pipeline("render", sizeScript))
		promise.Spec.RequiredPromises = []api.RequiredPromise{{Name: s.ID + "-base", Version: "v2"}}
		s.Create(promise)
		request := s.Request("one", "{size: small}")
		s.AwaitCause(request, api.PromiseUnavailableReason, s.ID+"-base v2 (not installed)")
		s.Create(&api.Promise{ObjectMeta: metav1.ObjectMeta{Name: s.ID + "-base", Labels: map[string]string{api.PromiseVersionLabel: "v2"}}})
		s.AwaitReady(request)
	})

	DescribeTable("in the state store",
		func(spoil, mend func(), storeReason, cause string) {
			store := &api.GitStateStore{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}
			s.Promise(scene.Pipeline("render", sizeScript))
			settled, changed, doomed := s.Request("settled", "{size: small}"), s.Request("changed", "{size: small}"), s.Request("doomed", "{size: small}")
			s.AwaitReady(settled, changed, doomed)

			spoil()
			s.AwaitCause(store, storeReason, cause)
			Eventually(s.Ready(dev)).Should(Equal("False / StateStoreNotReady / " + s.Store.String() + ": not ready"))
			s.Patch(changed, `{"spec": {"size": "large"}}`)
			s.Delete(doomed)
			s.AwaitCause(changed, "WriteFailed", s.Store.String(), cause)
			s.AwaitCause(doomed, api.DeletingReason, "cannot be removed", cause)
			Expect(s.Condition(changed, api.ReconciledCondition)()).To(Equal("False / WorksFailing / Failing"))
			Expect(s.Ready(settled)()).To(HavePrefix("True"))
			Expect(s.Ready(changed)()).NotTo(ContainSubstring(string(git.Secret["password"])))

			mend()
			s.AwaitReady(store, dev, changed)
			s.AwaitGone(doomed)
			Expect(rig.Texts(git.Files)()).To(Equal(map[string]string{
				s.Folder("dev", "settled", "render") + "size.txt": "small\n",
				s.Folder("dev", "changed", "render") + "size.txt": "large\n",
			}))
		},
		Entry("a missing Secret", func() { s.Delete(s.Secret(nil)) },
			func() { Expect(cluster.Client.Create(GinkgoT().Context(), s.Secret(git.Secret))).To(Succeed()) },
			"SecretNotFound", "not found in namespace"),
		Entry("a wrong password",
			func() {
				wrong := maps.Clone(git.Secret)
				wrong["password"] = []byte("wrong")
				Expect(cluster.Client.Update(GinkgoT().Context(), s.Secret(wrong))).To(Succeed())
			},
			func() { Expect(cluster.Client.Update(GinkgoT().Context(), s.Secret(git.Secret))).To(Succeed()) },
			"ErrorInitialisingWriter", "password"),
		Entry("a server that is down", func() { git.SetDown(true) }, func() { git.SetDown(false) }, "ErrorInitialisingWriter", "127.0.0.1"),
	)

	It("in a Destination that names no store", func() {
		s.Patch(dev, `{"spec": {"stateStoreRef": {"name": "absent"}}}`)
		s.AwaitCause(dev, "StateStoreNotFound", "GitStateStore/absent: not found")
		s.Promise(scene.Pipeline("render", sizeScript))
		request := s.Request("one", "{size: small}")
		s.AwaitCause(request, "WriteFailed", "GitStateStore/absent: not found")
		s.Patch(dev, `{"spec": {"stateStoreRef": {"name": "`+s.ID+`"}}}`)
		s.AwaitReady(dev, request)
	})

	It("in a container that fails", func() {
		s.Promise(scene.Pipeline("render", `if [ "$(field size)" = huge ]; then echo starting; echo "no disk is that large" >&2; exit 3; fi; `+sizeScript))
		request := s.Request("one", "{size: huge}")
		s.AwaitCause(request, api.PipelineFailedReason, `pipeline "render"`, `container "script" exited with code 3`, "starting\nno disk is that large")
		Expect(s.Condition(request, api.ConfigureWorkflowCompletedCondition)()).To(Equal("False / ConfigureWorkflowFailed / A Configure Pipeline has failed: render"))
		Expect(git.Files()).To(BeEmpty())
		s.Patch(request, `{"spec": {"size": "small"}}`)
		s.AwaitReady(request)
	})

	It("in a container that is still being retried when the Promise is corrected", func() {
		failing := scene.Pipeline("render", "echo broken; exit 1")
		failing.Spec.JobOptions.BackoffLimit = new(int32(1000))
		promise := s.Promise(failing)
		request := s.Request("one", "{size: small}")
		s.AwaitCause(request, api.PipelineFailingReason, "broken")
		promise.Spec.Workflows.Resource.Configure = scene.Steps(scene.Pipeline("render", sizeScript))
		s.Respec(promise)
		s.AwaitReady(request)
	})

	It("in a Secret that a container needs", func() {
		pipeline := scene.Pipeline("render", `echo "$TOKEN" >token.txt`)
		pipeline.Spec.Containers[0].EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: "settings"}}}}
		s.Promise(pipeline)
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PipelineFailingReason, "cannot start", "settings")
		s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "settings"}, StringData: map[string]string{"TOKEN": "t"}})
		s.AwaitReady(request)
	})

	It("in a pipelineNamespace that does not exist", func() {
		promise := s.NewPromise(scene.Pipeline("render", sizeScript))
		promise.Spec.Workflows.Config.PipelineNamespace = s.ID + "-jobs"
		s.Create(promise)
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PipelineFailingReason, `namespaces "`+s.ID+`-jobs" not found`)
		s.Namespace(s.ID + "-jobs")
		s.AwaitReady(request)
	})

	It("in selectors that match nothing", func() {
		s.Promise(scene.Pipeline("render", configMapScript))
		request := s.Request("one", "{size: small, environment: prod}")
		s.AwaitCause(request, "NoDestination", "environment=prod")
		Expect(s.Condition(request, api.WorksSucceededCondition)()).To(HavePrefix("Unknown / WorksPending"))
		prod := s.Destination("prod")
		s.AwaitReady(request)
		Expect(s.Status(request).Troth.Destinations).To(ConsistOf(HaveField("Name", prod.Name)))
	})

	It("in output that would leave its folder", func() {
		s.Promise(scene.Pipeline("render", `case $(field trick) in link) ln -s /etc/passwd leak ;; git) mkdir .git; echo x >.git/config ;; esac`))
		s.AwaitCause(s.Request("link", "{trick: link}"), api.PipelineFailedReason, `"/kratix/output/leak" was refused`, "symbolic link")
		s.AwaitCause(s.Request("git", "{trick: git}"), api.PipelineFailedReason, ".git/config")
		Expect(git.Files()).To(BeEmpty())
	})
})
