package local_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/test/shellimage"
	"github.com/troth-platform/troth/test/testenv"
)

var _ = Describe("a run with a cluster", Ordered, ContinueOnFailure, Label("cluster"), func() {
	var cluster *testenv.Cluster
	var executor *rig
	named := func(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }
	create := func(object client.Object) {
		GinkgoHelper()
		Expect(cluster.Client.Create(context.Background(), object)).To(Succeed())
	}

	BeforeAll(func() {
		cluster = testenv.StartCluster()
		create(&corev1.ServiceAccount{ObjectMeta: named("probe-resource-configure-inspect")})
		create(&corev1.Secret{ObjectMeta: named("login"), StringData: map[string]string{"user": "ada", "key": "two\nlines $(REGION)"}})
		create(&corev1.ConfigMap{ObjectMeta: named("settings"), Data: map[string]string{"REGION": "north", "ZONE": "a"}, BinaryData: map[string][]byte{"blob": {0, 1}}})
	})
	BeforeEach(func() { executor = newRig(local.Options{Cluster: cluster.Config}) })

	It("is given what it takes to call the API server as its service account", func(ctx context.Context) {
		files := executor.output(executor.start(newRun(`cp /var/run/secrets/kubernetes.io/serviceaccount/* .
			echo $KUBERNETES_SERVICE_HOST >host; echo $KUBERNETES_SERVICE_PORT >port`)))
		Expect(files).To(HaveKeyWithValue("namespace", "default"))
		asPod, err := client.New(&rest.Config{
			Host: "https://" + net.JoinHostPort(files["host"], files["port"]), BearerToken: files["token"],
			TLSClientConfig: rest.TLSClientConfig{CAData: []byte(files["ca.crt"])},
		}, client.Options{})
		Expect(err).NotTo(HaveOccurred())
		review := &authenticationv1.SelfSubjectReview{}
		Expect(asPod.Create(ctx, review)).To(Succeed())
		Expect(review.Status.UserInfo.Username).To(Equal("system:serviceaccount:default:probe-resource-configure-inspect"))
		Expect(executor.files("*/work")()).To(BeEmpty(), "the token is still on disk")
	})

	It("reads variables from Secrets and ConfigMaps", func() {
		run := with(newRun(`echo "$REGION|$ZONE|$DB_user|$KEY|$BOTH|${ABSENT-unset}|${blob-unset}" >seen`), "", `
envFrom:
- configMapRef: {name: settings}
- {prefix: DB_, secretRef: {name: login}}
- secretRef: {name: absent, optional: true}
env:
- {name: ZONE, valueFrom: {configMapKeyRef: {name: settings, key: REGION}}}
- {name: KEY, valueFrom: {secretKeyRef: {name: login, key: key}}}
- {name: BOTH, value: $(DB_user)@$(REGION)}
- {name: ABSENT, valueFrom: {secretKeyRef: {name: login, key: absent, optional: true}}}`)
		Expect(executor.output(executor.start(run))).To(HaveKeyWithValue("seen", "north|north|ada|two\nlines $(REGION)|ada@north|unset|unset"))
	})

	It("mounts Secrets, ConfigMaps and projections", func(ctx context.Context) {
		files := executor.output(executor.start(with(newRun(`
			cp /settings/blob /all/token .
			cat /login/deep/name /all/REGION /all/user >values
			stat -c %a /login/deep/name /settings/ZONE >modes
			echo /login/* /absent/* >names
			touch /settings/new 2>/dev/null || touch read-only`), `
volumes:
- {name: login, secret: {secretName: login, items: [{key: user, path: deep/name, mode: 0400}]}}
- {name: settings, configMap: {name: settings, defaultMode: 0555}}
- {name: absent, configMap: {name: absent, optional: true}}
- name: all
  projected:
    sources: [{secret: {name: login}}, {configMap: {name: settings}}, {serviceAccountToken: {path: token, audience: vault}}]`, `
volumeMounts:
- {name: login, mountPath: /login}
- {name: settings, mountPath: /settings}
- {name: absent, mountPath: /absent}
- {name: all, mountPath: /all}`)))

		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: files["token"], Audiences: []string{"vault"}}}
		Expect(cluster.Client.Create(ctx, review)).To(Succeed())
		Expect(review.Status.Authenticated).To(BeTrue())
		delete(files, "token")
		Expect(files).To(Equal(map[string]string{
			"blob": "\x00\x01", "values": "adanorthada", "modes": "400\n555", "names": "/login/deep /absent/*", "read-only": "",
		}))
	})

	It("names each thing that it lacks, and goes on when that appears", func(ctx context.Context) {
		run := executor.start(with(newRun("echo $KEY >seen"), "rbac: {serviceAccount: late}", "env: [{name: KEY, valueFrom: {secretKeyRef: {name: late, key: key}}}]"))
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Active, `Secret "late" was not found; create it in namespace "default"`))
		secret := &corev1.Secret{ObjectMeta: named("late")}
		create(secret)
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Active, `has no key "key"`))
		secret.StringData = map[string]string{"key": "here"}
		Expect(cluster.Client.Update(ctx, secret)).To(Succeed())
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Active, `ServiceAccount "late" was not found`))
		create(&corev1.ServiceAccount{ObjectMeta: named("late")})
		Expect(executor.output(run)).To(HaveKeyWithValue("seen", "here"))
	})

	It("pulls a private image once its pull Secret exists", func() {
		open := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if user, password, _ := r.BasicAuth(); user != "ada" || password != "sesame" {
				w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			open.ServeHTTP(w, r)
		}))
		DeferCleanup(server.Close)
		host := strings.TrimPrefix(server.URL, "http://")
		tag, err := name.NewTag(host + "/team/shell:1")
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Write(tag, shellimage.Image(), remote.WithAuth(&authn.Basic{Username: "ada", Password: "sesame"}))).To(Succeed())

		run := executor.start(with(newRun("touch ran"), "imagePullSecrets: [{name: registry}]", "image: "+tag.String()))
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Active, "401 Unauthorized", "imagePullSecrets"))
		create(&corev1.Secret{ObjectMeta: named("registry"), Type: corev1.SecretTypeDockerConfigJson, StringData: map[string]string{
			corev1.DockerConfigJsonKey: fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, base64.StdEncoding.EncodeToString([]byte("ada:sesame"))),
		}})
		Expect(executor.output(run)).To(HaveKey("ran"))
	})
})
