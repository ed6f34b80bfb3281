package standin_test

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/internal/sandbox/standin"
	"github.com/troth-platform/troth/test/testenv"
)

func TestStandIn(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(2 * time.Minute)
	SetDefaultEventuallyPollingInterval(50 * time.Millisecond)
	SetDefaultConsistentlyDuration(500 * time.Millisecond)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	RunSpecs(t, "standin")
}

var (
	cluster   *testenv.Cluster
	namespace *corev1.Namespace
	// writes counts the stand-in's requests, other than reads.
	writes      atomic.Int64
	stopStandIn func()
)

type writeCounter struct{ next http.RoundTripper }

func (c writeCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodGet {
		writes.Add(1)
	}
	return c.next.RoundTrip(request)
}

func startStandIn() {
	config := rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return writeCounter{next} })
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- standin.Run(ctx, config) }()
	stopStandIn = func() {
		cancel()
		Eventually(done).Should(Receive(Succeed()))
	}
}

var _ = BeforeSuite(func() {
	cluster = testenv.StartCluster()
	startStandIn()
	DeferCleanup(func() { stopStandIn() })
})

var _ = BeforeEach(func(ctx SpecContext) {
	namespace = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Expect(cluster.Client.Create(ctx, namespace)).To(Succeed())
})

// create puts an object in the spec's namespace, waiting for its kind to be served.
func create(ctx context.Context, manifest string, owners ...client.Object) *unstructured.Unstructured {
	GinkgoHelper()
	obj := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(manifest), obj)).To(Succeed())
	obj.SetNamespace(namespace.Name)
	obj.SetOwnerReferences(references(owners...))
	Eventually(func() error { return cluster.Client.Create(ctx, obj) }).Should(Succeed())
	return obj
}

func references(owners ...client.Object) (all []metav1.OwnerReference) {
	for _, owner := range owners {
		version, kind := owner.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
		all = append(all, metav1.OwnerReference{
			APIVersion: version, Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), BlockOwnerDeletion: new(true),
		})
	}
	return all
}

// exists refreshes obj.
func exists(ctx context.Context, obj client.Object) func() (bool, error) {
	return func() (bool, error) {
		err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		return !apierrors.IsNotFound(err), client.IgnoreNotFound(err)
	}
}

func patch(ctx context.Context, obj client.Object, json string) {
	GinkgoHelper()
	Expect(cluster.Client.Patch(ctx, obj, client.RawPatch("application/merge-patch+json", []byte(json)))).To(Succeed())
}
