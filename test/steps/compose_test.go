//go:build long

package steps_test

import (
	"encoding/json"
	"os"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

const pair = `
compose:
  resources:
  - id: config
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {size: "${request.spec.size}"}}
  - id: backup
    includeWhen: ["${request.spec.backups}"]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: backup}, data: {of: "${config.metadata.uid}"}}
  status: {configUID: "${config.metadata.uid}"}`

var _ = Describe("a composition", func() {
	var s *stage
	BeforeEach(func() { s = newStage() })

	It("passes what a worker has into another object and the status, follows it, and then rests", func() {
		s.Promise(scene.PipelineOf("render", pair))
		request := s.Request("one", "{size: small, backups: true}")
		s.AwaitReady(request)
		first := s.configMap("config")()
		Expect(s.configMap("backup")()).To(hasData("of", string(first.UID)))
		Expect(status(request)()).To(HaveKeyWithValue("configUID", string(first.UID)))
		Expect(s.git.Files()).To(And(HaveKey(s.Folder("dev", "one", "render")+"config.yaml"), HaveKey(s.Folder("dev", "one", "render")+"backup.yaml")))

		By("having the agent make the object anew")
		s.Delete(first)
		Eventually(s.configMap("config")).Should(HaveField("UID", Not(BeElementOf(first.UID, first.UID[:0]))))
		second := string(s.configMap("config")().UID)
		Eventually(s.configMap("backup")).Should(hasData("of", second))
		Eventually(status(request)).Should(HaveKeyWithValue("configUID", second))

		s.AwaitReady(request)
		Expect(s.Runs(request)()).To(BeEquivalentTo(1))
		s.awaitRest(request)

		s.Patch(request, `{"spec": {"backups": false}}`)
		s.AwaitReady(request)
		Expect(s.configMap("backup")()).To(isAbsent())
	})

	It("withdraws nothing while its worker is silent, and removes in order", func() {
		s.Promise(scene.PipelineOf("render", pair))
		request := s.Request("one", "{size: small, backups: true}")
		s.AwaitReady(request)
		uid, folder := string(s.configMap("config")().UID), s.Folder("dev", "one", "render")
		s.stopAgent()
		s.Patch(request, `{"spec": {"size": "large"}}`)
		Eventually(rig.Texts(s.git.Files)).Should(HaveKeyWithValue(folder+"config.yaml", ContainSubstring("large")))
		Consistently(rig.Texts(s.git.Files), time.Second).Should(HaveKeyWithValue(folder+"backup.yaml", ContainSubstring(uid)))
		Expect(status(request)()).To(HaveKeyWithValue("configUID", uid))
		Expect(s.Ready(request)()).NotTo(HavePrefix("True"))
		s.startAgent()
		s.AwaitReady(request)

		s.Patch(s.configMap("backup")(), `{"metadata": {"finalizers": ["example.com/hold"]}}`)
		s.Delete(request)
		Eventually(s.configMap("backup")).Should(HaveField("DeletionTimestamp", Not(BeNil())))
		Consistently(s.configMap("config"), time.Second).ShouldNot(isAbsent())
		Expect(s.Ready(request)()).To(ContainSubstring("backup"))
		s.Patch(s.configMap("backup")(), `{"metadata": {"finalizers": null}}`)
		s.AwaitGone(request)
		Expect(s.configMap("config")()).To(isAbsent())
	})

	It("says what a request lacks, and recovers", func() {
		s.Promise(scene.PipelineOf("render", pair))
		request := s.Request("one", "{backups: true}")
		s.AwaitCause(request, api.PipelineFailedReason, "spec.workflows.resource.configure[0].spec.compose.resources[0].template.data.size")
		s.Patch(request, `{"spec": {"size": "small"}}`)
		s.AwaitReady(request)
	})

	It("says that a Destination needs an agent, and is deleted without one", func() {
		s.Destination("bare")
		s.Promise(scene.PipelineOf("render", pair+"\n  destinationSelectors: [{matchLabels: {environment: '${request.spec.place}'}}]"))
		request := s.Request("one", "{size: small, backups: true, place: bare}")
		s.AwaitCause(request, api.AgentRequiredReason, s.ID+"-bare", "troth worker join")
		s.Remove(request)
	})

	It("publishes a worker's Secret as connection details, and nowhere else", func(ctx SpecContext) {
		s.Promise(scene.PipelineOf("connect", `
compose:
  resources: [{id: login, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}}]
  connectionDetails: {data: {password: "${string(base64.decode(login.data.password))}"}}`))
		request := s.Request("one", "{}")
		Eventually(s.Ready(request)).Should(ContainSubstring("Secret " + s.ID + "/login is not on the worker"))
		login := &corev1.Secret{ObjectMeta: s.named("login"), StringData: map[string]string{"password": "sesame", "other": "private"}}
		s.Create(login)
		s.AwaitReady(request)
		Expect(s.secret("one-connection")().Data).To(Equal(map[string][]byte{"password": []byte("sesame")}))
		s.Patch(login, `{"stringData": {"password": "barley"}}`)
		Eventually(s.secret("one-connection")).Should(hasData("password", []byte("barley")))

		reports := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "platform.troth.dev/v1alpha1", "kind": "PlacementReportList"}}
		Expect(cluster.Client.List(ctx, reports, client.InNamespace(s.destination.Status.Agent.Namespace))).To(Succeed())
		Expect(reports.Items).NotTo(BeEmpty())
		Expect(json.Marshal([]any{reports, status(request)(), rig.Texts(s.git.Files)()})).NotTo(MatchRegexp("barley|YmFybGV5|private|cHJpdmF0ZQ"))

		s.Remove(request)
		Expect(s.secret("one-connection")()).To(isAbsent())
		Expect(s.secret("login")()).NotTo(isAbsent())
	})

	It("is ready before a container after it runs, which reads its status", func() {
		s.Promise(scene.PipelineOf("render", pair), scene.Pipeline("notify", `echo "told: $(field configUID)" > /kratix/metadata/status.yaml`))
		request := s.Request("one", "{size: small, backups: true}")
		s.AwaitReady(request)
		Expect(status(request)()).To(HaveKeyWithValue("told", string(s.configMap("config")().UID)))
	})

	It("reads the status of a container before it", func() {
		s.Promise(scene.Pipeline("lease", `echo "lease: for-$(field size)" > /kratix/metadata/status.yaml`), scene.PipelineOf("render",
			`compose: {resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {lease: "${request.status.lease}"}}}]}`))
		request := s.Request("one", "{size: small}")
		s.AwaitReady(request)
		s.Patch(request, `{"spec": {"size": "large"}}`)
		s.AwaitReady(request)
		Expect(s.configMap("a")()).To(hasData("lease", "for-large"))
	})

	It("keeps its objects when its pipeline is renamed", func() {
		promise := s.Promise(scene.PipelineOf("render", pair))
		request := s.Request("one", "{size: small, backups: true}")
		s.AwaitReady(request)
		config, backup := s.configMap("config")().UID, s.configMap("backup")().UID
		promise.Spec.Workflows.Resource.Configure = scene.Steps(scene.PipelineOf("make", pair))
		s.Respec(promise)
		Eventually(s.git.Files).Should(And(HaveKey(s.Folder("dev", "one", "make")+"backup.yaml"), Not(HaveKey(HavePrefix(s.Folder("dev", "one", "render"))))))
		s.AwaitReady(request)
		Expect([]any{s.configMap("config")().UID, s.configMap("backup")().UID}).To(HaveExactElements(config, backup))
		Expect(status(request)()).To(HaveKeyWithValue("configUID", string(config)))
	})

	It("can be a Promise's own", func() {
		promise := s.NewPromise()
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.PipelineOf("base",
			`compose: {resources: [{id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: "${request.metadata.name}"}}}]}`))
		s.Create(promise)
		s.AwaitReady(promise)
		Eventually(s.configMap("base")).ShouldNot(isAbsent())
		s.Remove(promise)
		Expect(s.configMap("base")()).To(isAbsent())
	})

	It("is previewed, with a word on what only a worker can tell", func() {
		preview := s.NewDestination("preview")
		preview.Labels[api.DryRunLabel] = "true"
		s.Create(preview)
		s.Promise(scene.PipelineOf("render", pair))
		run := &api.DryRun{ObjectMeta: s.named("try"), Spec: api.DryRunSpec{
			PromiseRef: api.PromiseReference{Name: s.ID}, ResourceRequestRef: api.DryRunTarget{Name: "one"}, Resource: scene.Raw("{size: small, backups: true}"),
		}}
		s.Create(run)
		Eventually(s.Condition(run, "Completed")).Should(HavePrefix("True"))
		Expect(rig.Texts(s.git.Files)()).To(HaveKeyWithValue(HaveSuffix("summary.md"), And(ContainSubstring("size: small"), ContainSubstring("backup waits for fields of config"))))
		Expect(s.configMap("config")()).To(isAbsent())
	})

	It("serves the web app sample, which is Ready only while its pods are", func() {
		sample := func(file string) *unstructured.Unstructured {
			content, err := os.ReadFile("../../samples/web-app/" + file)
			Expect(err).NotTo(HaveOccurred())
			object := &unstructured.Unstructured{}
			Expect(object.UnmarshalJSON(scene.Raw(string(content)).Raw)).To(Succeed())
			return object
		}
		s.Patch(s.destination, `{"spec": {"strictMatchLabels": false}}`)
		s.Create(sample("promise.yaml"))
		request := sample("request.yaml")
		request.SetNamespace(s.ID)
		Expect(unstructured.SetNestedField(request.Object, int64(1), "spec", "replicas")).To(Succeed())
		s.Create(request)
		rollout := scene.RollOut(cluster.Client, s.ID, "storefront")
		Expect(rollout.Pod.Spec).To(And(HaveField("TopologySpreadConstraints", HaveLen(2)), HaveField("Containers", ConsistOf(HaveField("Env", ConsistOf(corev1.EnvVar{Name: "TZ", Value: "UTC"}))))))
		rollout.Container("{ready: true, state: {running: {}}}")
		s.AwaitReady(request)
		Expect(status(request)()).To(And(HaveKeyWithValue("url", "http://storefront.example.com"), HaveKeyWithValue("message", "1 of 1 pods are available"),
			HaveKeyWithValue("address", current(&corev1.Service{ObjectMeta: s.named("storefront")})().Spec.ClusterIP)))

		rollout.Container("{state: {waiting: {reason: ErrImagePull}}}")
		s.AwaitCause(request, string(api.DeliveryUnhealthy), "cannot pull")

		budget := current(&policyv1.PodDisruptionBudget{ObjectMeta: s.named("storefront")})
		Expect(budget()).To(isAbsent())
		s.Patch(request, `{"spec": {"host": null, "env": null, "replicas": 3}}`)
		Eventually(budget).ShouldNot(isAbsent())
		Eventually(current(&networkingv1.Ingress{ObjectMeta: s.named("storefront")})).Should(isAbsent())
		Eventually(status(request)).ShouldNot(HaveKey("url"))
	})
})
