//go:build e2e

package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

const pageImage = "troth.local/page:test"

// installBlueGreen addresses the hook by IP, since a cluster for tests may have no DNS.
func installBlueGreen(ctx SpecContext, s *scene.Scene) {
	GinkgoHelper()
	read := func(file string, edits ...string) []manifest.Object {
		content, err := os.ReadFile("../../samples/blue-green/" + file)
		Expect(err).NotTo(HaveOccurred())
		objects, err := manifest.Parse(map[string][]byte{file: []byte(strings.NewReplacer(edits...).Replace(string(content)))})
		Expect(err).NotTo(HaveOccurred())
		return objects
	}
	for _, object := range read("hook.yaml") {
		s.Create(object.Unstructured)
	}
	var service corev1.Service
	Expect(cluster.Get(ctx, client.ObjectKey{Namespace: "blue-green", Name: "blue-green-hook"}, &service)).To(Succeed())
	s.Create(read("promise.yaml", "blue-green-hook.blue-green", service.Spec.ClusterIP)[0].Unstructured)
}

var _ = It("the blue-green sample moves all traffic at once, and none to a release that does not start", func(ctx SpecContext) {
	s := scene.New(cluster)
	s.UseGit(storeserver.StartGit(reachable))
	destination := s.NewDestination("dev")
	destination.Spec.Agent, destination.Spec.StrictMatchLabels = &api.AgentSpec{}, false
	s.Create(destination)
	s.Agent(destination, config, config)
	installBlueGreen(ctx, s)

	serving := func(page string) string { return fmt.Sprintf(`{"spec": {"command": ["page", %q]}}`, page) }
	clients := kubernetes.NewForConfigOrDie(config)
	page := func() (string, error) {
		body, err := clients.CoreV1().Services(s.ID).ProxyGet("http", "checkout", "http", "/", nil).DoRaw(ctx)
		return string(body), err
	}
	deployments := func() []appsv1.Deployment {
		var list appsv1.DeploymentList
		Expect(cluster.List(ctx, &list, client.InNamespace(s.ID))).To(Succeed())
		return list.Items
	}

	request := sample("blue-green/request.yaml", s.ID)
	request.Object["spec"] = map[string]any{"image": pageImage, "command": []any{"page", "one"}}
	s.Create(request)
	s.AwaitReady(request)
	Eventually(page).Should(Equal("one"))

	By("releasing another page, and reading it all the while")
	s.Patch(request, serving("two"))
	var pages []string
	Eventually(func() []appsv1.Deployment {
		got, err := page()
		Expect(err).NotTo(HaveOccurred())
		pages = append(pages, got)
		return deployments()
	}).WithPolling(20 * time.Millisecond).Should(ConsistOf(HaveField("Name", "checkout-green")))
	Expect(slices.Compact(pages)).To(Equal([]string{"one", "two"}))
	s.AwaitReady(request)
	Expect(request.Object["status"]).To(And(HaveKeyWithValue("active", "green"), HaveKeyWithValue("switches", BeEquivalentTo(1))))

	By("releasing one that crashes, and taking it back")
	s.Patch(request, `{"spec": {"command": ["page"]}}`)
	s.AwaitCause(request, string(api.DeliveryUnhealthy), "checkout-blue", "crashed")
	Expect(page()).To(Equal("two"))
	s.Patch(request, serving("two"))
	s.AwaitReady(request)
	Expect(deployments()).To(ConsistOf(HaveField("Name", "checkout-green")))
	Expect(request.Object["status"]).To(HaveKeyWithValue("switches", BeEquivalentTo(1)))
	s.Remove(request)
	Expect(deployments()).To(BeEmpty())
})
