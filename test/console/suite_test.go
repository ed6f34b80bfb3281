// Package console_test uses troth console over HTTP, as a browser with no scripts does, against a whole platform whose API server trusts an OIDC provider.
package console_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"net"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/cli"
	"github.com/troth-platform/troth/test/identity"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

func TestConsole(t *testing.T) { rig.RunSuite(t, "console") }

var (
	cluster  *rig.Rig
	provider *identity.Provider
	ctx      = context.Background()
	//go:embed testdata/schema.yaml
	schema []byte
)

var _ = BeforeSuite(func() {
	provider = identity.Start()
	cluster = rig.Start(ctx, provider.Trust()...)
})

// newPlatform has a manager and a Destination.
func newPlatform() *scene.Scene {
	GinkgoHelper()
	options := cluster.ManagerOptions()
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	// Later specs may run a manager that serves no webhooks.
	DeferCleanup(func() {
		Expect(cluster.Client.DeleteAllOf(ctx, &registrationv1.MutatingWebhookConfiguration{})).To(Succeed())
		Expect(cluster.Client.DeleteAllOf(ctx, &registrationv1.ValidatingWebhookConfiguration{})).To(Succeed())
	})
	rig.StartManagerWith(cluster.ManagerConfig(), options)
	Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
	s, _ := cluster.NewScene()
	s.Destination("dev")
	return s
}

// offerDatabase serves the schema in testdata. A request with more than 5 replicas needs approval.
func offerDatabase(s *scene.Scene, pipeline *api.Pipeline) {
	GinkgoHelper()
	promise := s.NewPromise(pipeline)
	var crd apiextensionsv1.CustomResourceDefinition
	Expect(json.Unmarshal(promise.Spec.API.Raw, &crd)).To(Succeed())
	Expect(yaml.UnmarshalStrict(schema, crd.Spec.Versions[0].Schema.OpenAPIV3Schema)).To(Succeed())
	var err error
	promise.Spec.API.Raw, err = json.Marshal(crd)
	Expect(err).NotTo(HaveOccurred())
	Expect(yaml.UnmarshalStrict([]byte("approval: {when: request.spec.replicas > 5, message: Ask the database team}"), &promise.Spec)).To(Succeed())
	s.Create(promise)
	s.AwaitReady(promise)
}

// composition delivers a request's note, and a Secret.
func composition() *api.Pipeline {
	GinkgoHelper()
	pipeline := &api.Pipeline{APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: "render"}}
	Expect(yaml.UnmarshalStrict([]byte(`
compose:
  resources:
    - {id: note, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${request.metadata.name}"}, data: {note: "${request.spec.note}"}}}
    - {id: login, template: {apiVersion: v1, kind: Secret, metadata: {name: "${request.metadata.name}"}, stringData: {password: "pass-${request.metadata.uid}"}}}
  status: {echo: "${request.spec.note}"}`), &pipeline.Spec)).To(Succeed())
	return pipeline
}

// stored reads a request afresh.
func stored(request *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	now := request.DeepCopy()
	Expect(cluster.Client.Get(ctx, client.ObjectKeyFromObject(request), now)).To(Succeed())
	return now
}

func specOf(request *unstructured.Unstructured) []byte {
	GinkgoHelper()
	spec, err := yaml.Marshal(stored(request).Object["spec"])
	Expect(err).NotTo(HaveOccurred())
	return spec
}

func pathOf(s *scene.Scene, request client.Object) string {
	return "/requests/" + s.ID + "/" + request.GetNamespace() + "/" + request.GetName()
}

// troth runs a command as the administrator.
func troth(ctx context.Context, out *gbytes.Buffer, args ...string) int {
	return cli.Run(ctx, append(append([]string{"troth"}, args...), "--kubeconfig", cluster.Kubeconfig), genericiooptions.IOStreams{Out: out, ErrOut: out})
}

func freeAddress() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

// serve runs troth console until the calling Ginkgo node ends, or stop is called.
func serve(address string, flags ...string) (stop func()) {
	GinkgoHelper()
	out := gbytes.NewBuffer()
	stop = scene.Background(func(ctx context.Context) error {
		if code := troth(ctx, out, append([]string{"console", "--listen", address}, flags...)...); code != 0 {
			return errors.New(string(out.Contents()))
		}
		return nil
	})
	Eventually(out).Should(gbytes.Say("The console is at http"))
	return stop
}

// visitLocally starts a console with no sign-in.
func visitLocally(namespace string) *visitor {
	GinkgoHelper()
	address := freeAddress()
	serve(address, "-n", namespace, "--local-dir", cluster.ManagerOptions().LocalDir)
	return newVisitor(address)
}
