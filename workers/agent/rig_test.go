package agent_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
	"github.com/troth-platform/troth/workers/agent"
)

// One API server plays both the platform and the worker.
var (
	cluster *testenv.Cluster
	rigs    int
)

var _ = BeforeSuite(func() {
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(25 * time.Millisecond)
	SetDefaultConsistentlyDuration(time.Second)
	SetDefaultConsistentlyPollingInterval(50 * time.Millisecond)
	cluster = testenv.StartCluster()
})

// link is the network between the agent and one cluster.
type link struct {
	down atomic.Bool
	// user, if set, is whose rights the agent has.
	user string
	mu   sync.Mutex
	// sent has every request but reads, dry runs included.
	sent []string
	// reads has every other request.
	reads []*http.Request
	// beforeWrite can hold up or fail a write.
	beforeWrite func(*http.Request) error
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (l *link) config() *rest.Config {
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = l.user
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if l.down.Load() {
				return nil, errors.New("network is down")
			}
			if r.Method == http.MethodGet {
				l.mu.Lock()
				l.reads = append(l.reads, r)
				l.mu.Unlock()
			}
			if r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases/") {
				l.mu.Lock()
				l.sent = append(l.sent, r.Method+" "+r.URL.RequestURI())
				before := l.beforeWrite
				l.mu.Unlock()
				if before != nil {
					if err := before(r); err != nil {
						return nil, err
					}
				}
			}
			return next.RoundTrip(r)
		})
	})
	return config
}

func (l *link) intercept(before func(*http.Request) error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.beforeWrite = before
}

func (l *link) writes() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sent)
}

// read gives the addresses of the reads that match.
func (l *link) read(matches func(*http.Request) bool) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	var addresses []string
	for _, request := range l.reads {
		if matches(request) {
			addresses = append(addresses, request.URL.RequestURI())
		}
	}
	return addresses
}

// watching gives the watches that have not been cancelled.
func (l *link) watching() []string {
	return l.read(func(r *http.Request) bool { return r.URL.Query().Has("watch") && r.Context().Err() == nil })
}

func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = nil
}

type storeServer interface {
	Edit(files map[string][]byte)
	SetDown(down bool)
}

// rig is a Destination with a store and an agent. In manifests, NS stands for its name, which is also a namespace's.
type rig struct {
	name             string
	config           agent.Config
	mode             agent.Mode
	store            storeServer
	worker, platform link
	digests          map[string]string
	revision         int
	cancel           context.CancelFunc
	running          sync.WaitGroup
}

const destinationSetUp = `
{apiVersion: v1, kind: Namespace, metadata: {name: NS}}
{apiVersion: v1, kind: Namespace, metadata: {name: troth-agent-NS}}
{apiVersion: platform.kratix.io/v1alpha1, kind: Destination, metadata: {name: NS}, spec: {path: w, agent: {}, stateStoreRef: {kind: GitStateStore, name: s}}}
{apiVersion: RBAC/v1, kind: Role, metadata: {name: agent, namespace: troth-agent-NS}, rules: [{apiGroups: [platform.troth.dev], resources: [placementreports], verbs: [get, list, watch, create, update, patch, delete]}, {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}]}
{apiVersion: RBAC/v1, kind: RoleBinding, metadata: {name: agent, namespace: troth-agent-NS}, roleRef: {apiGroup: RBAC, kind: Role, name: agent}, subjects: [SUBJECT]}
{apiVersion: RBAC/v1, kind: ClusterRole, metadata: {name: NS}, rules: [{apiGroups: [platform.kratix.io], resources: [destinations], resourceNames: [NS], verbs: [get, list, watch]}]}
{apiVersion: RBAC/v1, kind: ClusterRoleBinding, metadata: {name: NS}, roleRef: {apiGroup: RBAC, kind: ClusterRole, name: NS}, subjects: [SUBJECT]}`

func newRig(server storeServer) *rig {
	rigs++
	r := &rig{name: fmt.Sprintf("rig%d", rigs), store: server, digests: map[string]string{}}
	// Only the platform's announcements make the agent pull, unless a test says otherwise.
	r.config = agent.Config{Destination: r.name, Path: "w", CredentialsDir: GinkgoT().TempDir()}
	r.config.PollInterval.Duration = time.Hour
	switch server := server.(type) {
	case *storeserver.Git:
		r.config.Git = server.Spec.DeepCopy()
		r.config.Git.Path = "fleet"
		r.setCredentials(server.Secret)
	case *storeserver.Bucket:
		r.config.Bucket = server.Spec.DeepCopy()
		r.config.Bucket.Path = "fleet"
		r.setCredentials(server.Secret)
	}
	expand := strings.NewReplacer("RBAC", "rbac.authorization.k8s.io", "SUBJECT", "{kind: ServiceAccount, name: agent, namespace: troth-agent-NS}")
	for line := range strings.Lines(expand.Replace(strings.TrimSpace(destinationSetUp))) {
		r.create(line)
	}
	DeferCleanup(r.stop)
	return r
}

func (r *rig) setCredentials(secret map[string][]byte) {
	for key, value := range secret {
		Expect(os.WriteFile(filepath.Join(r.config.CredentialsDir, key), value, 0o600)).To(Succeed())
	}
}

func (r *rig) start() {
	options := agent.Options{Config: r.config, Mode: r.mode, Worker: r.worker.config(), Platform: r.platform.config()}
	options.Platform.Impersonate.UserName = "system:serviceaccount:" + names.AgentNamespace(r.name) + ":" + troth.AgentServiceAccount
	var ctx context.Context
	ctx, r.cancel = context.WithCancel(context.Background())
	r.running.Go(func() {
		defer GinkgoRecover()
		Expect(agent.Run(ctx, options)).To(Succeed())
	})
}

func (r *rig) stop() {
	if r.cancel != nil {
		r.cancel()
	}
	r.running.Wait()
}

func (r *rig) expand(text string) string { return strings.ReplaceAll(text, "NS", r.name) }

// files are a placement's manifests and its index.
func (r *rig) files(id string, order int, manifests ...string) map[string][]byte {
	return r.indexed(id, order, layout.Questions{}, manifests)
}

func (r *rig) indexed(id string, order int, questions layout.Questions, manifests []string) map[string][]byte {
	files := map[string][]byte{}
	for i, manifest := range manifests {
		files[fmt.Sprintf("%s/%d.yaml", id, i)] = []byte(r.expand(manifest))
	}
	index := layout.NewIndex(id, "ns/"+id, order, files).Asking(questions)
	r.digests[id], files[layout.IndexPath(id)] = index.Digest, index.Encode()
	return files
}

func (r *rig) resource(id string, manifests ...string) map[string][]byte {
	return r.files(id, layout.OrderResource, manifests...)
}

func (r *rig) tombstone(id string) map[string][]byte {
	index := layout.NewTombstone(id, "ns/"+id, layout.OrderResource, "")
	r.digests[id] = index.Digest
	return map[string][]byte{layout.IndexPath(id): index.Encode()}
}

func inStore(changes ...map[string][]byte) map[string][]byte {
	all := map[string][]byte{}
	for _, files := range changes {
		for name, content := range files {
			all[path.Join("fleet/w", name)] = content
		}
	}
	return all
}

func (r *rig) publish(changes ...map[string][]byte) {
	r.store.Edit(inStore(changes...))
	r.announce()
}

func (r *rig) announce() {
	r.revision++
	r.patchStatus("{apiVersion: platform.kratix.io/v1alpha1, kind: Destination, metadata: {name: NS}}",
		fmt.Sprintf(`{"agent":{"namespace":"troth-agent-NS","revision":"%d"}}`, r.revision))
}

func (r *rig) report(id string) func() (troth.Report, error) {
	return func() (troth.Report, error) {
		var report troth.PlacementReport
		err := cluster.Client.Get(context.Background(), client.ObjectKey{Namespace: names.AgentNamespace(r.name), Name: id}, &report)
		return report.Report, err
	}
}

// awaits waits for a report on the latest index, whose message has each of parts.
func (r *rig) awaits(id string, state troth.ReportState, parts ...string) troth.Report {
	GinkgoHelper()
	var report troth.Report
	Eventually(func(g Gomega) {
		var err error
		report, err = r.report(id)()
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(report.State).To(Equal(state), report.Message)
		g.Expect(report.Digest).To(Equal(r.digests[id]))
		for _, part := range parts {
			g.Expect(report.Message).To(ContainSubstring(r.expand(part)))
		}
	}).Should(Succeed())
	return report
}

func (r *rig) object(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	object := &unstructured.Unstructured{}
	Expect(yaml.Unmarshal([]byte(r.expand(manifest)), object)).To(Succeed())
	return object
}

// live gives the object that a manifest names, or nil.
func (r *rig) live(manifest string) *unstructured.Unstructured {
	GinkgoHelper()
	object := r.object(manifest)
	err := cluster.Client.Get(context.Background(), client.ObjectKeyFromObject(object), object)
	if apierrors.IsNotFound(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	return object
}

// value is data.value of the ConfigMap of that name, and empty if there is none.
func (r *rig) value(name string) string {
	GinkgoHelper()
	live := r.live(configMap(name, ""))
	if live == nil {
		return ""
	}
	value, _, _ := unstructured.NestedString(live.Object, "data", "value")
	return value
}

func (r *rig) create(manifest string) {
	GinkgoHelper()
	Expect(cluster.Client.Create(context.Background(), r.object(manifest))).To(Succeed())
}

func (r *rig) delete(manifest string) {
	GinkgoHelper()
	Expect(cluster.Client.Delete(context.Background(), r.object(manifest))).To(Succeed())
}

func (r *rig) patch(manifest, patch string) {
	GinkgoHelper()
	Expect(cluster.Client.Patch(context.Background(), r.object(manifest), client.RawPatch(types.MergePatchType, []byte(patch)))).To(Succeed())
}

func (r *rig) patchStatus(manifest, status string) {
	GinkgoHelper()
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status":`+r.expand(status)+`}`))
	Expect(cluster.Client.Status().Patch(context.Background(), r.object(manifest), patch)).To(Succeed())
}

// finishDeleting does what the namespace controller would.
func (r *rig) finishDeleting(namespace string) {
	GinkgoHelper()
	Eventually(func() bool { return r.live(namespace).GetDeletionTimestamp() != nil }).Should(BeTrue())
	live := r.live(namespace)
	unstructured.RemoveNestedField(live.Object, "spec", "finalizers")
	Expect(cluster.Client.SubResource("finalize").Update(context.Background(), live)).To(Succeed())
}

func (r *rig) inventories() []corev1.ConfigMap {
	GinkgoHelper()
	var list corev1.ConfigMapList
	Expect(cluster.Client.List(context.Background(), &list,
		client.InNamespace("troth-agent-system"), client.MatchingLabels{api.DestinationLabel: r.name})).To(Succeed())
	return list.Items
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: NS}, data: {value: %q}}", name, value)
}

func reportNamed(id string) string {
	return "{apiVersion: platform.troth.dev/v1alpha1, kind: PlacementReport, metadata: {namespace: troth-agent-NS, name: " + id + "}}"
}
