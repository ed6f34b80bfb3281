//go:build e2e

package e2e_test

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os/exec"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/test/identity"
)

var _ = It("installs a console that has no rights, keeps it through an upgrade, and removes it", Label("console"), func(ctx SpecContext) {
	provider := identity.Start(reachable)
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	Expect(probe.Close()).To(Succeed())
	address := "http://" + probe.Addr().String()
	key := client.ObjectKey{Namespace: api.SystemNamespace, Name: install.ConsoleName}

	Expect(runTroth(ctx, append([]string{"install", "--console"}, provider.Args(address)...)...)).To(ContainSubstring("The console runs"))
	DeferCleanup(func(ctx SpecContext) {
		runTroth(ctx, "install", "--console=false")
		for _, object := range []client.Object{&appsv1.Deployment{}, &corev1.Service{}, &corev1.Secret{}} {
			Eventually(cluster.Get).WithArguments(ctx, key, object).Should(MatchError(apierrors.IsNotFound, "has gone"))
		}
	})
	var before, after appsv1.Deployment
	Expect(cluster.Get(ctx, key, &before)).To(Succeed())
	Expect(before.Spec.Template.Spec.AutomountServiceAccountToken).To(HaveValue(BeFalse()))
	Expect(before.String()).NotTo(ContainSubstring(provider.Secret))
	runTroth(ctx, "install")
	Expect(cluster.Get(ctx, key, &after)).To(Succeed())
	Expect(after.Spec).To(Equal(before.Spec))

	kubectl, err := programs.Find(ctx, programs.Kubectl, GinkgoWriter)
	Expect(err).NotTo(HaveOccurred())
	forwarding := gbytes.NewBuffer()
	forward := exec.CommandContext(ctx, kubectl, "port-forward", "-n", key.Namespace, "service/"+key.Name, fmt.Sprint(probe.Addr().(*net.TCPAddr).Port, ":80"))
	forward.Stdout, forward.Stderr = forwarding, forwarding
	Expect(forward.Start()).To(Succeed())
	DeferCleanup(func() { _, _ = forward.Process.Kill(), forward.Wait() })
	Eventually(forwarding).Should(gbytes.Say("Forwarding from"))

	jar, err := cookiejar.New(nil)
	Expect(err).NotTo(HaveOccurred())
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(provider.Authority)
	browser := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	open := func(target string) (reached, text string) {
		response, err := browser.Get(target)
		Expect(err).NotTo(HaveOccurred())
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		Expect(err).NotTo(HaveOccurred())
		return response.Request.URL.String(), string(body)
	}
	_, text := open(address + "/requests")
	Expect(text).To(ContainSubstring("Sign in to Troth"))
	// This cluster does not trust the provider. To learn that, the pod has had to reach both.
	atProvider, _ := open(address + "/auth/sign-in")
	_, text = open(atProvider + "&user=red")
	Expect(text).To(ContainSubstring("the API server refuses its token"))
})
