//go:build long

package restore_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/workers/agent"
)

// Every run has a token of its own, so one that is repeated shows in the store. It also shows what it read of the last.
const (
	stamp  = `token=t$(head -c 12 /dev/urandom | od -An -tx1 | tr -d ' '); `
	render = stamp + `name=$KRATIX_OBJECT_NAMESPACE-$KRATIX_OBJECT_NAME; file=$(field file); file=${file:-$name}
echo "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: $name}, data: {token: $token, earlier: '$(field token)'}}" >$file.yaml
[ "$(field extra)" = "" ] || echo "{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: $name}, stringData: {token: $token}}" >$file-extra.yaml
[ "$(field large)" = "" ] || head -c 900000 /dev/urandom >large.bin
[ "$(field environment)" = "" ] || echo "- matchLabels: {environment: $(field environment)}" >/kratix/metadata/destination-selectors.yaml
echo "token: $token" >/kratix/metadata/status.yaml`
	gate = `[ "$(field gated)" = "" ] || [ "$(field asked)" = true ] ||
{ echo "asked: true" >/kratix/metadata/status.yaml; echo "{suspend: true, message: Needs approval}" >/kratix/metadata/workflow-control.yaml; }`
	operator = stamp + `echo "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: $KRATIX_PROMISE_NAME}, data: {token: $token}}" >$KRATIX_PROMISE_NAME.yaml`
	composed = `
compose:
  destinationSelectors: [{matchLabels: {environment: dev}}]
  resources:
  - id: first
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "of-${request.metadata.uid}"}}
  - id: second
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: second}, data: {of: "${first.metadata.uid}"}}
  status: {token: "${first.metadata.uid}"}`
)

// platform is one API server's view of the Promises and requests that the specs share.
type platform struct {
	*scene.Scene
	rig      *rig.Rig
	git      *storeserver.Git
	dev      *api.Destination
	requests map[string]*unstructured.Unstructured
}

// on gives the same platform on another server.
func (p *platform) on(other *rig.Rig) *platform {
	moved := *p
	moved.rig, moved.Scene = other, &scene.Scene{Client: other.Client, ID: p.ID, Store: p.Store}
	return &moved
}

// startAgent gives the worker's agent a token of this platform, as joining again does.
func (p *platform) startAgent() (stop func()) {
	return p.Agent(p.dev.DeepCopy(), p.rig.Config, cluster.Config, func(options *agent.Options) { options.PollInterval.Duration = time.Second })
}

func (p *platform) destination(name, environment string, change func(*api.DestinationSpec)) *api.Destination {
	destination := p.NewDestination(name)
	destination.Labels["environment"] = environment
	change(&destination.Spec)
	create(p.Client, destination)
	return destination
}

// promise describes one whose output may go to any of the scene's Destinations.
func (p *platform) promise(suffix string, configure ...*api.Pipeline) *api.Promise {
	promise := (&scene.Scene{ID: p.ID + suffix}).NewPromise(configure...)
	promise.Spec.DestinationSelectors = []api.Selector{{MatchLabels: map[string]string{scene.Key: p.ID}}}
	return promise
}

func (p *platform) request(suffix, namespace, name, spec string) *unstructured.Unstructured {
	request := (&scene.Scene{ID: p.ID + suffix}).NewRequest(name, spec)
	request.SetNamespace(p.ID + namespace)
	create(p.Client, request)
	p.requests[name+namespace] = request
	return request
}

func serve(handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	DeferCleanup(server.Close)
	return server.URL
}

// hook names its child by a token, which it keeps nowhere but in the status.
func hook(w http.ResponseWriter, r *http.Request) {
	defer GinkgoRecover()
	var call struct {
		Parent struct{ Status struct{ Token string } }
	}
	Expect(json.NewDecoder(r.Body).Decode(&call)).To(Succeed())
	token := cmp.Or(call.Parent.Status.Token, fmt.Sprintf("t%x", rand.Text()[:8]))
	_, _ = fmt.Fprintf(w, `{"status": {"token": %q}, "children": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": %[1]q}}]}`, token)
}

// newPlatform settles a platform that has something of everything that lives in a status or hangs on a UID.
func newPlatform() (p *platform, stopAgent func()) {
	GinkgoHelper()
	stopManager := cluster.StartManager()
	defer stopManager()
	p = &platform{rig: cluster, requests: map[string]*unstructured.Unstructured{}}
	p.Scene, p.git = cluster.NewScene()
	p.Namespace(p.ID + "-other")
	p.Namespace(p.ID + "-jobs")
	p.dev = p.destination("dev", "dev", func(spec *api.DestinationSpec) {
		spec.Agent, spec.Encryption = &api.AgentSpec{}, &api.Encryption{AgentKey: &api.AgentKey{}}
	})
	stopAgent = p.startAgent()
	p.destination("flat", "flat", func(spec *api.DestinationSpec) { spec.Filepath.Mode = api.FilepathModeNone })
	p.destination("bundle", "bundle", func(spec *api.DestinationSpec) { spec.Filepath.Mode = api.FilepathModeAggregated })
	p.destination("pool-1", "pool", func(*api.DestinationSpec) {})

	main := p.promise("", scene.Pipeline("render", render), scene.Pipeline("gate", gate))
	main.Spec.Dependencies = []runtime.RawExtension{scene.Raw("{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: licence}, stringData: {key: abc}}")}
	create(p.Client, main)
	create(p.Client, p.promise("-composed", scene.PipelineOf("step", composed)))
	hooked := p.promise("-hooked", scene.PipelineOf("step", fmt.Sprintf(
		"webhook: {sync: {url: %q}, generateSelector: true, childResources: [{apiVersion: v1, resource: configmaps, updateStrategy: {method: Recreate}}]}", serve(hook))))
	hooked.Spec.DestinationSelectors[0].MatchLabels["environment"] = "dev"
	create(p.Client, hooked)
	shared := p.promise("-shared", scene.Pipeline("render", render))
	shared.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
	shared.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("operator", operator))
	shared.Spec.Workflows.Config.PipelineNamespace = p.ID + "-jobs"
	create(p.Client, &api.PromiseRelease{ObjectMeta: metav1.ObjectMeta{Name: shared.Name}, Spec: api.PromiseReleaseSpec{
		Version: "v1", SourceRef: api.SourceReference{Type: "http", URL: serve(func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(shared)
		})},
	}})

	p.AwaitReady(p.request("", "", "pinned", "{environment: dev}"))
	var bindings api.ResourceBindingList
	Expect(p.Client.List(context.Background(), &bindings)).To(Succeed())
	p.Patch(&bindings.Items[0], `{"spec": {"version": "v1"}}`)
	p.Patch(main, `{"metadata": {"labels": {"kratix.io/promise-version": "v2"}}}`)
	p.AwaitReady(
		p.request("", "", "secret", "{environment: dev, extra: true}"), p.request("", "", "paused", "{environment: dev}"),
		p.request("", "", "large", "{environment: pool, large: true}"), p.request("", "", "pooled", "{environment: pool}"),
		p.request("", "", "part-1", "{environment: bundle}"), p.request("", "", "part-2", "{environment: bundle}"),
		p.request("-composed", "", "composed", "{}"), p.request("-hooked", "", "hooked", "{}"), p.request("", "", "mover", "{environment: flat}"),
		// The first of each pair is the one that a restore in order of name brings back last.
		p.request("", "", "winner", "{environment: flat, file: same}"), p.request("-shared", "-other", "namesake", "{environment: dev}"),
	)
	p.AwaitReady(p.request("-shared", "", "namesake", "{environment: dev}"))
	p.AwaitCause(p.request("", "", "loser", "{environment: flat, file: same}"), string(api.DeliveryWriteFailed), "clashes")
	Eventually(p.Ready(p.request("", "", "gated", "{environment: dev, gated: true}"))).Should(ContainSubstring("Needs approval"))
	p.Patch(p.requests["paused"], `{"metadata": {"labels": {"kratix.io/paused": "true"}}, "spec": {"extra": true}}`)
	p.Patch(p.requests["pooled"], `{"metadata": {"labels": {"kratix.io/dry-run": "true"}}}`)
	for _, late := range []string{"pool-2", "pool-3", "pool-4"} {
		p.destination(late, "pool", func(*api.DestinationSpec) {})
	}
	Eventually(p.Ready(main)).Should(And(HavePrefix("True"), ContainSubstring("7 Destinations")))
	Eventually(p.Ready(shared.DeepCopy())).Should(And(HavePrefix("True"), ContainSubstring("7 Destinations")))
	Eventually(func(g Gomega) { g.Consistently(p.standing).Should(Equal(p.standing())) }).Should(Succeed())
	return p, stopAgent
}

// standing is what each request says of itself.
func (p *platform) standing() map[string]string {
	GinkgoHelper()
	all := map[string]string{}
	for name, request := range p.requests {
		status := p.Status(request)
		ready, err := p.Ready(request)()
		Expect(err).NotTo(HaveOccurred())
		fields, _ := request.Object["status"].(map[string]any)
		all[name] = fmt.Sprintf("%s | on %s after %d runs at %v with %v", ready, status.Troth.DestinationNames, status.Troth.Workflow.Runs, fields["promiseVersion"], fields["token"])
	}
	return all
}

// onWorker gives the version of each object that the agent has applied.
func onWorker() map[string]string {
	GinkgoHelper()
	all := map[string]string{}
	for _, kind := range []string{"ConfigMap", "Secret"} {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind + "List"))
		Expect(cluster.Client.List(context.Background(), &list, client.HasLabels{api.PlacementLabel})).To(Succeed())
		for _, object := range list.Items {
			all[kind+" "+object.Name] = object.ResourceVersion
		}
	}
	return all
}
