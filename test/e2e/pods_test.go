//go:build e2e

package e2e_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var _ = Describe("a pipeline's pod", func() {
	var s *scene.Scene
	var git *storeserver.Git
	BeforeEach(func() {
		s, git = scene.New(cluster), storeserver.StartGit(reachable)
		s.UseGit(git)
		s.Destination("dev")
	})

	It("leaves its exit code and log on the request, after Kubernetes has deleted it", func(ctx SpecContext) {
		s.Promise(scene.Pipeline("render", `[ "$(field size)" = small ] || { echo "no disk is that large" >&2; exit 3; }`))
		request := s.Request("one", "{size: huge}")
		s.AwaitCause(request, api.PipelineFailedReason)
		Eventually(func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := cluster.List(ctx, &pods, client.InNamespace(s.ID))
			return pods.Items, err
		}).Should(BeEmpty())
		s.AwaitCause(request, api.PipelineFailedReason, `container "script" exited with code 3: no disk is that large`)
		s.Patch(request, `{"spec": {"size": "small"}}`)
		s.AwaitReady(request)
	})

	DescribeTable("is not the author's failure when its node is drained", func(ctx SpecContext, restart corev1.RestartPolicy, runs int) {
		pipeline := scene.Pipeline("render", "trap 'exit 143' TERM; sleep 10 & wait; echo done >out")
		pipeline.Spec.RestartPolicy, pipeline.Spec.JobOptions.BackoffLimit = restart, new(int32(0))
		s.Promise(pipeline)
		request := s.Request("one", "{}")
		var pod corev1.Pod
		Eventually(func() ([]corev1.Pod, error) {
			var pods corev1.PodList
			err := cluster.List(ctx, &pods, client.InNamespace(s.ID))
			return pods.Items, err
		}).Should(ContainElement(HaveField("Status.InitContainerStatuses", ContainElement(HaveField("State.Running", Not(BeNil())))), &pod))
		Expect(cluster.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{})).To(Succeed())
		s.AwaitReady(request)
		Expect(s.Runs(request)()).To(BeEquivalentTo(runs))
		Expect(s.Events(request)()).NotTo(ContainElement(ContainSubstring("failed")))
	},
		Entry("if it never restarts, within its Job", corev1.RestartPolicyNever, 1),
		Entry("if it restarts on failure, with a new Job", corev1.RestartPolicyOnFailure, 2),
	)

	It("says that its image is missing, and gives way once the Promise is corrected", func() {
		pipeline := scene.Pipeline("render", "true")
		pipeline.Spec.Containers[0].Image, pipeline.Spec.Containers[0].ImagePullPolicy = "troth.local/absent:1", corev1.PullNever
		promise := s.Promise(pipeline)
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PipelineFailingReason, "cannot start", "troth.local/absent:1")
		promise.Spec.Workflows.Resource.Configure = scene.Steps(scene.Pipeline("render", "true"))
		s.Respec(promise)
		s.AwaitReady(request)
	})

	It("says that admission refuses it, and then that a Secret is missing, and runs once neither holds", func() {
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}
		s.Patch(namespace, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`)
		pipeline := scene.Pipeline("render", "cp /settings/key key")
		pipeline.Spec.Volumes = []corev1.Volume{{Name: "settings", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "settings"}}}}
		pipeline.Spec.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "settings", MountPath: "/settings"}}
		s.Promise(pipeline)
		request := s.Request("one", "{}")
		s.AwaitCause(request, api.PipelineFailingReason, "violates PodSecurity")
		Expect(s.Ready(request)()).NotTo(ContainSubstring("troth-upload"), "Troth's own container fits the restricted level")

		s.Patch(namespace, `{"metadata": {"labels": {"pod-security.kubernetes.io/enforce": null}}}`)
		s.AwaitCause(request, api.PipelineFailingReason, `secret "settings" not found`)
		s.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "settings"}, StringData: map[string]string{"key": "value"}})
		s.AwaitReady(request)
		Expect(s.Status(request).Troth.Workflow.Runs).To(BeEquivalentTo(1))
	})

	It("reads an input that embeds a Secret as a regular file", func() {
		promise := s.NewPromise()
		promise.Spec.Dependencies = []runtime.RawExtension{scene.Raw("{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {marker: found}}")}
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("inspect",
			`test ! -L /kratix/input/object.yaml; { ls -A /kratix/input; grep -o 'marker: fo[u]nd' /kratix/input/object.yaml; } >seen`))
		s.Create(promise)
		s.AwaitReady(promise)
		Expect(git.Files()).To(HaveKeyWithValue("dev/dependencies/"+s.ID+"/inspect/5058f/seen", []byte("object.yaml\nmarker: found\n")))
	})
})
