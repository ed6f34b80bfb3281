package faults

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
)

const (
	pollInterval = 20 * time.Millisecond
	gcPercent    = "400"
	// agentAccount is the agents' identity on the workers.
	agentAccount = "agent"
)

// platform is what the histories share: the servers, the manager and the Promises.
type platform struct {
	*rig.Rig
	workers       map[string]*testenv.Cluster
	minio         *storeserver.Bucket
	cache         cache.Cache
	manager       process
	uploadAddress string
	journal       *journal
	traps         *traps
	// judge is that of the history under way.
	judge atomic.Pointer[judge]
	// versions and renames are each Promise's. A version is never used twice.
	versions, renames map[string]int
}

func startPlatform(ctx context.Context) *platform {
	// The servers and the programs then spend less of their time on garbage.
	GinkgoT().Setenv("GOGC", gcPercent)
	p := &platform{Rig: rig.Start(ctx), journal: &journal{}, versions: map[string]int{}, renames: map[string]int{}}
	p.traps = &traps{journal: p.journal, hits: map[*faultKind]int{}}
	p.workers = map[string]*testenv.Cluster{workerCluster: p.Cluster.Another(), platformCluster: p.Cluster}
	p.minio = storeserver.StartBucket()
	p.judge.Store(newJudge(newModel(p.versions), p.journal))
	// The runner logs its retries there.
	log.SetOutput(p.journal)
	for _, worker := range p.workers {
		prepareWorker(ctx, worker.Client)
	}
	for _, name := range append([]string{poolNamespace}, namespaces...) {
		succeed(p.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	}

	p.uploadAddress = lastingAddress()
	kubeconfig := p.traps.proxy(apiLink{actor: manager, link: toPlatform, identity: p.ManagerConfig(), kill: func() { p.manager.kill() }})
	p.manager.run(p.journal, p.crashed, "manager", "--kubeconfig", kubeconfig, "--leader-elect=false", "--runner-image", "troth.local/troth:dev",
		"--upload-address", p.uploadAddress, "--health-address", "0", "--metrics-address", "0", "--store-poll-interval", "500ms")
	for _, promise := range promiseNames {
		p.applyPromise(ctx, promise)
	}
	for _, promise := range promiseNames {
		// An API server holds up the requests of a kind in its first five seconds.
		Eventually(func() error {
			return p.Client.Create(ctx, requestKey{promise, namespaces[0], "probe"}.object(), client.DryRunAll)
		}).Should(Succeed(), func() string { return string(p.journal.take()) })
	}
	p.watch(context.WithoutCancel(ctx))
	return p
}

func prepareWorker(ctx context.Context, worker client.Client) {
	account := metav1.ObjectMeta{Namespace: workloads, Name: agentAccount}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: workloads}},
		&corev1.ServiceAccount{ObjectMeta: account},
		&rbacv1.ClusterRoleBinding{
			ObjectMeta: metav1.ObjectMeta{Name: agentAccount}, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}},
		},
	} {
		succeed(worker.Create(ctx, object))
	}
}

// lastingAddress has a port below those that the system hands out, so that it stays free while the manager is down.
func lastingAddress() (address string) {
	Eventually(func() error {
		address = fmt.Sprintf("127.0.0.1:%d", 20000+rand.IntN(10000))
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return err
		}
		return listener.Close()
	}).Should(Succeed())
	return address
}

func (p *platform) crashed(err error) {
	j := p.judge.Load()
	j.locked(func() { j.record(broke(noCrash, "%v", err)) })
}

func (p *platform) applyPromise(ctx context.Context, name string) {
	promise := client.ApplyConfigurationFromUnstructured(promiseAt(name, p.versions[name], p.renames[name], p.judge.Load().policies))
	succeed(p.Client.Apply(ctx, promise, client.FieldOwner("campaign"), client.ForceOwnership))
}

// watch follows the Jobs, and every status that a request ever has.
func (p *platform) watch(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx) //nolint:gosec // DeferCleanup calls it.
	p.cache = must(cache.New(p.Config, cache.Options{Scheme: p.Client.Scheme()}))
	scene.Background(p.cache.Start)
	DeferCleanup(cancel)
	p.playKubelet(ctx)
	for _, promise := range promiseNames {
		succeed(kube.OnChange(ctx, p.cache, requestKey{promise: promise}.object(), func(object *unstructured.Unstructured) {
			defer GinkgoRecover()
			claim := readinessOf(object)
			p.journal.note("%s %s/%s: %+v", promise, object.GetNamespace(), object.GetName(), claim)
			p.judge.Load().claimed(claim)
		}))
	}
	Expect(p.cache.WaitForCacheSync(ctx)).To(BeTrue())
}

func readinessOf(object *unstructured.Unstructured) readiness {
	var shown struct {
		Spec   spec               `json:"spec"`
		Status api.WorkflowStatus `json:"status"`
	}
	succeed(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &shown))
	claim := readiness{rev: shown.Spec.Rev}
	claim.version, _ = strconv.Atoi(strings.TrimPrefix(shown.Status.Troth.Workflow.Version, "v"))
	if ready := apimeta.FindStatusCondition(shown.Status.Conditions, meta.ReadyCondition); ready != nil {
		claim.ready, claim.message = ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.GetGeneration(), ready.Message
		claim.failing = ready.Status == metav1.ConditionFalse
	}
	for _, delivery := range shown.Status.Troth.Destinations {
		claim.destinations = append(claim.destinations, delivery.Name[strings.LastIndex(delivery.Name, "-")+1:])
	}
	return claim
}
