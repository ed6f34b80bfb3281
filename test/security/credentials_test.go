//go:build long

package security_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/release"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
	"github.com/troth-platform/troth/lib/telemetry"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/webhook"
)

// credential is the header of a JWT, so that the token which a GitHub App signs starts with it too.
const credential = "eyJhbGciOiJSUzI1NiIsInR5cCI6IkpXVCJ9"

// caller uses a credential at home. Its result does not matter, only who gets to hear the credential.
type caller struct {
	name string
	call func(*origins)
	// greet, if set, may answer a request that comes before the one that is to be redirected.
	greet func(*origins, http.ResponseWriter, *http.Request) (answered bool)
}

var callers = []caller{
	{name: "Git", call: func(o *origins) { checkGit(o, api.AuthBasic, map[string][]byte{"password": []byte(credential)}) }},
	{name: "a GitHub App", call: func(o *origins) {
		key, err := appKey()
		Expect(err).NotTo(HaveOccurred())
		checkGit(o, api.AuthGitHubApp, map[string][]byte{"appID": []byte("1"), "installationID": []byte("2"), "privateKey": key})
	}},
	{name: "a bucket", call: func(o *origins) {
		checkBucket(o, api.AuthAccessKey, map[string][]byte{"accessKeyID": []byte(credential), "secretAccessKey": []byte("key")})
	}},
	{name: "AWS's web identity", call: assumeRole()},
	{name: "AWS's pod identity", call: assumeRole("AWS_WEB_IDENTITY_TOKEN_FILE")},
	{
		name: "AWS's node role", call: assumeRole("AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_FULL_URI"),
		greet: func(_ *origins, reply http.ResponseWriter, call *http.Request) bool {
			if call.Method == http.MethodPut {
				_, _ = fmt.Fprint(reply, credential)
			}
			return call.Method == http.MethodPut
		},
	},
	{name: "a release", call: func(o *origins) {
		_, _ = release.Fetch(ctx, secrets("authorizationHeader"), api.SourceReference{URL: o.home() + "/promise.yaml?key=" + credential, SecretRef: &secretRef})
	}},
	{name: "a hook", call: func(o *origins) {
		pipeline := &api.Pipeline{Spec: api.PipelineSpec{Webhook: &api.Webhook{Sync: api.Hook{URL: o.home() + "/sync", SecretRef: &secretRef}}}}
		input := &pipelines.Input{Object: &unstructured.Unstructured{Object: map[string]any{"kind": "Thing"}}, Fresh: func(context.Context) error { return nil }}
		_, _ = webhook.NewCaller(secrets("token"), clock.RealClock{}).Step(pipeline).Evaluate(ctx, input)
	}},
	{name: "a registry", call: pull(authn.AuthConfig{Username: "user", Password: credential}), greet: challenge("Basic", false)},
	{name: "a registry's token server", call: pull(authn.AuthConfig{Username: "user", Password: credential}), greet: challenge("Bearer", false)},
	{name: "a registry's OAuth server", call: pull(authn.AuthConfig{IdentityToken: credential}), greet: challenge("Bearer", false)},
	{name: "a registry, as a token", call: pull(authn.AuthConfig{}), greet: challenge("Bearer", true)},
	{name: "telemetry", call: func(o *origins) {
		sending, stop, err := telemetry.Start(ctx, &settings.Telemetry{Endpoint: o.home(), Protocol: "http", Headers: map[string]string{"X-Key": credential}})
		Expect(err).NotTo(HaveOccurred())
		telemetry.Span(sending, "journey", "step")(nil)
		telemetry.Count(sending, telemetry.Writes)
		stop()
	}},
}

var _ = DescribeTableSubtree("a redirect to", func(target func(*origins) string) {
	for _, one := range callers {
		It("takes along no credential for "+one.name, func() {
			for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect} {
				o := startOrigins(func(o *origins, reply http.ResponseWriter, call *http.Request) {
					if strings.HasPrefix(call.URL.Path, "/moved") {
						http.NotFound(reply, call)
					} else if one.greet == nil || !one.greet(o, reply, call) {
						http.Redirect(reply, call, target(o)+"/moved"+call.URL.Path, status)
					}
				})
				one.call(o)
				atHome, away := o.heard()
				Expect(atHome).To(ContainElement(ContainSubstring(credential)))
				Expect(away).NotTo(ContainElement(ContainSubstring(credential)), "after %d", status)
			}
		})
	}
},
	Entry("another host", func(o *origins) string { return fmt.Sprint("https://", awayName, ":", o.secondPort) }),
	Entry("another port", func(o *origins) string { return fmt.Sprint("https://", homeName, ":", o.secondPort) }),
	Entry("a subdomain", func(o *origins) string { return fmt.Sprint("https://", subdomainName, ":", o.firstPort) }),
	Entry("plain HTTP", func(o *origins) string { return "http://" + o.host() }),
)

var secretRef = corev1.SecretReference{Namespace: "default", Name: "login"}

func secrets(key string) client.Reader {
	return fake.NewClientBuilder().WithObjects(&corev1.Secret{ObjectMeta: named(secretRef.Namespace, secretRef.Name), Data: map[string][]byte{key: []byte(credential)}}).Build()
}

var appKey = sync.OnceValues(func() ([]byte, error) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return nil, err
	}
	return keyutil.MarshalPrivateKeyToPEM(key)
})

func checkGit(o *origins, method string, secret map[string][]byte) {
	GinkgoHelper()
	spec := api.GitStateStoreSpec{URL: o.home() + "/state.git", AuthMethod: method, Branch: "main"}
	spec.GitAuthor.Name = "kratix"
	store, err := git.Open(spec, secret)
	Expect(err).NotTo(HaveOccurred())
	_ = store.Check(ctx)
}

func checkBucket(o *origins, method string, secret map[string][]byte) {
	GinkgoHelper()
	store, err := bucket.Open(api.BucketStateStoreSpec{Endpoint: o.host(), BucketName: "state", AuthMethod: method}, secret)
	Expect(err).NotTo(HaveOccurred())
	_ = store.Check(ctx)
}

// assumeRole points every source of an AWS identity home, so that no default address is dialled, and then turns off some that have no default.
func assumeRole(without ...string) func(*origins) {
	return func(o *origins) {
		token := filepath.Join(GinkgoT().TempDir(), "token")
		Expect(os.WriteFile(token, []byte(credential), 0o600)).To(Succeed())
		for _, variable := range os.Environ() {
			if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
				GinkgoT().Setenv(name, "")
			}
		}
		for name, value := range map[string]string{
			"AWS_ENDPOINT_URL": o.home(), "AWS_ENDPOINT_URL_STS": o.home(), "AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::1:role/troth",
			"AWS_CONTAINER_CREDENTIALS_FULL_URI": o.home() + "/v1/credentials", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": token,
			"AWS_EC2_METADATA_SERVICE_ENDPOINT": o.home(),
		} {
			GinkgoT().Setenv(name, value)
		}
		for _, name := range without {
			GinkgoT().Setenv(name, "")
		}
		checkBucket(o, api.AuthIAM, nil)
	}
}

type login authn.AuthConfig

func (l login) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(l)), nil
}

func pull(with authn.AuthConfig) func(*origins) {
	return func(o *origins) {
		store, err := images.Open(GinkgoT().TempDir())
		Expect(err).NotTo(HaveOccurred())
		_, _ = store.Get(ctx, images.Request{Name: o.host() + "/team/image:1", Keychain: login(with)})
	}
}

// challenge has a registry ask for a login, and with issue also hand out the credential as its token.
func challenge(scheme string, issue bool) func(*origins, http.ResponseWriter, *http.Request) bool {
	return func(o *origins, reply http.ResponseWriter, call *http.Request) bool {
		switch {
		case call.URL.Path == "/v2/":
			reply.Header().Set("WWW-Authenticate", fmt.Sprintf("%s realm=%q", scheme, o.home()+"/token"))
			reply.WriteHeader(http.StatusUnauthorized)
		case call.URL.Path == "/token" && issue:
			_, _ = fmt.Fprintf(reply, `{"token": %q}`, credential)
		default:
			return false
		}
		return true
	}
}
