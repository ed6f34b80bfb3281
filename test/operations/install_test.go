//go:build long

package operations_test

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/version"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

var isGone = MatchError(apierrors.IsNotFound, "has gone")

// installAs applies the manifests as troth install of another version would have: with one replica, no disruption budget, and some extras.
func installAs(ctx context.Context, number string, extras ...*unstructured.Unstructured) {
	GinkgoHelper()
	all, err := install.Manifests()
	Expect(err).NotTo(HaveOccurred())
	for _, one := range append(all, extras...) {
		switch one.GetKind() {
		case "PodDisruptionBudget":
			Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, one))).To(Succeed())
			continue
		case "Deployment":
			Expect(unstructured.SetNestedField(one.Object, int64(1), "spec", "replicas")).To(Succeed())
		}
		encoded, err := one.MarshalJSON()
		Expect(err).NotTo(HaveOccurred())
		Expect(one.UnmarshalJSON([]byte(strings.NewReplacer(version.Number, number, install.DefaultImage, "example.com/troth:"+number).Replace(string(encoded))))).To(Succeed())
		Expect(cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(one.DeepCopy()), client.FieldOwner("troth-install"), client.ForceOwnership)).To(Succeed())
	}
}

// rollOut does the work of the Deployment's controller and a kubelet, up to a pod that leads.
func rollOut(ctx context.Context, s *scene.Scene, deployment *appsv1.Deployment) *corev1.Pod {
	GinkgoHelper()
	Expect(read(deployment)).To(Succeed())
	pod := &corev1.Pod{ObjectMeta: inSystem(api.ManagerName + "-" + s.ID), Spec: deployment.Spec.Template.Spec}
	pod.Labels = deployment.Spec.Template.Labels
	s.Create(pod)
	s.Create(&coordinationv1.Lease{ObjectMeta: inSystem(api.ManagerLease), Spec: coordinationv1.LeaseSpec{HolderIdentity: new(pod.Name + "_1")}})
	n := *deployment.Spec.Replicas
	deployment.Status = appsv1.DeploymentStatus{ObservedGeneration: deployment.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	Expect(cluster.Client.Status().Update(ctx, deployment)).To(Succeed())
	return pod
}

func inBackground(run func() error) chan error {
	ended := make(chan error, 1)
	go func() { ended <- run() }()
	return ended
}

const labelled = "labels: {app.kubernetes.io/part-of: troth, troth.dev/version: " + version.Number + "}"

var _ = Describe("troth install, over another version", func() {
	var deployment *appsv1.Deployment
	BeforeEach(func() { deployment = &appsv1.Deployment{ObjectMeta: inSystem(api.ManagerName)} })

	It("upgrades with requests in flight, keeps the administrator's choices, and prunes once the new pods serve", func(ctx SpecContext) {
		stop := startUntilStopped(cluster.ManagerConfig(), cluster.ManagerOptions())
		DeferCleanup(func() { stop() })
		s, git := cluster.NewScene()
		s.Destination("dev")
		s.Promise(scene.Pipeline("render", render))
		settled, deleted := s.Request("settled", "{size: small}"), s.Request("deleted", "{size: small}")
		s.AwaitReady(settled, deleted)

		DeferCleanup(removeManager)
		retired := scene.Object("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: troth-retired, " + labelled + "}}")
		copied := scene.Object("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: troth-copied, " + labelled + "}}")
		installAs(ctx, "0.0.1", retired)
		s.Create(copied)
		Expect(cluster.Client.Patch(ctx, deployment, client.RawPatch(types.StrategicMergePatchType, []byte(`{"spec": {"replicas": 3, "template": {"spec": {"nodeSelector": {"pool": "system"},
			"containers": [{"name": "manager", "args": ["--mine"], "resources": {"requests": {"memory": "4Gi"}, "limits": null}}]}}}}`)))).To(Succeed())
		callers := &networkingv1.NetworkPolicy{ObjectMeta: inSystem("troth-manager-callers")}
		s.Patch(callers, `{"spec": {"ingress": [{"from": [{"ipBlock": {"cidr": "192.0.2.0/24"}}]}]}}`)
		webhooks := &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "troth"}}
		Expect(read(webhooks)).To(Succeed())
		exemption := registrationv1.MatchCondition{Name: "dropped-since", Expression: "false"}
		webhooks.Webhooks[0].MatchConditions = append(webhooks.Webhooks[0].MatchConditions, exemption)
		Expect(cluster.Client.Update(ctx, webhooks, client.FieldOwner("kubectl-client-side-apply"))).To(Succeed())
		git.SetDown(true)
		unwritten := s.Request("unwritten", "{size: small}")
		s.Delete(deleted)
		s.AwaitCause(unwritten, string(api.DeliveryWriteFailed))

		By("refusing to go on with the old image, and rehearsing")
		config, writes := tap(cluster.Config)
		Expect(install.Apply(ctx, config, install.Options{})).To(MatchError(ContainSubstring("--image")))
		out := gbytes.NewBuffer()
		Expect(install.Apply(ctx, config, install.Options{Image: "example.com/troth:new", DryRun: true, Report: out})).To(Succeed())
		Expect(string(out.Contents())).To(And(ContainSubstring("Troth 0.0.1 becomes "+version.Number), ContainSubstring("Delete ClusterRole troth-retired"),
			MatchRegexp(`Deployment \S+ loses what was edited in \S+\.args\n`)))
		Expect(writes()).To(BeEmpty())

		By("upgrading")
		ended := inBackground(func() error {
			return install.Apply(ctx, cluster.Config, install.Options{Image: "example.com/troth:new", Progress: out})
		})
		Eventually(out).Should(gbytes.Say("Waiting for the manager to start"))
		stop()
		unseen := s.Request("unseen", "{size: small}")
		git.SetDown(false)
		stop = startUntilStopped(cluster.ManagerConfig(), cluster.ManagerOptions())
		Expect(read(retired)).To(Succeed())
		Expect(ended).NotTo(Receive())
		rollOut(ctx, s, deployment)
		Eventually(ended).Should(Receive(Succeed()))
		Expect(read(retired)).To(isGone)
		Expect(read(copied)).To(Succeed())
		Expect(install.Inspect(ctx, cluster.Client)).To(And(HaveField("Version", version.Number), HaveField("Missing", BeEmpty()), HaveField("Obsolete", BeEmpty())))

		By("installing once more, with no image")
		Expect(install.Apply(ctx, cluster.Config, install.Options{})).To(Succeed())
		Expect(read(deployment)).To(Succeed())
		pod := deployment.Spec.Template
		Expect(*deployment.Spec.Replicas).To(BeEquivalentTo(3))
		Expect(read(callers)).To(Succeed())
		Expect(callers.Spec.Ingress).To(ConsistOf(HaveField("From", HaveLen(1))))
		Expect(read(webhooks)).To(Succeed())
		Expect(webhooks.Webhooks[0].MatchConditions).NotTo(ContainElement(exemption))
		Expect(pod.Labels).To(HaveKeyWithValue(version.Label, version.Number))
		Expect(pod.Spec.NodeSelector).To(HaveKey("pool"))
		Expect(pod.Spec.Containers[0]).To(And(HaveField("Image", "example.com/troth:new"), HaveField("Args", Not(ContainElement("--mine"))), HaveField("Resources.Limits", BeEmpty())))
		Expect(pod.Spec.Containers[0].Resources.Requests.Memory().String()).To(Equal("4Gi"))

		s.AwaitGone(deleted)
		for _, request := range []client.Object{settled, unwritten, unseen} {
			s.AwaitReady(request)
			Expect(s.Runs(request)()).To(BeEquivalentTo(1), request.GetName())
			Expect(git.Files()).To(HaveKey(s.Folder("dev", request.GetName(), "render") + "size.yaml"))
		}
	})

	It("downgrades only when told, keeps the later version's CRD, and sets the replicas that nobody chose", func(ctx SpecContext) {
		s := scene.New(cluster.Client)
		DeferCleanup(removeManager)
		later := scene.Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: fleets.platform.troth.dev, ` + labelled + `}, spec: {group: platform.troth.dev,
			scope: Cluster, names: {kind: Fleet, plural: fleets}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}`)
		installAs(ctx, "9.0.0", later)
		DeferCleanup(s.Remove, later)
		config, writes := tap(cluster.Config)
		options := install.Options{Image: "example.com/troth:new"}
		Expect(install.Apply(ctx, config, options)).To(MatchError(And(ContainSubstring("has Troth 9.0.0"), ContainSubstring("--allow-downgrade"))))
		Expect(writes()).To(BeEmpty())

		out := gbytes.NewBuffer()
		options.AllowDowngrade, options.Progress = true, out
		ended := inBackground(func() error { return install.Apply(ctx, config, options) })
		Eventually(out).Should(gbytes.Say("(?s)fleets.platform.troth.dev is not one of this version's.*Waiting for the manager to start"))
		rollOut(ctx, s, deployment)
		Eventually(ended).Should(Receive(Succeed()))
		Expect(read(later)).To(Succeed())
		Expect(*deployment.Spec.Replicas).To(BeEquivalentTo(2))
		Expect(install.Inspect(ctx, cluster.Client)).To(HaveField("Version", version.Number))
	})
})

var _ = It("troth uninstall refuses while there are Promises, prunes nothing, leaves nothing held, and can be followed by troth install", func(ctx SpecContext) {
	DeferCleanup(removeManager)
	options := cluster.ManagerOptions()
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	stop := startUntilStopped(cluster.ManagerConfig(), options)
	DeferCleanup(func() { stop() })
	Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
	s, git := scene.New(cluster.Client), storeserver.StartGit()
	store := s.UseGit(git)
	destination := s.NewDestination("dev")
	destination.Spec.Agent, destination.Spec.Cleanup = &api.AgentSpec{}, api.CleanupAll
	s.Create(destination)
	s.Agent(destination, cluster.Config, cluster.Config)
	loose := scene.Object(`{apiVersion: platform.kratix.io/v1alpha1, kind: Work, metadata: {name: loose, namespace: ` + s.ID + `, finalizers: [example.com/audit]}, spec: {promiseName: none, resourceName: loose,
		workloadGroups: [{id: a, directory: ., destinationSelectors: [{source: promise, matchLabels: {scene: ` + s.ID + `}}], workloads: [{filepath: a.yaml, content: "` +
		packed("{apiVersion: v1, kind: ConfigMap, metadata: {name: loose, namespace: "+s.ID+"}}") + `"}]}]}}`)
	s.Create(loose)
	workload := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "loose"}}
	Eventually(read).WithArguments(workload).Should(Succeed())
	promise := s.Promise()
	s.AwaitReady(promise)

	By("refusing")
	config, writes := tap(cluster.Config)
	Expect(install.Remove(ctx, config, install.RemoveOptions{})).To(MatchError(And(ContainSubstring("Promises ("+s.ID+")"), ContainSubstring("kubectl delete promises --all"))))
	s.Remove(promise)
	Expect(install.Remove(ctx, config, install.RemoveOptions{})).To(MatchError(ContainSubstring("a manager is running outside the cluster")))
	deployment := deploymentManifest()
	s.Create(deployment)
	pod := rollOut(ctx, s, &appsv1.Deployment{ObjectMeta: inSystem(api.ManagerName)})
	out := gbytes.NewBuffer()
	Expect(install.Remove(ctx, config, install.RemoveOptions{DryRun: true, Report: out})).To(Succeed())
	Expect(out).To(gbytes.Say("destinations.platform.kratix.io, with its objects: 1"))
	Expect(writes()).To(BeEmpty())

	By("deleting nothing else while the manager's pod is there")
	warm := scene.Object(`{apiVersion: v1, kind: Pod, metadata: {name: warm, namespace: ` + s.ID + `, labels: {troth.dev/pool: left}}, spec: {containers: [{name: a, image: a}]}}`)
	s.Create(warm)
	files := git.Files()
	interrupted, interrupt := context.WithCancel(ctx)
	defer interrupt()
	ended := inBackground(func() error { return install.Remove(interrupted, config, install.RemoveOptions{Progress: out}) })
	Eventually(out).Should(gbytes.Say("Waiting for the manager's pod"))
	Expect(writes()).To(ConsistOf(HaveSuffix("/deployments/" + api.ManagerName)))
	stop()
	s.Remove(pod)

	By("naming someone else's finalizer, and going on after an interruption")
	Eventually(out).Should(gbytes.Say(`Waiting for Work \S+/loose, held by the finalizer "example.com/audit"`))
	interrupt()
	Eventually(ended).Should(Receive(MatchError(ContainSubstring("run the same command again"))))
	s.Patch(loose, `{"metadata": {"finalizers": null}}`)
	for range 2 {
		Expect(install.Remove(ctx, config, install.RemoveOptions{})).To(Succeed())
	}
	var crds apiextensionsv1.CustomResourceDefinitionList
	var roles rbacv1.ClusterRoleList
	Expect(errors.Join(cluster.Client.List(ctx, &crds), cluster.Client.List(ctx, &roles))).To(Succeed())
	Expect(crds.Items).To(BeEmpty())
	Expect(read(warm)).To(isGone)
	Expect(roles.Items).NotTo(ContainElement(HaveField("Name", ContainSubstring("troth"))))
	Expect(install.Inspect(ctx, cluster.Client)).To(HaveField("Current", BeEmpty()))
	Expect(read(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: names.AgentNamespace(destination.Name), Name: "agent"}})).To(isGone)
	Expect(findings(ctx, time.Hour)).To(ConsistOf(ContainSubstring("Troth is not installed")))

	By("installing again")
	Expect(install.Apply(ctx, cluster.Config, install.Options{WithoutDeployment: true})).To(Succeed())
	Expect(install.AllowLocal(ctx, cluster.Client)).To(Succeed())
	stop = startUntilStopped(cluster.ManagerConfig(), cluster.ManagerOptions())
	store.ObjectMeta = metav1.ObjectMeta{Name: store.Name}
	s.Create(store)
	again := s.NewDestination("dev")
	again.Name += "-again"
	again.Spec.Path = "elsewhere"
	s.Create(again)
	s.Promise(scene.Pipeline("render", render))
	s.AwaitReady(s.Request("anew", "{size: small}"))
	for name, content := range files {
		Expect(git.Files()).To(HaveKeyWithValue(name, content))
	}
	Expect(read(workload)).To(Succeed())
})

// packed is a file's content as a Work holds it.
func packed(text string) string {
	GinkgoHelper()
	var encoded strings.Builder
	outer := base64.NewEncoder(base64.StdEncoding, &encoded)
	inner := gzip.NewWriter(outer)
	_, err := inner.Write([]byte(text))
	Expect(errors.Join(err, inner.Close(), outer.Close())).To(Succeed())
	return encoded.String()
}
