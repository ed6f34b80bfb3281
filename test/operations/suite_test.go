//go:build long

// Package operations_test runs a platform as its operator would: it scrapes it, examines it, upgrades it and removes it.
package operations_test

import (
	"context"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

func TestOperations(t *testing.T) { rig.RunSuite(t, "operations") }

var cluster *rig.Rig

var _ = BeforeSuite(func(ctx SpecContext) { cluster = rig.Start(ctx) })

// render writes a ConfigMap, or fails for a request of the size broken.
const render = `test "$(field size)" != broken
echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: $KRATIX_OBJECT_NAME, namespace: $KRATIX_OBJECT_NAMESPACE}, data: {size: $(field size)}}" >size.yaml`

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: name}
}

func read(object client.Object) error {
	return cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object)
}

// withAgent makes a Destination that expects an agent, and that lets its requests go without one.
func withAgent(s *scene.Scene) *api.Destination {
	GinkgoHelper()
	destination := s.NewDestination("dev")
	destination.Spec.Agent, destination.Annotations = &api.AgentSpec{}, map[string]string{api.AbandonAnnotation: "true"}
	s.Create(destination)
	return destination
}

// beatAs stands in for the agent of another release, with a heartbeat that lasts ten minutes.
func beatAs(ctx context.Context, destination *api.Destination, release troth.Release) {
	GinkgoHelper()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: names.AgentNamespace(destination.Name), Name: troth.HeartbeatName}}
	Expect(client.IgnoreNotFound(cluster.Client.Delete(ctx, lease))).To(Succeed())
	lease.Annotations = map[string]string{troth.HeartbeatAnnotation: troth.Heartbeat{Release: release}.Encode()}
	lease.Spec = coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: time.Now()}, LeaseDurationSeconds: new(int32(600))}
	Eventually(func() error { return cluster.Client.Create(ctx, lease) }).Should(Succeed())
}

var tooNew = troth.Release{Version: "9.0.0", OldestProtocol: 8, NewestProtocol: 9}

// removeManager takes away what only a kubelet could make work.
func removeManager(ctx context.Context) {
	Expect(cluster.Client.DeleteAllOf(ctx, &registrationv1.MutatingWebhookConfiguration{})).To(Succeed())
	Expect(cluster.Client.DeleteAllOf(ctx, &registrationv1.ValidatingWebhookConfiguration{})).To(Succeed())
	Expect(cluster.Client.DeleteAllOf(ctx, &appsv1.Deployment{}, client.InNamespace(api.SystemNamespace))).To(Succeed())
	Expect(cluster.Client.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(api.SystemNamespace))).To(Succeed())
	Eventually(func() error {
		return cluster.Client.Create(ctx, &api.Promise{ObjectMeta: metav1.ObjectMeta{Name: "probe"}}, client.DryRunAll)
	}).Should(Succeed())
}

func freeAddress() string {
	GinkgoHelper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Expect(err).NotTo(HaveOccurred())
	defer listener.Close()
	return listener.Addr().String()
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// tap gives a connection, and the writes made through it that can change what is stored.
func tap(config *rest.Config) (_ *rest.Config, writes func() []string) {
	var mu sync.Mutex
	var sent []string
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !strings.HasSuffix(r.URL.Path, "reviews") {
				mu.Lock()
				sent = append(sent, r.Method+" "+r.URL.Path)
				mu.Unlock()
			}
			return next.RoundTrip(r)
		})
	})
	return config, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return sent
	}
}

// startUntilStopped runs a manager that outlasts the clean-up of what was made before it.
func startUntilStopped(config *rest.Config, options manager.Options) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- manager.Run(ctx, config, options) }()
	return sync.OnceFunc(func() {
		cancel()
		Expect(<-ended).To(Succeed())
	})
}
