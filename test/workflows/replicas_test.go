//go:build long

package workflows_test

import (
	"context"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/internal/manager/authority"
	"github.com/troth-platform/troth/internal/manager/leadership"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: name}
}

func leaseHolder() (string, error) {
	lease := &coordinationv1.Lease{ObjectMeta: inSystem(api.ManagerLease)}
	err := cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(lease), lease)
	return ptr.Deref(lease.Spec.HolderIdentity, ""), err
}

var _ = Describe("two replicas", func() {
	var (
		s                *scene.Scene
		leader, follower *rig.Jobs
		stopLeader       func()
	)
	BeforeEach(func() {
		// Nobody waits for this Lease to run out, so only a hand-over changes the leader.
		cluster.Configure(`controllerLeaderElection: {leaseDuration: 1h, retryPeriod: 200ms}`)
		first, stop := cluster.StartJobManager()
		Eventually(leaseHolder).Should(HaveSuffix(first))
		second, _ := cluster.StartJobManager()
		s, _ = cluster.NewScene()
		s.Destination("dev")
		s.Promise(scene.Pipeline("render", "true"))
		leader, follower, stopLeader = rig.PlayJobs(s, first), rig.PlayJobs(s, second), stop
	})

	It("both take uploads, and hand over a run in flight when the leader stops", func() {
		one, two := s.Request("one", "{}"), s.Request("two", "{}")
		follower.Succeed(one, 1)
		s.AwaitReady(one)
		pod := follower.Pod(follower.Of(two, 1))
		stopLeader()
		follower.Upload(pod, "late", "")
		s.AwaitReady(two)
		Expect(follower.All()).To(HaveLen(2))
	})

	It("take uploads from older pods while the CA is replaced, and start those again that a new CA strands", func(ctx SpecContext) {
		secret := &corev1.Secret{ObjectMeta: inSystem(authority.SecretName)}
		certificate := func() (string, error) {
			err := cluster.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
			return string(secret.Data[corev1.TLSCertKey]), err
		}
		old, err := certificate()
		Expect(err).NotTo(HaveOccurred())
		one, two, stranded := s.Request("one", "{}"), s.Request("two", "{}"), s.Request("stranded", "{}")
		first, second := leader.Pod(leader.Of(one, 1)), leader.Pod(leader.Of(two, 1))
		leader.Of(stranded, 1)

		s.Patch(secret, `{"metadata": {"annotations": {"`+authority.RotateAnnotation+`": "true"}}}`)
		Eventually(certificate).ShouldNot(Equal(old))
		Expect(secret.Annotations).NotTo(HaveKey(authority.RotateAnnotation))
		leader.Upload(first, "one", "")
		follower.Upload(second, "two", "")
		s.AwaitReady(one, two)
		later := s.Request("later", "{}")
		Expect(follower.Succeed(later, 1).Spec.Template.Spec.Containers[0].Env).To(ContainElement(HaveField("Value", string(secret.Data[corev1.TLSCertKey])+old)))
		Expect(s.Runs(stranded)()).To(BeEquivalentTo(1))

		By("deleting the CA, as after a leak")
		Expect(cluster.Client.Delete(ctx, secret)).To(Succeed())
		follower.Succeed(stranded, 2)
		s.AwaitReady(stranded)
		Eventually(s.Events(stranded)).Should(ContainElement(ContainSubstring("could not upload")))
	})
})

var _ = DescribeTable("a leader that does not know that it was deposed writes nothing", func(ctx SpecContext, bucket bool) {
	const leaseDuration = 3 * time.Second
	cluster.Configure(`controllerLeaderElection: {leaseDuration: 3s, renewDeadline: 2900ms, retryPeriod: 200ms}`)
	var frozen sync.RWMutex
	var writes atomic.Int64
	config := cluster.ManagerConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			if strings.HasSuffix(request.URL.Path, "/leases/"+api.ManagerLease) {
				frozen.RLock()
				defer frozen.RUnlock()
			} else if request.Method != http.MethodGet {
				writes.Add(1)
			}
			return next.RoundTrip(request)
		})
	})
	s := scene.New(cluster.Client)
	var store interface {
		Files() map[string][]byte
		Edit(map[string][]byte)
	}
	if bucket {
		server := storeserver.StartBucket()
		s.UseBucket(server)
		store = server
	} else {
		server := storeserver.StartGit()
		s.UseGit(server)
		store = server
	}
	options, ended := cluster.JobManagerOptions(), make(chan error, 1)
	running, stop := context.WithCancel(context.Background())
	DeferCleanup(stop)
	go func() { ended <- manager.Run(running, config, options) }()
	s.Destination("dev")
	s.Promise(scene.Pipeline("render", "true"))
	request := s.Request("one", "{}")
	rig.PlayJobs(s, options.UploadAddress).Succeed(request, 1)
	s.AwaitReady(request)
	var path string
	for name := range store.Files() {
		if strings.HasSuffix(name, "/out") {
			path = name
		}
	}

	By("freezing its elector, and taking the Lease as a successor would")
	frozen.Lock()
	thaw := sync.OnceFunc(frozen.Unlock)
	defer thaw()
	time.Sleep(leaseDuration)
	lease := &coordinationv1.Lease{ObjectMeta: inSystem(api.ManagerLease)}
	s.Patch(lease, `{"spec": {"holderIdentity": "successor"}}`)
	before := writes.Load()
	s.Patch(request, `{"spec": {"size": "large"}}`)
	store.Edit(map[string][]byte{path: []byte("the successor's")})
	Consistently(rig.Texts(store.Files), "4s").Should(HaveKeyWithValue(path, "the successor's"))

	thaw()
	Eventually(ended).Should(Receive(Or(MatchError(leadership.ErrDeposed), MatchError("leader election lost"))))
	Expect(writes.Load()).To(Equal(before))
	Expect(rig.Texts(store.Files)()).To(HaveKeyWithValue(path, "the successor's"))
	Expect(leaseHolder()).To(Equal("successor"))

	By("starting afresh")
	Expect(cluster.Client.Delete(ctx, lease)).To(Succeed())
	address, _ := cluster.StartJobManager()
	rig.PlayJobs(s, address).Succeed(request, 2)
	s.AwaitReady(request)
	s.Remove(request)
	s.Remove(&api.Promise{ObjectMeta: metav1.ObjectMeta{Name: s.ID}})
	s.Remove(s.NewDestination("dev"))
}, Entry("to the API server or Git", false), Entry("to a bucket", true))
