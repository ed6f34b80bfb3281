//go:build long

package steps_test

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admission/v1"
	registration "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

// slowDeletions is a policy engine that refuses updates of requests until a deletion has begun, and admits that only once told to.
// It refuses the name probe, to show that it is in force.
func (s *stage) slowDeletions() (admit func()) {
	var begun atomic.Bool
	admitted := make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer GinkgoRecover()
		var review admissionv1.AdmissionReview
		Expect(json.NewDecoder(r.Body).Decode(&review)).To(Succeed())
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		switch review.Request.Operation {
		case admissionv1.Create:
			review.Response.Allowed = review.Request.Name != "probe"
		case admissionv1.Delete:
			begun.Store(true)
			<-admitted
		default:
			review.Response.Allowed = begun.Load()
		}
		Expect(json.NewEncoder(w).Encode(review)).To(Succeed())
	}))
	admit = sync.OnceFunc(func() { close(admitted) })
	DeferCleanup(server.Close)
	s.Create(&registration.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: s.ID}, Webhooks: []registration.ValidatingWebhook{{
		Name: "slow.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registration.SideEffectClassNone), TimeoutSeconds: new(int32(30)),
		ClientConfig: registration.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		Rules: []registration.RuleWithOperations{{
			Operations: []registration.OperationType{registration.OperationAll},
			Rule:       registration.Rule{APIGroups: []string{s.NewRequest("", "{}").GroupVersionKind().Group}, APIVersions: []string{"*"}, Resources: []string{"things"}},
		}},
	}}})
	DeferCleanup(admit)
	return admit
}

var _ = It("leaves nothing of a request whose deletion began before it had its finalizer", func(ctx SpecContext) {
	s := newStage()
	s.AwaitReady(s.Promise(scene.PipelineOf("render", pair)))
	admit := s.slowDeletions()
	const spec = "{size: small, backups: false}"
	Eventually(func() error { return cluster.Client.Create(ctx, s.NewRequest("probe", spec), client.DryRunAll) }).Should(MatchError(ContainSubstring("slow.example.com")))
	request := s.Request("slips", spec)
	deleted := make(chan error, 1)
	go func() { deleted <- cluster.Client.Delete(ctx, s.NewRequest("slips", spec)) }()
	s.AwaitReady(request)
	Expect(request.GetFinalizers()).To(ContainElement(api.CleanupFinalizer))

	admit()
	Eventually(deleted).Should(Receive(Succeed()))
	Expect(current(s.NewRequest("slips", spec))().GetUID()).To(BeEmpty())
	Eventually(s.configMap("config")).Should(isAbsent())
	for _, list := range []client.ObjectList{&api.ResourceBindingList{}, &api.WorkList{}, &api.WorkPlacementList{}} {
		Eventually(func() (client.ObjectList, error) {
			return list, cluster.Client.List(ctx, list, client.InNamespace(s.ID))
		}).Should(HaveField("Items", BeEmpty()))
	}
})
