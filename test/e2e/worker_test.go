//go:build e2e

package e2e_test

import (
	"os"
	"os/exec"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/storeserver"
)

// deploymentScript writes a Deployment that is ready once the ConfigMap gate holds the request's password, which comes from a Secret.
const deploymentScript = `
cat >app.yaml <<END
apiVersion: v1
kind: Secret
metadata: {name: app, namespace: $KRATIX_OBJECT_NAMESPACE}
stringData: {password: open-sesame}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: $KRATIX_OBJECT_NAMESPACE}
spec:
  replicas: 2
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 1
      volumes: [{name: gate, configMap: {name: gate, optional: true}}]
      containers:
      - name: web
        image: $(field image)
        imagePullPolicy: Never
        command: [sh, -c, "$(field command)"]
        envFrom: [{secretRef: {name: app}}]
        volumeMounts: [{name: gate, mountPath: /gate}]
        readinessProbe: {periodSeconds: 1, exec: {command: [sh, -c, 'grep -qx "\$password" /gate/word']}}
END
`

func runTroth(ctx SpecContext, args ...string) string {
	GinkgoHelper()
	output, err := exec.CommandContext(ctx, "../../bin/troth", args...).CombinedOutput()
	Expect(err).NotTo(HaveOccurred(), "%s", output)
	GinkgoWriter.Printf("%s", output)
	return string(output)
}

func joinOwnWorker(ctx SpecContext, s *scene.Scene) {
	GinkgoHelper()
	worker := []string{s.ID, "--worker-kubeconfig", os.Getenv("KUBECONFIG")}
	runTroth(ctx, append([]string{"worker", "join", "--store", s.Store.String(), "--label", scene.Key + "=" + s.ID, "--strict-labels"}, worker...)...)
	DeferCleanup(func(ctx SpecContext) {
		runTroth(ctx, append([]string{"worker", "remove", "--delete-workloads", "--uninstall"}, worker...)...)
	})
}

var _ = It("joins the cluster as its own worker, where a request is Ready only once its pods are, and says why they are not", func(ctx SpecContext) {
	s, git := scene.New(cluster), storeserver.StartGit(reachable)
	s.UseGit(git)
	joinOwnWorker(ctx, s)
	Expect(runTroth(ctx, "worker", "list")).To(ContainSubstring(s.ID))
	pods := func() []corev1.Pod {
		var list corev1.PodList
		Expect(cluster.List(ctx, &list, client.InNamespace(s.ID), client.MatchingLabels{"app": "app"})).To(Succeed())
		return list.Items
	}

	By("requesting a Deployment whose pods run, and are not ready")
	s.Promise(scene.Pipeline("render", deploymentScript))
	request := s.Request("one", "{image: "+shellimage.Name+", command: sleep 3600}")
	unready := And(HavePrefix("Unknown / Progressing"), ContainSubstring("container web is running, and does not pass its readiness probe"))
	Eventually(s.Ready(request)).Should(unready)
	Consistently(s.Ready(request), 3*time.Second).Should(unready)
	Expect(rig.Texts(git.Files)()).To(And(ContainElement(ContainSubstring("ENC[AES256_GCM")), Not(ContainElement(ContainSubstring("open-sesame")))))

	By("letting them turn ready")
	gate := &corev1.ConfigMap{Data: map[string]string{"word": "open-sesame"}}
	gate.Namespace, gate.Name = s.ID, "gate"
	s.Create(gate)
	for _, pod := range pods() {
		// The kubelet refreshes a pod's volumes when the pod changes, and otherwise about once a minute.
		s.Patch(&pod, `{"metadata": {"annotations": {"refresh": "now"}}}`)
	}
	s.AwaitReady(request)
	Expect(pods()).To(And(HaveLen(2), HaveEach(HaveField("Status.ContainerStatuses", ConsistOf(HaveField("Ready", true))))))

	By("making them crash")
	s.Patch(request, `{"spec": {"command": "exit 7"}}`)
	s.AwaitCause(request, string(api.DeliveryUnhealthy), "Deployment "+s.ID+"/app", "container web crashed with exit code 7")
	cause, err := s.Ready(request)()
	Expect(err).NotTo(HaveOccurred())
	Consistently(s.Ready(request), 15*time.Second).Should(Equal(cause), "a crash loop reads the same in each of its phases")

	By("naming an image that is not there")
	s.Patch(request, `{"spec": {"image": "troth.local/absent:1", "command": "sleep 3600"}}`)
	s.AwaitCause(request, string(api.DeliveryUnhealthy), "container web cannot pull image troth.local/absent:1")

	By("mending it, and deleting it")
	s.Patch(request, `{"spec": {"image": "`+shellimage.Name+`"}}`)
	s.AwaitReady(request)
	s.Remove(request)
	Eventually(pods).Should(BeEmpty())
})
