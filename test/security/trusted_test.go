//go:build long

package security_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/test/scene"
)

func trustedSpecs() {
	var s *stage
	BeforeEach(func() {
		s = newStage()
		s.Destination("dev")
	})

	It("as a Promise's author reaches any Secret, by a hook or by a pipeline's rights", func() {
		heard := make(chan string, 1)
		hook := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, call *http.Request) {
			select {
			case heard <- call.Header.Get("Authorization"):
			default:
			}
			_, _ = reply.Write([]byte("{}"))
		}))
		DeferCleanup(hook.Close)
		s.Create(&corev1.Secret{ObjectMeta: named(s.other, "private"), StringData: map[string]string{"token": "sesame"}})
		author := s.user("author", "", rule(api.GroupVersion.Group, "promises", "create"))
		expectShutOut(author, s.other, "secrets")

		reader := scene.Pipeline("reader", "true")
		reader.Spec.RBAC.Permissions = []api.Permission{{ResourceNamespace: "*", PolicyRule: rule("", "secrets", "get")}}
		promise := s.NewPromise(scene.PipelineOf("render", fmt.Sprintf("webhook: {sync: {url: %q, secretRef: {namespace: %s, name: private}}}", hook.URL, s.other)))
		promise.Spec.Workflows.Promise.Configure = scene.Steps(reader)
		s.createAs(author, promise)
		Eventually(may).WithArguments(inside(s.jobs.Succeed(promise, 1)), "get", "secrets", s.other).Should(BeTrue())
		s.Request("one", "{}")
		Eventually(heard).Should(Receive(Equal("Bearer sesame")))
	})

	It("with no more than the way to the admission port cannot have a Secret sent anywhere", func() {
		var asked atomic.Bool
		source := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { asked.Store(true) }))
		DeferCleanup(source.Close)
		s.Create(&corev1.Secret{ObjectMeta: named(s.ID, "private"), StringData: map[string]string{"authorizationHeader": "Bearer sesame"}})
		var configuration registrationv1.ValidatingWebhookConfiguration
		Expect(s.Client.Get(ctx, client.ObjectKey{Name: admission.ConfigurationName}, &configuration)).To(Succeed())
		var webhook registrationv1.ValidatingWebhook
		Expect(configuration.Webhooks).To(ContainElement(HaveField("Name", HavePrefix("promisereleases.")), &webhook))
		stranger, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: webhook.ClientConfig.CABundle}})
		Expect(err).NotTo(HaveOccurred())

		review := scene.Raw(fmt.Sprintf(`
apiVersion: admission.k8s.io/v1
kind: AdmissionReview
request: {uid: made-up, operation: CREATE, object: {spec: {sourceRef: {type: http, url: %q, secretRef: {namespace: %s, name: private}}}}}`, source.URL, s.ID))
		call, err := http.NewRequestWithContext(ctx, http.MethodPost, *webhook.ClientConfig.URL, bytes.NewReader(review.Raw))
		Expect(err).NotTo(HaveOccurred())
		call.Header.Set("Content-Type", "application/json")
		reply, err := stranger.Do(call)
		Expect(err).NotTo(HaveOccurred())
		defer reply.Body.Close()
		Expect(io.ReadAll(reply.Body)).To(ContainSubstring(`"allowed":true`))
		Expect(asked.Load()).To(BeFalse())
	})

	It("with the store changes nothing on the platform, and has its edits undone", func() {
		s.Promise(echo())
		request := s.Request("orders", "{text: asked}")
		s.AwaitReady(request)
		asked, edits := s.files(), map[string][]byte{}
		for name, content := range asked {
			edits[name] = []byte(strings.ReplaceAll(content, "asked", "forged"))
		}
		edits["dev/theirs.yaml"] = []byte("kind: Promise")
		s.git.Edit(edits)

		wanted := maps.Clone(asked)
		wanted["dev/theirs.yaml"] = "kind: Promise"
		Eventually(s.files).Should(Equal(wanted))
		s.AwaitReady(request)
		Expect(s.Runs(request)()).To(BeEquivalentTo(1))
	})

	It("as the manager has no right that it does not use", func() {
		s.AwaitReady(s.Promise(echo()))
		manager, things := as(api.SystemNamespace, api.ManagerName), "things."+s.ID+".example.com"
		Expect(may(manager, "patch", things, s.other)).To(BeTrue())
		expectShutOut(manager, s.other, "serviceaccounts/token", "pods/exec", "pods/log", "services", "deployments.apps", "leases.coordination.k8s.io#troth-manager")
		expectShutOut(manager, "", "nodes", "validatingwebhookconfigurations.admissionregistration.k8s.io#another", "validatingadmissionpolicies.admissionregistration.k8s.io")
		for _, unused := range [][2]string{
			{"get", "configmaps"}, {"create", "configmaps"}, {"patch", "pods"}, {"update", "secrets"}, {"patch", "serviceaccounts"}, {"impersonate", "serviceaccounts"},
			{"update", "leases.coordination.k8s.io#another"}, {"create", "validatingwebhookconfigurations.admissionregistration.k8s.io#troth"},
			{"create", "destinations.platform.kratix.io"}, {"delete", "destinations.platform.kratix.io"}, {"patch", "gitstatestores.platform.kratix.io"},
			{"update", "workplacements.platform.kratix.io"}, {"create", "placementreports.platform.troth.dev"}, {"update", things},
		} {
			Expect(may(manager, unused[0], unused[1], api.SystemNamespace)).To(BeFalse(), "%s", unused)
		}
	})
}
