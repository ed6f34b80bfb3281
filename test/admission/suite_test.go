//go:build long

// Package admission_test covers what a client is told when it writes the platform's kinds.
package admission_test

import (
	"context"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

func TestAdmission(t *testing.T) { rig.RunSuite(t, "admission") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) { cluster = rig.Start(ctx) })

func probe() error { return admission.Probe(context.Background(), cluster.Client) }

func configurations() []client.Object {
	name := metav1.ObjectMeta{Name: admission.ConfigurationName}
	return []client.Object{&registrationv1.MutatingWebhookConfiguration{ObjectMeta: name}, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: name}}
}

func removeWebhooks(ctx context.Context) {
	for _, configuration := range configurations() {
		Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, configuration))).To(Succeed())
	}
	Eventually(probe).Should(refusal("does not call the webhook"))
}

// startManager runs one with admission, until the calling node ends or stop is called.
func startManager() (stop func()) {
	GinkgoHelper()
	DeferCleanup(removeWebhooks)
	options := cluster.ManagerOptions()
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	stop = rig.StartManagerWith(cluster.ManagerConfig(), options)
	Eventually(probe).Should(Succeed())
	return stop
}

func refusal(fragments ...string) OmegaMatcher {
	return MatchError(scene.Mentions(fragments...))
}

// offer is a creation as a dry run.
func offer(object client.Object) error {
	return cluster.Client.Create(context.Background(), object.DeepCopyObject().(client.Object), client.DryRunAll)
}

func patch(object client.Object, merge string) error {
	return cluster.Client.Patch(context.Background(), object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, []byte(merge)))
}

type warnings struct {
	sync.Mutex
	texts []string
}

func (w *warnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, text string) {
	w.Lock()
	defer w.Unlock()
	w.texts = append(w.texts, text)
}

func connect(adjust func(*rest.Config)) client.Client {
	GinkgoHelper()
	config := rest.CopyConfig(cluster.Config)
	adjust(config)
	connected, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return connected
}

// warningsOn are those that a client is shown for an offer, which must be accepted.
func warningsOn(object client.Object) []string {
	GinkgoHelper()
	shown := &warnings{}
	listening := connect(func(config *rest.Config) { config.WarningHandlerWithContext = shown })
	Expect(listening.Create(context.Background(), object.DeepCopyObject().(client.Object), client.DryRunAll)).To(Succeed())
	return shown.texts
}
