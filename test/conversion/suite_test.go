//go:build long

// Package conversion_test covers Promises whose API has several versions.
package conversion_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

func TestConversion(t *testing.T) { rig.RunSuite(t, "conversion") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) { cluster = rig.Start(ctx) })

type crd = apiextensionsv1.CustomResourceDefinition

var specs = map[string]string{
	"v1": `{type: object, properties: {size: {type: string}, team: {type: string}, legacy: {type: boolean}, note: {type: string}}}`,
	"v2": `{type: object, properties: {replicas: {type: integer}, team: {type: string}, zone: {type: string}, tier: {type: string, default: standard}}}`,
}

const conversions = `
- from: v1
  to: v2
  set:
    spec: {replicas: "${{'small': 1, 'large': 3}[request.spec.size]}"}
    status: {endpoint: "${request.status.url}"}
  remove: [status.url]
- from: v2
  to: v1
  set:
    spec: {size: "${request.spec.replicas > 1 ? 'large' : 'small'}"}
    status: {url: "${request.status.endpoint}"}
  remove: [status.endpoint]`

// scripts are pipelines that are written for one version each.
var scripts = map[string]string{
	"v1": `printf "size $(field size)" > out; echo "url: $(field size).example.com" > ../metadata/status.yaml`,
	"v2": `printf "$(field replicas) $(field tier)" > out`,
}

// platform is a scene with a Destination, and a manager that serves webhooks.
type platform struct {
	*scene.Scene
	git  *storeserver.Git
	stop func()
}

func newPlatform() *platform {
	GinkgoHelper()
	DeferCleanup(removeAdmission)
	p := &platform{}
	// The manager that runs last must outlast the scene's objects.
	DeferCleanup(func() { p.stop() })
	p.startManager()
	p.Scene, p.git = cluster.NewScene()
	p.Destination("dev")
	return p
}

// startManager runs one at a new address.
func (p *platform) startManager() {
	GinkgoHelper()
	options := cluster.ManagerOptions()
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	p.run(options)
	Eventually(probe).Should(Succeed())
}

func probe() error { return admission.Probe(context.Background(), cluster.Client) }

func removeAdmission(ctx context.Context) {
	name := metav1.ObjectMeta{Name: admission.ConfigurationName}
	for _, configuration := range []client.Object{&registrationv1.MutatingWebhookConfiguration{ObjectMeta: name}, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: name}} {
		Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, configuration))).To(Succeed())
	}
	Eventually(probe).Should(MatchError(ContainSubstring("does not call the webhook")))
}

func (p *platform) run(options manager.Options) {
	config := cluster.ManagerConfig()
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- manager.Run(ctx, config, options) }()
	p.stop = sync.OnceFunc(func() {
		cancel()
		Expect(<-ended).To(Succeed())
	})
}

// release describes the Promise at a version of its own. Its API has the given versions, and stores the first.
func (p *platform) release(label string, versions ...string) *api.Promise {
	GinkgoHelper()
	promise := p.NewPromise(scene.Pipeline("render", scripts[versions[0]]))
	promise.Labels[api.PromiseVersionLabel] = label
	editAPI(promise, func(served *crd) {
		served.Spec.Versions = make([]apiextensionsv1.CustomResourceDefinitionVersion, len(versions))
		for i, name := range versions {
			Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {spec: %s}}}}`,
				name, i == 0, specs[name]), &served.Spec.Versions[i])).To(Succeed())
		}
	})
	if len(versions) > 1 {
		Expect(yaml.UnmarshalStrict([]byte(conversions), &promise.Spec.Conversions)).To(Succeed())
	}
	return promise
}

func editAPI(promise *api.Promise, edit func(*crd)) {
	GinkgoHelper()
	var served crd
	Expect(json.Unmarshal(promise.Spec.API.Raw, &served)).To(Succeed())
	edit(&served)
	encoded, err := json.Marshal(served)
	Expect(err).NotTo(HaveOccurred())
	promise.Spec.API = &runtime.RawExtension{Raw: encoded}
}

func (p *platform) install(promise *api.Promise) {
	GinkgoHelper()
	p.Create(promise)
	p.AwaitReady(promise)
}

// upgrade replaces the Promise's version and spec in one write.
func (p *platform) upgrade(to *api.Promise) error {
	live := &api.Promise{}
	if err := p.Client.Get(context.Background(), client.ObjectKeyFromObject(to), live); err != nil {
		return err
	}
	patch := client.MergeFrom(live.DeepCopy())
	live.Labels, live.Spec = to.Labels, to.Spec
	return p.Client.Patch(context.Background(), live, patch)
}

func (p *platform) crd() *crd {
	GinkgoHelper()
	served := &crd{}
	Expect(p.Client.Get(context.Background(), client.ObjectKey{Name: "things." + p.ID + ".example.com"}, served)).To(Succeed())
	return served
}

// at reaches the scene's requests at a version, with no discovery to go out of date.
func (p *platform) at(version string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(cluster.Config).Resource(schema.GroupVersionResource{Group: p.ID + ".example.com", Version: version, Resource: "things"}).Namespace(p.ID)
}

func (p *platform) thing(version, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	request := p.NewRequest(name, spec)
	request.SetAPIVersion(p.ID + ".example.com/" + version)
	return request
}

// create makes a request, which goes with its Promise.
func (p *platform) create(version, name, spec string) *unstructured.Unstructured {
	GinkgoHelper()
	request := p.thing(version, name, spec)
	Eventually(func() error {
		_, err := p.at(version).Create(context.Background(), request, metav1.CreateOptions{})
		return err
	}).Should(Succeed())
	return request
}

func (p *platform) apply(owner, version, name, spec string) error {
	_, err := p.at(version).Apply(context.Background(), name, p.thing(version, name, spec), metav1.ApplyOptions{FieldManager: owner})
	return err
}

// read gives a function for Eventually, which gives a part of a request in JSON.
func (p *platform) read(version, name string, path ...string) func() ([]byte, error) {
	return func() ([]byte, error) {
		request, err := p.at(version).Get(context.Background(), name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		part, _, _ := unstructured.NestedFieldNoCopy(request.Object, path...)
		return json.Marshal(part)
	}
}

func (p *platform) awaitSpecs(name, v1, v2 string) {
	GinkgoHelper()
	Eventually(p.read("v1", name, "spec")).Should(MatchYAML(v1))
	Eventually(p.read("v2", name, "spec")).Should(MatchYAML(v2))
}

func (p *platform) awaitOutput(name, wanted string) {
	GinkgoHelper()
	Eventually(rig.Texts(p.git.Files)).Should(HaveKeyWithValue(p.Folder("dev", name, "render")+"out", wanted))
}

func (p *platform) migration() func() (string, error) {
	return p.Condition(&api.Promise{ObjectMeta: metav1.ObjectMeta{Name: p.ID}}, api.StorageMigratedCondition)
}

// pin binds the request named pinned.
func (p *platform) pin(version string) {
	GinkgoHelper()
	p.Patch(&api.ResourceBinding{ObjectMeta: metav1.ObjectMeta{Namespace: p.ID, Name: names.Hashed("pinned-" + p.ID)}}, fmt.Sprintf(`{"spec": {"version": %q}}`, version))
}
