//go:build long

package conversion_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

func freePort() int {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(listener.Close()).To(Succeed())
	return listener.Addr().(*net.TCPAddr).Port
}

// authorsWebhook knows of two sizes, with other numbers than the declared rules have.
func authorsWebhook(reply http.ResponseWriter, call *http.Request) {
	defer GinkgoRecover()
	var review apiextensionsv1.ConversionReview
	if json.NewDecoder(call.Body).Decode(&review) != nil {
		return
	}
	review.Response = &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	for _, encoded := range review.Request.Objects {
		request := &unstructured.Unstructured{}
		Expect(request.UnmarshalJSON(encoded.Raw)).To(Succeed())
		if spec, has := request.Object["spec"].(map[string]any); has {
			for size, replicas := range map[string]int64{"small": 10, "large": 30} {
				if spec["size"] == size || spec["replicas"] == replicas {
					spec["size"], spec["replicas"] = size, replicas
				}
			}
		}
		request.SetAPIVersion(review.Request.DesiredAPIVersion)
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: request})
	}
	reply.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(reply).Encode(review) //nolint:errchkjson // The caller has gone.
}

// serveAuthorsWebhook gives a webhook that is down until its switch is set.
func serveAuthorsWebhook() (*apiextensionsv1.CustomResourceConversion, *atomic.Bool) {
	up := &atomic.Bool{}
	hook := httptest.NewTLSServer(http.HandlerFunc(func(reply http.ResponseWriter, call *http.Request) {
		if !up.Load() {
			http.Error(reply, "not deployed yet", http.StatusBadGateway)
			return
		}
		authorsWebhook(reply, call)
	}))
	DeferCleanup(hook.Close)
	return &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &apiextensionsv1.WebhookClientConfig{URL: &hook.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: hook.Certificate().Raw})},
	}}, up
}

var _ = Describe("Serving conversions", func() {
	It("is not needed at the storage version, and resumes at a new address in the middle of a migration", func() {
		p := newPlatform()
		p.install(p.release("one", "v1"))
		p.AwaitReady(p.create("v1", "early", `{size: large}`))
		// Nothing writes a paused request, so it stays stored at v1, and the next manager cannot list it without its own webhook.
		early := p.thing("v1", "early", "{}")
		p.Patch(early, fmt.Sprintf(`{"metadata": {"labels": {%q: "true"}}}`, api.PausedLabel))
		Eventually(p.Ready(early)).ShouldNot(HavePrefix("True"))
		Expect(p.upgrade(p.release("two", "v2", "v1"))).To(Succeed())
		Eventually(p.crd).Should(HaveField("Status.StoredVersions", ContainElement("v2")))
		p.stop()

		p.create("v2", "late", `{replicas: 2}`)
		Expect(p.apply("ci", "v2", "late", `{zone: north}`)).To(Succeed())
		Expect(p.read("v1", "late", "spec")()).Error().To(MatchError(ContainSubstring("conversion webhook")))

		p.startManager()
		p.awaitOutput("late", "2 standard")
		Eventually(p.migration()).Should(HavePrefix("True"))
		p.Patch(early, fmt.Sprintf(`{"metadata": {"labels": {%q: null}}}`, api.PausedLabel))
		p.awaitOutput("early", "3 standard")
	})

	It("is done behind the Service, also by a replica that does not lead", func(ctx SpecContext) {
		p := newPlatform()
		p.install(p.release("two", "v2", "v1"))
		p.AwaitReady(p.create("v2", "orders", `{replicas: 2}`))
		p.stop()
		removeAdmission(ctx)

		port, options := freePort(), cluster.ManagerOptions()
		options.AdmissionAddress = fmt.Sprint("127.0.0.1:", port)
		p.run(options)
		Eventually(p.crd).Should(HaveField("Spec.Conversion.Webhook.ClientConfig.Service",
			And(Not(BeNil()), HaveField("Namespace", api.SystemNamespace), HaveField("Name", "troth-manager"), HaveField("Port", HaveValue(BeEquivalentTo(443))))))
		p.stop()

		system := func(name string) metav1.ObjectMeta {
			return metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: name}
		}
		p.Create(&coordinationv1.Lease{ObjectMeta: system(api.ManagerLease), Spec: coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))}})
		// With no kube-proxy, these lead the API server to this machine, while it still expects the Service's name.
		p.Patch(&corev1.Service{ObjectMeta: system("troth-manager")}, `{"spec": {"type": "ExternalName", "externalName": "localhost"}}`)
		p.Patch(p.crd(), fmt.Sprintf(`{"spec": {"conversion": {"webhook": {"clientConfig": {"service": {"port": %d}}}}}}`, port))
		options.LeaderElection = true
		p.run(options)
		Eventually(p.read("v1", "orders", "spec")).Should(MatchYAML(`{size: large}`))
		p.stop()
		p.startManager()
	})

	It("is left to the author's own webhook, which also migrates and serves a pinned request", func() {
		theirs, up := serveAuthorsWebhook()
		p := newPlatform()
		p.install(p.release("one", "v1"))
		p.AwaitReady(p.create("v1", "moving", `{size: large}`), p.create("v1", "pinned", `{size: small}`))
		p.pin("one")
		next := p.release("two", "v2", "v1")
		editAPI(next, func(served *crd) { served.Spec.Conversion = theirs })
		Expect(p.upgrade(next)).To(MatchError(ContainSubstring("remove one of them")))
		next.Spec.Conversions = nil
		next.Spec.Dependencies = []runtime.RawExtension{scene.Raw(`{apiVersion: v1, kind: Service, metadata: {name: the-webhook}}`)}
		Expect(p.upgrade(next)).To(Succeed())

		By("delivering the webhook, which is down until then")
		Eventually(p.git.Files).Should(ContainElement(ContainSubstring("the-webhook")))
		Eventually(p.migration()).Should(And(HavePrefix("False / MigrationBlocked / "), ContainSubstring("conversion webhook")))
		up.Store(true)
		Eventually(p.migration()).Should(HavePrefix("True"))
		Expect(p.crd().Spec.Conversion).To(Equal(theirs))
		p.awaitOutput("moving", "30 standard")
		p.Patch(p.thing("v2", "pinned", "{}"), `{"spec": {"replicas": 30}}`)
		p.awaitOutput("pinned", "size large")

		By("leaving the CA to whatever has put it on the CRD")
		editAPI(next, func(served *crd) {
			served.Spec.Conversion.Webhook.ClientConfig.CABundle, served.Spec.Versions[1].Deprecated = nil, true
		})
		Expect(p.upgrade(next)).To(Succeed())
		Eventually(p.crd).Should(HaveField("Spec.Versions", ContainElement(HaveField("Deprecated", true))))
		Expect(p.crd().Spec.Conversion).To(Equal(theirs))
	})

	It("holds up the deletion of a Promise while the author's webhook is down, and says so", func() {
		theirs, up := serveAuthorsWebhook()
		p := newPlatform()
		p.install(p.release("one", "v1"))
		p.AwaitReady(p.create("v1", "early", `{size: large}`))
		next := p.release("two", "v2", "v1")
		next.Spec.Conversions = nil
		editAPI(next, func(served *crd) { served.Spec.Conversion = theirs })
		Expect(p.upgrade(next)).To(Succeed())
		Eventually(p.migration()).Should(And(HavePrefix("False / MigrationBlocked / "), ContainSubstring("conversion webhook")))

		p.Delete(next)
		p.AwaitCause(next, api.DeletingReason, "Its requests cannot be listed", "conversion webhook for")
		up.Store(true)
		p.AwaitGone(next)
	})
})
