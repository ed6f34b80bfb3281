//go:build long

package join_test

import (
	"encoding/json"
	"maps"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/workers/agent"
	"github.com/troth-platform/troth/workers/join"
)

var (
	beForbidden = MatchError(apierrors.IsForbidden, "forbidden")
	beMissing   = MatchError(apierrors.IsNotFound, "not found")
)

func (s *site) delivered(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: named(s.ID, name)}
}

func (s *site) listed() join.Worker {
	GinkgoHelper()
	var workers, found []join.Worker
	Expect(json.Unmarshal([]byte(succeeds(worker("list", "--output", "json"))), &workers)).To(Succeed())
	Expect(workers).To(ContainElement(HaveField("Name", s.ID), &found))
	return found[0]
}

// apply does what kubectl apply --server-side --force-conflicts does.
func apply(text string) {
	GinkgoHelper()
	for _, object := range parse(text) {
		Expect(cluster.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.Unstructured), client.FieldOwner("kubectl"), client.ForceOwnership)).To(Succeed())
	}
}

func parse(text string) []manifest.Object {
	GinkgoHelper()
	objects, err := manifest.Parse(map[string][]byte{"all.yaml": []byte(text)})
	Expect(err).NotTo(HaveOccurred())
	return objects
}

var _ = Describe("troth worker", func() {
	var s *site
	BeforeEach(func() { s = newSite() })

	It("joins a cluster as its own worker, lists it, joins it again, rotates its key and removes it", func() {
		Expect(s.join("--label", "environment=dev")).To(ContainSubstring("a copy of the credential"))
		deployment := agentDeployment()
		Expect(refresh(deployment)).To(Succeed())
		template := deployment.Spec.Template
		Expect(template.Spec.Containers[0].Image).To(Equal(image))
		By("passing the restricted Pod Security level")
		Expect(cluster.Client.Create(ctx, &corev1.Pod{ObjectMeta: named(agent.Namespace, "agent"), Spec: template.Spec}, client.DryRunAll)).To(Succeed())

		request := s.request("one", s.ID)
		s.AwaitReady(request)
		secret := &corev1.Secret{ObjectMeta: named(s.ID, "one")}
		Expect(refresh(secret)).To(Succeed())
		Expect(secret.Data).To(HaveKeyWithValue("password", []byte("hunter2")))
		Expect(rig.Texts(s.git.Files)()).To(And(ContainElement(ContainSubstring("ENC[")), Not(ContainElement(ContainSubstring("hunter2")))))

		Eventually(s.listed).Should(And(
			HaveField("Mode", "apply"), HaveField("Status", "Reporting"), HaveField("Labels", HaveKeyWithValue("environment", "dev")),
			HaveField("Load", join.Load{Requests: 1, ReadyRequests: 1, Placements: 1}), HaveField("Revision", s.git.Tip())))
		Expect(succeeds(worker("list"))).To(MatchRegexp(`%s +apply +Reporting +1/1 ready +\d+s ago +%s +\S+ +environment=dev,`, s.ID, s.git.Tip()[:12]))

		By("joining again, with a credential of the agent's own")
		keys := secretData(agent.KeysName)
		own := &corev1.Secret{ObjectMeta: named(s.ID, "read-only"), Data: maps.Clone(s.git.Secret)}
		delete(own.Data, "ca.crt")
		own.Data["password"] = append([]byte(string(own.Data["password"])), '\n')
		s.Create(own)
		Expect(s.join("--store-secret", s.ID+"/read-only")).NotTo(ContainSubstring("a copy of the credential"))
		Expect(secretData("troth-agent-store")).To(HaveKeyWithValue("password", own.Data["password"]))
		Expect(secretData(agent.KeysName)).To(Equal(keys))

		Expect(refresh(s.destination)).To(Succeed())
		first := s.destination.Status.Agent.Recipient
		said := succeeds(worker("rotate-key", s.ID))
		Expect(refresh(s.destination)).To(Succeed())
		Expect(s.destination.Status.Agent).To(And(HaveField("KeyGeneration", int64(2)), HaveField("Recipient", Not(Equal(first)))))
		Expect(said).To(ContainSubstring(s.destination.Status.Agent.Recipient))

		Expect(succeeds(worker("remove", s.ID, "--delete-workloads", "--uninstall", "--worker-kubeconfig", cluster.Kubeconfig))).
			To(And(ContainSubstring("workloads are deleted"), ContainSubstring("uninstalled")))
		for _, gone := range []client.Object{s.delivered("one"), s.destination, agentDeployment(), &rbacv1.ClusterRoleBinding{ObjectMeta: named("", "troth-agent")}} {
			Expect(refresh(gone)).To(beMissing)
		}
	})

	It("leaves the workloads of a removed worker running, and uninstalls it later", func() {
		s.join("--no-encryption")
		s.AwaitReady(s.request("one", s.ID))
		Expect(succeeds(worker("remove", s.ID))).To(And(ContainSubstring("keep running"), ContainSubstring("It held 1 request.")))
		Eventually(s.pod.Err).Should(gbytes.Say("Cannot (send a heartbeat|renew)"))
		Expect(refresh(s.delivered("one"))).To(Succeed())

		Expect(fails(worker("join", "other", "--store", s.Store.String(), "--worker-kubeconfig", cluster.Kubeconfig))).To(ContainSubstring("serves the Destination " + s.ID))
		Expect(fails(worker("remove", "other", "--uninstall", "--worker-kubeconfig", cluster.Kubeconfig))).To(ContainSubstring("was not joined as other"))
		succeeds(worker("remove", s.ID, "--uninstall", "--worker-kubeconfig", cluster.Kubeconfig))
		Expect(refresh(agentDeployment())).To(beMissing)
		Expect(refresh(s.delivered("one"))).To(Succeed())
	})

	It("says what a removal waits for, and gives up on a worker that is lost", func() {
		s.join("--no-encryption")
		request := s.request("one", s.ID)
		s.AwaitReady(request)
		s.stopPod()
		Expect(fails(worker("remove", s.ID, "--delete-workloads", "--timeout", "3s"))).To(And(ContainSubstring("Waiting for the agent to delete"), ContainSubstring("--lost")))
		Expect(succeeds(worker("remove", s.ID, "--lost"))).To(ContainSubstring("Nothing has confirmed"))
		s.AwaitCause(request, "NoDestination")
	})

	It("narrows an agent to namespaces, and keeps it so", func() {
		s.join("--no-encryption")
		s.join("--namespace", s.ID+","+s.ID+"-new")
		s.join()
		inside, second, outside := s.request("in", s.ID), s.request("second", s.ID+"-new"), s.request("out", "default")
		s.AwaitReady(inside, second)
		s.AwaitCause(outside, "Unhealthy", "default/out", "limited to the namespaces "+s.ID, "--namespace")
		Expect(succeeds(worker("list"))).To(ContainSubstring("2/3 ready"))

		By("repairing by a watch in that namespace")
		s.Delete(s.delivered("in"))
		Eventually(refresh).WithArguments(s.delivered("in")).Should(Succeed())
		s.Remove(outside)
		s.Remove(inside)
		Expect(refresh(s.delivered("in"))).To(beMissing)
		Expect(string(s.pod.Err.Contents())).NotTo(ContainSubstring("forbidden"))

		asAgent := clientFor(scene.As(cluster.Client, cluster.Config, agent.Namespace, "troth-agent"))
		Expect(asAgent.List(ctx, &corev1.SecretList{}, client.InNamespace("default"))).To(beForbidden)
	})

	It("prints manifests that work when they are applied", func() {
		manifests := succeeds(worker(s.joinArgs("--output", "yaml", "--platform-url", cluster.Config.Host, "--image", "mirror.example.com/troth:2")...))
		Expect(refresh(agentDeployment())).To(beMissing)
		Expect(manifests).To(ContainSubstring("image: mirror.example.com/troth:2"))
		Expect(s.listed().Status).To(Equal("NeverConnected"))
		apply(manifests)
		s.startPod()
		s.AwaitReady(s.request("one", s.ID))
	})

	It("gives a Destination to another cluster only with --revoke", func() {
		elsewhere := s.NewDestination("any")
		elsewhere.Name, elsewhere.Annotations = s.ID, map[string]string{troth.JoinAnnotation: `{"version": 1, "cluster": "another"}`}
		s.Create(elsewhere)
		Expect(fails(worker(s.joinArgs("--worker-kubeconfig", cluster.Kubeconfig)...))).To(ContainSubstring("joined to another cluster"))
		s.join("--revoke")
		Expect(refresh(s.destination)).To(Succeed())
		Expect(s.destination.Spec).To(And(HaveField("Path", "any"), HaveField("StrictMatchLabels", true)))
	})

	It("says what the agent's pod is stuck on", func() {
		session := worker(s.joinArgs("--worker-kubeconfig", cluster.Kubeconfig, "--timeout", "6s")...)
		deployment := agentDeployment()
		Eventually(refresh).WithArguments(deployment).Should(Succeed())
		pod := &corev1.Pod{ObjectMeta: named(agent.Namespace, "agent"), Spec: deployment.Spec.Template.Spec}
		pod.Labels = deployment.Spec.Template.Labels
		s.Create(pod)
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "agent", State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "Back-off pulling image " + image},
		}}}
		Expect(cluster.Client.Status().Update(ctx, pod)).To(Succeed())
		Expect(fails(session)).To(ContainSubstring("gave up waiting for the agent's first report: its pod is stuck: Back-off pulling image " + image))
	})

	It("refuses bad input before it creates anything", func() {
		own := []string{"--worker-kubeconfig", cluster.Kubeconfig}
		s.Create(&corev1.Secret{ObjectMeta: named(s.ID, "empty")})
		for cause, args := range map[string][]string{
			"--worker-kubeconfig is missing":  nil,
			"there is no BucketStateStore/no": append(own, "--store", "BucketStateStore/no"),
			"KEY=VALUE":                       append(own, "--label", "dev"),
			"must not contain ..":             append(own, "--path", "../up"),
			"password":                        append(own, "--store-secret", s.ID+"/empty"),
			"install argocd there first":      append(own, "--gitops", "argocd"),
			"add --mode directory":            append(own, "--dir", "/srv"),
			"give --platform-url":             {"--output", "yaml"},
		} {
			Expect(fails(worker(s.joinArgs(args...)...))).To(ContainSubstring(cause))
			Expect(refresh(s.destination)).To(beMissing, cause)
			Expect(refresh(&corev1.Namespace{ObjectMeta: named("", agent.Namespace)})).To(beMissing, cause)
		}
		Expect(fails(worker("remove", s.ID))).To(ContainSubstring("there is no Destination"))
		Expect(fails(worker("rotate-key", s.ID))).To(ContainSubstring("there is no Destination"))
	})
})
