package agent_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/test/storeserver"
)

const (
	deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: NS}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: web, ports: [{containerPort: 80}]}]}}}}`
	available = `{"observedGeneration":1,"replicas":1,"updatedReplicas":1,"readyReplicas":1,"availableReplicas":1,"conditions":[{"type":"Available","status":"True"},` +
		`{"type":"Progressing","status":"True","reason":"NewReplicaSetAvailable"}]}`
	secret    = "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: NS}, stringData: {password: hunter2}}"
	namespace = "{apiVersion: v1, kind: Namespace, metadata: {name: NS-team}}"
	member    = "{apiVersion: v1, kind: ConfigMap, metadata: {name: member, namespace: NS-team}}"
	crd       = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.NS.example.com}, spec: {group: NS.example.com,
  scope: Namespaced, names: {kind: Widget, plural: widgets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`
	widget = "{apiVersion: NS.example.com/v1, kind: Widget, metadata: {name: one, namespace: NS}}"
)

var _ = Describe("applying", func() {
	var r *rig
	BeforeEach(func() { r = newRig(storeserver.StartGit()) })

	It("follows a workload's health, with one report for each change", func() {
		r.start()
		r.publish(r.resource("app", deployment, configMap("a", "one")))
		Expect(r.awaits("app", troth.ReportProgressing, "Deployment NS/web: Replicas: 0/1")).To(
			And(HaveField("Placement", "ns/app"), HaveField("Objects", int32(2)), HaveField("ReadyObjects", int32(1))))
		Expect(r.live(deployment).GetLabels()).To(HaveKeyWithValue("troth.dev/placement", "app"))
		r.awaits(troth.StoreReportName, troth.ReportHealthy)
		r.worker.reset()
		r.platform.reset()

		r.patchStatus(deployment, available)
		r.awaits("app", troth.ReportHealthy)
		r.patchStatus(deployment, `{"availableReplicas":0}`)
		r.awaits("app", troth.ReportProgressing, "Available: 0/1")
		r.patchStatus(deployment, `{"conditions":[{"type":"Progressing","status":"False","reason":"ProgressDeadlineExceeded"}]}`)
		r.awaits("app", troth.ReportFailed, "Progress deadline exceeded")
		Expect(r.platform.writes()).To(HaveLen(3))
		Expect(r.worker.writes()).To(BeEmpty())
	})

	It("puts each object in the namespace that its scope calls for", func() {
		const role = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NS-role, namespace: nowhere}}"
		r.start()
		r.publish(r.resource(layout.CanaryID, "{apiVersion: v1, kind: ConfigMap, metadata: {name: NS}}", role, role))
		Expect(r.awaits(layout.CanaryID, troth.ReportHealthy).Objects).To(BeEquivalentTo(2))
		Expect(r.live("{apiVersion: v1, kind: ConfigMap, metadata: {name: NS, namespace: default}}")).NotTo(BeNil())
		Expect(r.live(role)).NotTo(BeNil())
	})

	It("writes nothing while idle, and only checks each object once after a restart", func() {
		r.config.PollInterval.Duration = 100 * time.Millisecond
		r.publish(r.resource("app", deployment, secret), r.tombstone("old"))
		r.start()
		r.awaits("app", troth.ReportProgressing)
		r.awaits("old", troth.ReportRemoved)
		r.awaits(troth.StoreReportName, troth.ReportHealthy)
		r.worker.reset()
		r.platform.reset()
		Consistently(r.worker.writes).Should(BeEmpty())

		r.stop()
		r.start()
		Eventually(r.worker.writes).Should(HaveLen(2))
		Consistently(r.worker.writes).Should(And(HaveLen(2), HaveEach(ContainSubstring("dryRun=All"))))
		Expect(r.platform.writes()).To(BeEmpty())
	})

	It("repairs an edited, unlabelled or deleted object, and keeps the fields of others", func() {
		r.start()
		r.publish(r.resource("app", configMap("a", "one")))
		r.awaits("app", troth.ReportHealthy)
		r.patch(configMap("a", ""), `{"data":{"value":"edited","theirs":"kept"}}`)
		Eventually(r.value).WithArguments("a").Should(Equal("one"))
		Expect(r.live(configMap("a", "")).Object["data"]).To(HaveKeyWithValue("theirs", "kept"))
		r.patch(configMap("a", ""), `{"metadata":{"labels":null}}`)
		Eventually(func() map[string]string { return r.live(configMap("a", "")).GetLabels() }).Should(HaveKey("troth.dev/placement"))
		r.delete(configMap("a", ""))
		Eventually(r.value).WithArguments("a").Should(Equal("one"))
	})

	It("answers a rival at a bounded rate, and names the object", func() {
		r.start()
		r.publish(r.resource("app", configMap("a", "one")))
		r.awaits("app", troth.ReportHealthy)
		r.worker.reset()
		started := time.Now()
		revert := func() (troth.Report, error) {
			r.patch(configMap("a", ""), `{"data":{"value":"theirs"}}`)
			return r.report("app")()
		}
		contested := HaveField("Message", HavePrefix(r.expand("ConfigMap NS/a: something else on the worker keeps changing")))
		Eventually(revert).Should(contested)
		Consistently(revert).Should(contested)
		// Five repairs at once and then one every five seconds, each a dry run and a write.
		Expect(len(r.worker.writes())).To(BeNumerically("<=", 2*(6+time.Since(started).Seconds()/5)))
	})

	It("reports each bad placement with its cause, while the others update and go", func() {
		r.start()
		r.publish(
			r.resource("invalid", configMap("Not_Valid", "x"), configMap("sibling", "one")),
			r.resource("misspelt", "{apiVersion: v1, kind: ConfigMap, metadata: {name: b, namespace: NS}, dta: {}}"),
			r.resource("homeless", member), r.resource("unknown", widget), r.resource("unparsable", "a: b: c"),
			r.resource("twice", configMap("twice", "one"), configMap("twice", "two")),
			r.resource("reserved", "{apiVersion: v1, kind: ConfigMap, metadata: {name: inventory-x, namespace: troth-agent-system}}"),
			r.resource("good", configMap("good", "one")))
		r.awaits("invalid", troth.ReportFailed, "ConfigMap NS/Not_Valid", "RFC 1123")
		r.awaits("misspelt", troth.ReportFailed, ".dta: field not declared in schema")
		r.awaits("homeless", troth.ReportFailed, `namespaces "NS-team" not found`)
		r.awaits("unknown", troth.ReportFailed, "does not serve kind Widget")
		r.awaits("unparsable", troth.ReportFailed, "unparsable/0.yaml, document 1: invalid YAML")
		r.awaits("twice", troth.ReportFailed, "twice/0.yaml", "twice/1.yaml")
		r.awaits("reserved", troth.ReportFailed, "reserved for the agent")
		Expect(r.value("sibling")).To(Equal("one"))
		Expect(r.value("twice")).To(BeEmpty())

		r.publish(r.resource("good", configMap("good", "two")))
		Eventually(r.value).WithArguments("good").Should(Equal("two"))

		By("recovering unaided when someone else brings the namespace and the CRD")
		r.create(namespace)
		r.create(crd)
		r.awaits("homeless", troth.ReportHealthy)
		r.awaits("unknown", troth.ReportHealthy)

		By("letting every one of them be removed, also after the CRD has gone")
		r.stop()
		r.delete(crd)
		Eventually(r.live).WithArguments(crd).Should(BeNil())
		for id := range r.digests {
			r.publish(r.tombstone(id))
		}
		r.start()
		for id := range r.digests {
			r.awaits(id, troth.ReportRemoved)
		}
		Expect(r.inventories()).To(BeEmpty())
	})

	It("masks a Secret's value that admission quotes", func() {
		r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: NS}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
  validations: [{expression: "object.metadata.namespace != 'NS'", messageExpression: "'weak password ' + string(object.data.password)"}]}}`)
		r.create(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: NS}, spec: {policyName: NS, validationActions: [Deny]}}`)
		Eventually(func() error { return cluster.Client.Create(GinkgoT().Context(), r.object(secret), client.DryRunAll) }).
			Should(MatchError(ContainSubstring("weak password aHVudGVyMg==")))
		r.start()
		r.publish(r.resource("app", secret))
		r.awaits("app", troth.ReportFailed, "Secret NS/login", "weak password *****")
	})

	It("applies dependencies first, and a CRD and a Namespace before their users", func() {
		r.publish(r.resource("app", configMap("a", "one")),
			r.files("operator", layout.OrderDependency, widget, member, crd, namespace),
			r.files("broken", layout.OrderDependency, configMap("Not_Valid", "x")))
		r.start()
		r.awaits("app", troth.ReportHealthy)
		r.awaits("operator", troth.ReportHealthy)
		position := func(path string) int {
			return slices.IndexFunc(r.worker.writes(), func(write string) bool { return strings.Contains(write, r.expand(path)) })
		}
		Expect(position("/namespaces/NS-team?")).To(And(BeNumerically(">=", 0), BeNumerically("<", position("/configmaps/member?"))))
		Expect(position("/configmaps/member?")).To(BeNumerically("<", position("/configmaps/a?")))
	})

	It("gives a placement its turn among many slow ones", func() {
		r.worker.intercept(func(request *http.Request) error {
			if strings.Contains(request.URL.Path, "/configmaps/slow") {
				select {
				case <-time.After(time.Second):
				case <-request.Context().Done():
				}
			}
			return nil
		})
		var slow []map[string][]byte
		for i := range 9 {
			var manifests []string
			for j := range 60 {
				manifests = append(manifests, configMap(fmt.Sprintf("slow-%d-%d", i, j), "x"))
			}
			slow = append(slow, r.resource(fmt.Sprintf("slow-%d", i), strings.Join(manifests, "\n---\n")))
		}
		r.publish(slow...)
		r.start()
		Eventually(func() int { return len(r.inventories()) }).Should(BeNumerically(">=", 8))
		r.publish(r.resource("quick", configMap("quick", "one")))
		r.awaits("quick", troth.ReportHealthy)
	})
})
