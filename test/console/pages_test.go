package console_test

import (
	"fmt"
	"net/http"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/test/scene"
)

const markup = `<img src=x onerror=alert(1)>`

var _ = Describe("a request's page", Ordered, func() {
	var s *scene.Scene
	var v *visitor
	BeforeAll(func() {
		s = newPlatform()
		offerDatabase(s, scene.Pipeline("render", `printf '\033[31m%s\033[0m\n\nevent: gone\n\n' "$(field note)"
test "$(field owner)" != broken
echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: note}, data: {note: '$(field note)'}}" >note.yaml
echo "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: open-$(echo sesame)}}" >login.yaml
echo "host: '$(field note)'" >/kratix/metadata/status.yaml`))
		v = visitLocally(s.ID)
	})

	It("follows it from a failure to Ready, and until it has gone", func() {
		request := s.Request("db", "{owner: broken, note: disk full}")
		s.AwaitCause(request, api.PipelineFailedReason)
		overview := v.open(pathOf(s, request))
		Expect(overview.text("#state")).To(Equal("Pipeline failed"))
		Expect(overview.text("#cause")).To(ContainSubstring("disk full"))
		Expect(v.open("/requests?not-ready")).To(says(http.StatusOK, "db", "Pipeline failed"))
		pages := overview.follow()
		Eventually(pages).Should(Receive(ContainSubstring("Why it is not ready")))
		s.Patch(request, `{"spec": {"owner": "shop", "note": "db.example.com"}}`)
		Eventually(pages).Should(Receive(And(ContainSubstring("db Ready"), ContainSubstring("hostdb.example.com"), ContainSubstring(s.ID+"-dev"))))
		Expect(v.open("/requests?not-ready")).To(says(http.StatusOK, "No request matches"))

		confirmation := v.open(pathOf(s, request)).press("#delete")
		Expect(confirmation).To(says(http.StatusOK, "is removed from "+s.ID+"-dev"))
		Expect(stored(request).GetDeletionTimestamp()).To(BeNil())
		Expect(confirmation.press("#confirm")).To(says(http.StatusOK))
		Eventually(pages).Should(Receive(HavePrefix("db has been deleted")))
		Eventually(pages).Should(BeClosed())
		s.AwaitGone(request)
	})

	It("shows logs, files and outputs as text, with no value of a Secret", func() {
		request := s.Request("db", fmt.Sprintf("{owner: shop, note: %q}", markup))
		s.AwaitReady(request)
		overview := v.open(pathOf(s, request))
		for _, tab := range []string{"overview", "logs", "files", "yaml"} {
			shown := overview.press("#tab-" + tab)
			Expect(shown).To(says(http.StatusOK, markup), tab)
			Expect(shown.has("main img")).To(BeFalse(), tab)
			Expect(shown.source).NotTo(Or(ContainSubstring("sesame"), ContainSubstring("\x1b")), tab)
			Eventually(shown.follow()).Should(Receive(ContainSubstring(markup)), tab)
		}
		Expect(overview.press("#tab-files")).To(says(http.StatusOK, "login.yaml", "password: (redacted)"))
		Expect(overview.press("#edit").value("spec.note")).To(Equal(markup))
	})

	It("runs it again, pauses it and resumes it", func() {
		request := s.Request("db", "{owner: shop}")
		s.AwaitReady(request)
		v.open(pathOf(s, request)).press("#rerun")
		Eventually(s.Runs(request)).Should(BeEquivalentTo(2))
		paused := v.open(pathOf(s, request)).press("#pause")
		Expect(stored(request).GetLabels()).To(HaveKeyWithValue(api.PausedLabel, "true"))
		Expect(paused.has("#pause")).To(BeFalse())
		Expect(paused.press("#tab-yaml").text("#yaml")).NotTo(ContainSubstring("labels"))
		paused.press("#resume")
		Expect(stored(request).GetLabels()).NotTo(HaveKey(api.PausedLabel))
	})

	It("says how to delete one that is protected", func() {
		request := s.Request("db", "{owner: shop}")
		s.Patch(request, `{"metadata": {"annotations": {"troth.dev/protected": "true"}}}`)
		DeferCleanup(s.Patch, request, `{"metadata": {"annotations": {"troth.dev/protected": null}}}`)
		confirmation := v.open(pathOf(s, request)).press("#delete")
		Expect(confirmation).To(says(http.StatusOK, "kubectl annotate thing."+s.ID+".example.com db troth.dev/protected- -n "+s.ID))
		Expect(confirmation.has("#confirm")).To(BeFalse())
	})

	It("approves only the spec that was shown", func() {
		request := s.Request("db", "{owner: shop, size: large, replicas: 6}")
		Eventually(s.Ready(request)).Should(ContainSubstring(api.AwaitingApprovalReason))
		confirmation := v.open(pathOf(s, request)).press("#approve")
		Expect(confirmation).To(says(http.StatusOK, "replicas: 6"))
		s.Patch(request, `{"spec": {"replicas": 9}}`)
		Expect(confirmation.press("#confirm")).To(says(http.StatusConflict, "generation 2"))
		Eventually(func() *page { return v.open(pathOf(s, request) + "/approve").press("#confirm") }).Should(says(http.StatusOK, "approved"))
		s.AwaitReady(request)
	})

	It("is found in a list that is paged", func() {
		const count = request.PageLength + 3
		var names []string
		for i := range count {
			// They wait for approval, so no pipeline runs.
			one := s.NewRequest(fmt.Sprintf("r%02d", i), "{owner: shop, size: large, replicas: 9}")
			Expect(s.Client.Create(ctx, one)).To(Succeed())
			names = append(names, one.GetName())
		}
		DeferCleanup(func() {
			Expect(s.Client.DeleteAllOf(ctx, s.NewRequest("any", "{}"), client.InNamespace(s.ID))).To(Succeed())
			Eventually(v.open).WithArguments("/requests").Should(says(http.StatusOK, "No requests yet"))
		})
		first := v.open("/requests")
		second := first.press("[rel=next]")
		Expect(first.texts("tbody th")).To(Equal(names[:request.PageLength]))
		Expect(second.texts("tbody th")).To(Equal(names[request.PageLength:]))
		Expect(second.has("[rel=next]")).To(BeFalse())
		Expect(v.open("/requests?everywhere&q=R5&promise=" + s.ID).texts("tbody th")).To(Equal(names[50:]))
		Expect(second.press("tbody a")).To(says(http.StatusOK, "Ask the database team"))
	})

	It("is found by its whole name, beyond what one page of a search reads", func() {
		DeferCleanup(func() {
			Expect(s.Client.DeleteAllOf(ctx, s.NewRequest("any", "{}"), client.InNamespace(s.ID))).To(Succeed())
			Eventually(v.open).WithArguments("/requests").Should(says(http.StatusOK, "No requests yet"))
		})
		// The matches among the first 250 fill the page.
		for i := range 251 {
			Expect(s.Client.Create(ctx, s.NewRequest(fmt.Sprintf("a%03d-z", i), "{owner: shop, size: large, replicas: 9}"))).To(Succeed())
		}
		Expect(s.Client.Create(ctx, s.NewRequest("z", "{owner: shop, size: large, replicas: 9}"))).To(Succeed())
		Eventually(func() []string { return v.open("/requests?q=Z").texts("tbody th")[:2] }).Should(Equal([]string{"z", "a000-z"}))
	})

	It("has the fleet beside it", func() {
		s.AwaitReady(s.Request("db", "{owner: shop}"))
		Eventually(v.open).WithArguments("/workers").Should(says(http.StatusOK, s.ID+"-dev", "No agent", "1 request"))
		Expect(v.open("/stores").texts("tbody tr")).To(ConsistOf(MatchRegexp(`^` + s.ID + `GitStateStore Ready https://127.0.0.1:.* 1$`)))
		promise := v.open("/promises").press("tbody a")
		Expect(promise.text("#versions")).To(ContainSubstring("v1latest"))
		Expect(promise.press("#its-requests").texts("tbody th")).To(ConsistOf("db"))
	})

	It("is out of another site's reach", func() {
		request := s.Request("db", "{owner: shop}")
		shown := v.open(pathOf(s, request))
		Expect(shown.header.Get("Content-Security-Policy")).To(And(HavePrefix("default-src 'none'"), ContainSubstring("frame-ancestors 'none'"), Not(ContainSubstring("unsafe"))))
		target, values := pathOf(s, request)+"/delete", url.Values{":uid": {shown.value(":uid")}}
		Expect(v.post(target, values)).To(says(http.StatusForbidden, "That form is out of date"))
		values.Set(":csrf", shown.value(":csrf"))
		for name, value := range map[string]string{"Origin": "https://example.com", "Sec-Fetch-Site": "same-site"} {
			post := v.request(http.MethodPost, target, values)
			post.Header.Set(name, value)
			Expect(v.send(post)).To(says(http.StatusForbidden))
		}
		for _, method := range []string{http.MethodGet, http.MethodPost} {
			rebound := v.request(method, target, values)
			rebound.Host = "localhost.example.com"
			Expect(v.send(rebound)).To(says(http.StatusMisdirectedRequest))
		}
		Expect(v.open(pathOf(s, request) + "/pause?" + values.Encode())).To(says(http.StatusNotFound))
		Expect(stored(request).GetDeletionTimestamp()).To(BeNil())
		v.post(target, values)
		s.AwaitGone(request)
	})
})

var _ = DescribeTable("troth console refuses to start",
	func(message string, flags ...string) {
		out := gbytes.NewBuffer()
		Expect(troth(ctx, out, append([]string{"console"}, flags...)...)).NotTo(BeZero())
		Expect(string(out.Contents())).To(ContainSubstring(message))
	},
	Entry("for other machines with no sign-in", "would lend your rights", "--listen", ":0"),
	Entry("with no port", "a host and a port", "--listen", "localhost"),
	Entry("with half a sign-in", "needs --console-url, --oidc-issuer and --oidc-client-id", "--oidc-client-id", "kubernetes"),
	Entry("with sessions in the clear", "must start with https", "--console-url", "http://console.example.com", "--oidc-issuer", "https://127.0.0.1:1", "--oidc-client-id", "kubernetes"),
)
