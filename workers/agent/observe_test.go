package agent_test

import (
	"fmt"
	"net/http"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/workers/agent"
)

// normalised has objects that Flux or the API server change on their way in.
var normalised = []string{
	secret, namespace, crd,
	`{apiVersion: v1, kind: Service, metadata: {name: web, namespace: NS, annotations: {}}, spec: {clusterIP: "", selector: {a: b}, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP}]}}`,
	`{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: NS-team}, spec: {hard: {requests.cpu: 0.5, requests.memory: 1024Mi, pods: 1000}}}`,
	`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: NS}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}]}`,
	`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p, namespace: NS}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}`,
	`{apiVersion: batch/v1, kind: CronJob, metadata: {name: c, namespace: NS}, spec: {schedule: "* * * * *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never,
  hostNetwork: false, volumes: [{name: v, emptyDir: {}}], containers: [{name: c, image: c, args: [], resources: {limits: {cpu: 1}}, readinessProbe: {httpGet: {port: 80}},
  env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}}}}}}`,
	`{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: NS}, spec: {replicas: 0, selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: s, image: s}]}},
  volumeClaimTemplates: [{metadata: {name: d}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.5Gi}}}}]}}`,
}

var _ = Describe("observing", func() {
	var r *rig
	var flux *scene.Flux
	var git *storeserver.Git
	BeforeEach(func() {
		git, flux = storeserver.StartGit(), &scene.Flux{Client: cluster.Client}
		r = newRig(git)
		r.mode = agent.ModeObserve
		DeferCleanup(func() { Expect(r.worker.writes()).To(BeEmpty()) })
	})
	sync := func() { flux.Sync(git.Files()) }

	It("accepts what Flux and the API server make of a manifest, and is then idle", func() {
		r.start()
		r.publish(r.resource("app", normalised...))
		Expect(r.awaits("app", troth.ReportProgressing, "waiting for Flux or Argo CD to create it").ReadyObjects).To(BeZero())
		sync()
		r.patchStatus("{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: s, namespace: NS}}", `{"observedGeneration":1,"replicas":0}`)
		Expect(r.awaits("app", troth.ReportHealthy).ReadyObjects).To(BeEquivalentTo(len(normalised)))

		By("neither listing nor reading what is not its own")
		r.platform.reset()
		for i := range 20 {
			r.create(strings.Replace(secret, "login", fmt.Sprint("unrelated-", i), 1))
		}
		Consistently(r.platform.writes).Should(BeEmpty())
		Expect(r.worker.read(func(request *http.Request) bool { return strings.Contains(request.URL.Path, "/secrets") })).To(
			HaveEach(MatchRegexp(`/secrets/troth-agent-keys|metadata.name%3Dlogin|limit=1\b|watch=true`)))
	})

	It("waits for each kind of change to be applied, and names the field", func() {
		web := func(old, replacement string) string { return strings.Replace(deployment, old, replacement, 1) }
		r.start()
		for _, step := range [][2]string{
			{web("image: web", "image: web, env: [{name: A, value: a}, {name: B, value: b}], workingDir: /x, imagePullPolicy: Always"), "to create it"},
			{web("image: web", "image: web, env: [{name: A, value: a}, {name: B, value: c}], workingDir: /x, imagePullPolicy: Always"), "containers.env.value differs"},
			{web("image: web", "image: web, env: [{name: A, value: a}], workingDir: /x, imagePullPolicy: Always"), "containers.env has left the manifest"},
			{web("image: web", "image: web, env: [{name: A, value: a}], imagePullPolicy: Always"), "containers.workingDir has left the manifest"},
			{web("name: web, namespace: NS", "name: web, namespace: NS, labels: {team: a}"), "metadata.labels.team differs"},
			{web("spec: {selector", "spec: {replicas: 1, selector"), "metadata.labels.team has left the manifest"},
		} {
			r.publish(r.resource("app", step[0]))
			r.awaits("app", troth.ReportProgressing, "Deployment NS/web: waiting for Flux or Argo CD", step[1])
			sync()
			r.awaits("app", troth.ReportProgressing, "Deployment NS/web: Replicas: 0/1")
		}

		By("not waiting for a default to be dropped, which Flux has no cause to apply")
		r.publish(r.resource("app", deployment))
		r.awaits("app", troth.ReportProgressing, "Replicas: 0/1")

		By("naming causes from pods, and noticing drift")
		rollout := scene.RollOut(cluster.Client, r.name, "web")
		rollout.Container("{state: {terminated: {exitCode: 137, reason: OOMKilled}}}")
		r.awaits("app", troth.ReportFailed, "container web was killed for lack of memory")
		rollout.Container("{ready: true, state: {running: {}}}")
		r.awaits("app", troth.ReportHealthy)
		r.delete(deployment)
		r.awaits("app", troth.ReportProgressing, "to create it")
	})

	It("knows a custom resource's defaults from its CRD, and another controller's fields from the applier's", func() {
		withDefault := strings.Replace(crd, "{type: object}", "{type: object, properties: {size: {type: integer, default: 2}, colour: {type: string}}}", 1)
		widgetWith := func(fields string) string {
			return strings.Replace(widget, "kind: Widget,", "kind: Widget, "+fields, 1)
		}
		r.create(withDefault)
		r.start()
		r.publish(r.resource("app", widgetWith("size: 3,")))
		r.awaits("app", troth.ReportProgressing, "to create it")
		Eventually(func() error { return cluster.Client.Create(GinkgoT().Context(), r.object(widget), client.DryRunAll) }).Should(Succeed())
		sync()
		Expect(cluster.Client.Apply(GinkgoT().Context(), client.ApplyConfigurationFromUnstructured(r.object(widgetWith("colour: red,"))), client.FieldOwner("operator"))).To(Succeed())
		r.publish(r.resource("app", widget))
		r.awaits("app", troth.ReportProgressing, "size has left the manifest")
		r.publish(r.resource("app", widgetWith("size: 2,")))
		sync()
		r.publish(r.resource("app", widget))
		r.awaits("app", troth.ReportHealthy)
	})

	It("confirms a removal only once the objects have gone or moved, also across a restart", func() {
		const exempt = "{apiVersion: v1, kind: ConfigMap, metadata: {name: exempt, namespace: NS, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}}}"
		r.start()
		r.publish(r.resource("app", strings.Join([]string{configMap("a", "x"), configMap("dropped", "x"), configMap("moved", "x"), exempt}, "\n---\n")))
		sync()
		r.awaits("app", troth.ReportHealthy)
		r.publish(r.resource("app", strings.Join([]string{configMap("a", "x"), configMap("moved", "x")}, "\n---\n")))
		r.awaits("app", troth.ReportHealthy)

		r.stop()
		r.publish(r.tombstone("app"), map[string][]byte{"app/0.yaml": nil})
		r.start()
		r.awaits("app", troth.ReportProgressing, "ConfigMap NS/a: waiting for Flux or Argo CD to delete it")
		r.delete(configMap("a", ""))
		r.awaits("app", troth.ReportProgressing, "ConfigMap NS/dropped: waiting")
		r.delete(configMap("dropped", ""))
		r.awaits("app", troth.ReportProgressing, "ConfigMap NS/moved: waiting")
		r.publish(r.resource("heir", configMap("moved", "x")))
		Expect(r.awaits("app", troth.ReportRemoved).Inventory).To(BeEmpty())

		r.awaits("heir", troth.ReportHealthy)
		r.publish(r.tombstone("heir"), map[string][]byte{"heir/0.yaml": nil})
		r.awaits("heir", troth.ReportProgressing, "ConfigMap NS/moved: waiting")
		sync()
		r.awaits("heir", troth.ReportRemoved)
		Eventually(r.worker.watching).Should(BeEmpty())
	})

	It("tells of two claimants, keeps to its namespaces, and needs only to see a Secret that it cannot decrypt", func() {
		const encrypted = `{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, data: {password: "ENC[AES256_GCM,data:eA==,iv:eA==,tag:eA==,type:str]"}, sops: {mac: x}}`
		r.config.Namespaces = []string{r.name}
		r.start()
		r.publish(r.resource("first", configMap("a", "one")), r.resource("outside", member), r.resource("secret", encrypted))
		r.awaits("first", troth.ReportProgressing)
		r.publish(r.resource("second", configMap("a", "two")))
		r.awaits("second", troth.ReportFailed, "placement ns/first defines it differently")
		r.awaits("outside", troth.ReportFailed, "limited to the namespaces NS")
		r.awaits("secret", troth.ReportProgressing, "Secret NS/login: waiting")
		r.create(secret)
		r.awaits("secret", troth.ReportHealthy)
		Expect(r.worker.watching()).To(HaveEach(ContainSubstring("/namespaces/" + r.name + "/")))
	})
})
