//go:build long

package operations_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/doctor"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/lib/version"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/workers/join"
)

// findings gives the doctor's, as "severity check: object: message; fix", and sees that it has changed nothing.
func findings(ctx context.Context, patience time.Duration) (all []string) {
	GinkgoHelper()
	config, writes := tap(cluster.Config)
	diagnosis, err := doctor.Examine(ctx, config, patience)
	Expect(err).NotTo(HaveOccurred())
	Expect(writes()).To(BeEmpty())
	healthy := true
	for _, check := range diagnosis.Checks {
		for _, found := range check.Findings {
			all = append(all, fmt.Sprintf("%s %s: %s: %s; %s", found.Severity, check.Name, found.Object, found.Message, found.Fix))
			healthy = healthy && found.Severity != doctor.Problem
		}
	}
	Expect(diagnosis.Healthy).To(Equal(healthy))
	return all
}

// finds waits for findings that match each of the patterns.
func finds(ctx context.Context, patience time.Duration, patterns ...string) {
	GinkgoHelper()
	var wanted []any
	for _, pattern := range patterns {
		wanted = append(wanted, MatchRegexp(pattern))
	}
	Eventually(findings).WithArguments(ctx, patience).Should(ContainElements(wanted...))
}

var _ = Describe("the doctor", func() {
	It("passes a platform that is run as the sandbox runs one, and finds each thing that is then broken", func(ctx SpecContext) {
		DeferCleanup(removeManager)
		options := cluster.ManagerOptions()
		options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
		stop := startUntilStopped(cluster.ManagerConfig(), options)
		DeferCleanup(func() { stop() })
		Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
		s, git := cluster.NewScene()
		destination := withAgent(s)
		stopAgent := s.Agent(destination, cluster.Config, cluster.Config)
		s.Promise(scene.Pipeline("render", render+`
test "$(field size)" != secret || echo "{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $KRATIX_OBJECT_NAMESPACE}, stringData: {a: b}}" >secret.yaml`))
		good := s.Request("good", "{size: small}")
		s.AwaitReady(good)
		Eventually(s.Condition(destination, api.AgentConnectedCondition)).Should(HavePrefix("True"))
		Expect(findings(ctx, time.Hour)).To(BeEmpty())
		Expect(join.List(ctx, join.Clusters{Platform: cluster.Config})).To(ConsistOf(HaveField("Version", version.Number)))

		By("failing a request, holding a deletion, losing the key, and spoiling the settings")
		secret := s.Request("secret", "{size: secret}")
		s.AwaitReady(secret)
		s.AwaitCause(s.Request("bad", "{size: broken}"), api.PipelineFailedReason)
		held := s.NewRequest("held", "{size: small}")
		held.SetFinalizers([]string{"example.com/audit"})
		s.Create(held)
		s.AwaitReady(held)
		s.Delete(held)
		DeferCleanup(s.Patch, held, `{"metadata": {"finalizers": null}}`)
		var keys corev1.SecretList
		Expect(cluster.Client.List(ctx, &keys, client.HasLabels{seal.KeyLabel})).To(Succeed())
		s.Patch(&keys.Items[0], `{"metadata": {"labels": {"`+seal.KeyLabel+`": null}}}`)
		cluster.Configure("workflows: {defaultImagePullPolicy: Sometimes}")
		finds(ctx, time.Second, "^warning requests: Promise "+s.ID+".*1 request not ready, such as "+s.ID+"/bad: .*failed",
			"^problem deletions: Thing "+s.ID+"/held: .*example.com/audit", "^problem keys: Secret .*"+keys.Items[0].Name+": .*seals 1 Work",
			"^problem settings: .*defaultImagePullPolicy.*kubectl edit", "^warning destinations: .*in the clear")
		s.Patch(&keys.Items[0], `{"metadata": {"labels": {"`+seal.KeyLabel+`": "1"}}}`)

		By("replacing the agent with an older one, and with one that is too new")
		stopAgent()
		beatAs(ctx, destination, troth.Release{Version: "0.0.1"})
		finds(ctx, time.Hour, `^warning agents: .*\(0.0.1\) is earlier`)
		beatAs(ctx, destination, tooNew)
		const cause = "The agent speaks protocols 8 to 9, and the manager protocol 1; upgrade the platform"
		Eventually(s.Condition(destination, api.AgentConnectedCondition)).Should(HavePrefix("False / Incompatible / " + cause))
		Eventually(s.Ready(good)).Should(HavePrefix("Unknown / WorkerSilent / " + destination.Name + ": " + cause))
		Expect(join.List(ctx, join.Clusters{Platform: cluster.Config})).To(ConsistOf(And(HaveField("Status", "Incompatible"), HaveField("Version", "9.0.0"))))

		By("cutting off the store, and installing a Promise that fails")
		git.SetDown(true)
		other := scene.New(cluster.Client)
		failing := other.NewPromise()
		failing.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("setup", `printf '\033[2Jboom'; exit 3`))
		other.Create(failing)
		finds(ctx, time.Hour, "^problem agents: Destination "+destination.Name+": "+cause, "^problem stores: GitStateStore "+s.ID,
			"^problem destinations: Destination "+destination.Name, "^problem promises: Promise "+other.ID+`: [^\x1b]*boom`)
		git.SetDown(false)

		By("denying egress where pipelines run, under a manager whose pods do not start")
		deployed := deploymentManifest()
		s.Create(deployed)
		s.Create(scene.Object(`{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny, namespace: ` + s.ID + `}, spec: {podSelector: {}, policyTypes: [Egress]}}`))
		finds(ctx, time.Hour, "^problem network: Namespace "+s.ID+": .*NetworkPolicy deny; kubectl apply -n "+s.ID+" -f config/network-policy",
			"^problem manager: .*No replica is available", "^problem leader: .*No replica leads")
		allow := &networkingv1.NetworkPolicy{}
		Expect(yaml.Unmarshal(contentOf("../../config/network-policy/pipeline-egress.yaml"), allow)).To(Succeed())
		allow.Namespace = s.ID
		s.Create(allow)
		Expect(findings(ctx, time.Hour)).NotTo(ContainElement(ContainSubstring(" network: ")))
	})

	It("finds a damaged installation, which troth install mends", func(ctx SpecContext) {
		DeferCleanup(removeManager)
		s := scene.New(cluster.Client)
		options := cluster.ManagerOptions()
		options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
		stop := startUntilStopped(cluster.ManagerConfig(), options)
		DeferCleanup(stop)
		Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
		stop()
		mend := func(ctx SpecContext) {
			Expect(install.Apply(ctx, cluster.Config, install.Options{WithoutDeployment: true})).To(Succeed())
		}
		DeferCleanup(mend)
		s.Remove(&rbacv1.RoleBinding{ObjectMeta: inSystem("troth-manager")})
		s.Remove(&apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "dryruns.platform.kratix.io"}})
		Expect(cluster.Client.Patch(ctx, &apiextensionsv1.CustomResourceDefinition{ObjectMeta: metav1.ObjectMeta{Name: "destinations.platform.kratix.io"}}, client.RawPatch(types.JSONPatchType,
			[]byte(`[{"op": "remove", "path": "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/allowedNamespaces"}]`)))).To(Succeed())
		s.Patch(&corev1.Service{ObjectMeta: inSystem("troth-manager")}, `{"metadata": {"labels": {"`+version.Label+`": "0.0.1"}}}`)
		s.Create(&coordinationv1.Lease{ObjectMeta: inSystem(api.ManagerLease), Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("gone_1"), LeaseDurationSeconds: new(int32(15)), RenewTime: &metav1.MicroTime{Time: time.Now().Add(-time.Hour)},
		}})
		cluster.Configure("controllerLeaderElection: {retryPeriod: 200ms}")
		finds(ctx, time.Hour, "^problem installation: RoleBinding .*missing", "^problem installation: Service .*an upgrade did not finish",
			"^problem crds: .*dryruns.*missing", "^problem crds: .*destinations.*schema", "^problem rights: .*lacks .*leases",
			"^problem leader: .*gone has stopped renewing", "^problem admission: .*does not answer")
		mend(ctx)
		Eventually(findings).WithArguments(ctx, time.Hour).ShouldNot(ContainElement(MatchRegexp(" (installation|crds|rights): ")))

		By("serving admission with a certificate of another CA")
		impostor := httptest.NewTLSServer(http.NotFoundHandler())
		DeferCleanup(impostor.Close)
		webhooks := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: admission.ConfigurationName}}
		Expect(read(webhooks)).To(Succeed())
		webhooks.Webhooks[0].ClientConfig.URL = &impostor.URL
		Expect(cluster.Client.Update(ctx, webhooks)).To(Succeed())
		finds(ctx, time.Hour, "^problem admission: .*does not trust")
	})
})

func deploymentManifest() client.Object {
	GinkgoHelper()
	all, err := install.Manifests()
	Expect(err).NotTo(HaveOccurred())
	for _, one := range all {
		if one.GetKind() == "Deployment" {
			return one
		}
	}
	Fail("the manifests have no Deployment")
	return nil
}
