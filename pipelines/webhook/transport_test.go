package webhook_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

var _ = Describe("a call", func() {
	var w *world
	BeforeEach(func() {
		w = newWorld()
		w.settle()
		w.respec().calls()
	})
	useSecret := func(entries map[string]string) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: "hook"}, Data: map[string][]byte{}}
		for key, value := range entries {
			secret.Data[key] = []byte(value)
		}
		Expect(w.secrets.Create(context.Background(), secret)).To(Succeed())
		w.spec.Sync.SecretRef = &corev1.SecretReference{Name: "hook"}
	}

	It("backs off from a failing hook, whose query and reply it does not quote", func() {
		w.spec.Sync.URL = w.hook("/sync", raw(http.StatusInternalServerError, "sesame")).URL + "?key=sesame"
		var pauses []float64
		for range 9 {
			failure := w.failure()
			Expect(failure).To(MatchError("the sync hook at " + w.server.URL + "/sync answered 500 Internal Server Error; see the hook's log"))
			Expect(w.failure()).To(Equal(failure))
			Expect(w.calls()).To(HaveLen(1))
			pauses = append(pauses, failure.After.Seconds())
			w.clock.Step(failure.After)
		}
		Expect(pauses).To(Equal([]float64{0.5, 1, 2, 4, 8, 16, 32, 60, 60}))
		Expect(w.failure().After).To(Equal(time.Minute))
		Expect(w.respec().failure().After).To(Equal(500 * time.Millisecond))
	})

	DescribeTable("waits as long as Retry-After says, whatever changes",
		func(header string, want time.Duration) {
			w.hook("/sync", raw(http.StatusTooManyRequests, "", "Retry-After", header))
			Expect(w.failure().After).To(Equal(want))
			Expect(w.respec().failure().After).To(Equal(want))
		},
		Entry("in seconds", "90", 90*time.Second),
		Entry("as a date", "Tue, 01 Jan 2030 00:02:00 GMT", 2*time.Minute),
		Entry("up to an hour", "9223372036854775807", time.Hour),
		Entry("if it can be read", "soon", 500*time.Millisecond),
	)

	It("ends at its timeout", func() {
		w.hook("/sync", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
		w.spec.Sync.Timeout = &metav1.Duration{Duration: 50 * time.Millisecond}
		Expect(w.failure()).To(MatchError(ContainSubstring("did not answer in 50ms")))
	})

	It("says that a hook is down, without its query", func() {
		w.spec.Sync.URL += "?key=sesame"
		w.server.Close()
		Expect(w.failure()).To(MatchError(And(ContainSubstring("connection refused"), Not(ContainSubstring("sesame")))))
	})

	It("follows a redirect only on the same server, and as a POST", func() {
		other := newWorld()
		for status, target := range map[int]string{http.StatusFound: "/sync/", http.StatusTemporaryRedirect: other.spec.Sync.URL} {
			w.hook("/sync", raw(status, "", "Location", target))
			Expect(w.respec().failure()).To(MatchError(ContainSubstring("check its url")))
		}
		Expect(other.calls()).To(BeEmpty())
		w.hook("/sync", raw(http.StatusTemporaryRedirect, "", "Location", "/sync/"))
		w.hook("/sync/", replying(oneChild))
		Expect(w.respec().evaluate().Output.Files).To(HaveLen(1))
	})

	DescribeTable("reuses a tagged reply",
		func(status int) {
			w.spec.Sync.ETag = true
			w.hook("/sync", raw(http.StatusOK, `{"status": {"from": "cache"}}`, "ETag", `"7"`))
			w.settle()
			w.calls()
			w.hook("/sync", raw(status, ""))
			Expect(w.respec().evaluate().Status.Fields).To(HaveKeyWithValue("from", "cache"))
			Expect(w.calls()[0].Header.Get("If-None-Match")).To(Equal(`"7"`))
		},
		Entry(nil, http.StatusNotModified), Entry(nil, http.StatusPreconditionFailed),
	)

	DescribeTable("authenticates",
		func(entries map[string]string, want string) {
			useSecret(entries)
			w.evaluate()
			Expect(w.calls()[0].Header.Get("Authorization")).To(Equal(want))
		},
		Entry("with a token", map[string]string{"token": "sesame\n"}, "Bearer sesame"),
		Entry("with a password", map[string]string{"username": "ali", "password": "sesame"}, "Basic YWxpOnNlc2FtZQ=="),
	)

	DescribeTable("is not made with a Secret",
		func(entries map[string]string, cause string) {
			useSecret(entries)
			Expect(w.failure()).To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("sesame")))))
			Expect(w.calls()).To(BeEmpty())
		},
		Entry("that has other keys", map[string]string{"key": "sesame"}, "none of token"),
		Entry("that has two identities", map[string]string{"token": "sesame", "username": "ali"}, "keep one"),
		Entry("whose token has two lines", map[string]string{"token": "sesame\nX: y"}, "Authorization"),
		Entry("that has half a pair", map[string]string{"tls.key": "sesame"}, "no pair"),
	)

	It("trusts only the given authority, and shows its own certificate", func() {
		server := httptest.NewUnstartedServer(w)
		server.TLS, server.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequireAnyClientCert}, log.New(io.Discard, "", 0)
		server.StartTLS()
		DeferCleanup(server.Close)
		certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		key, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
		Expect(err).NotTo(HaveOccurred())

		w.spec.Sync.URL = server.URL + "/sync"
		Expect(w.failure()).To(MatchError(ContainSubstring("unknown authority")))
		w.spec.Sync.CABundle = certificate
		Expect(w.respec().failure()).NotTo(MatchError(ContainSubstring("unknown authority")))
		useSecret(map[string]string{"tls.crt": certificate, "tls.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))})
		w.respec().evaluate()
		Expect(w.calls()).To(HaveLen(1))
	})
})
