//go:build long

// Package fleet_test covers rollouts, placement, drains, safe deletion and approval, with the whole manager,
// a Git server, agents and troth's commands. The platform is also the first worker.
package fleet_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/cli"
	"github.com/troth-platform/troth/internal/manager"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
	"github.com/troth-platform/troth/test/storeserver"
	"github.com/troth-platform/troth/test/testenv"
	"github.com/troth-platform/troth/workers/agent"
)

func TestFleet(t *testing.T) { rig.RunSuite(t, "fleet") }

var (
	cluster     *rig.Rig
	second      *testenv.Cluster
	stopManager func()
	ctx         = context.Background()
)

var _ = BeforeSuite(func() {
	cluster = rig.Start(ctx)
	second = cluster.Cluster.Another()
})

var _ = BeforeEach(func() {
	startManager()
	// The clean-up of a spec's objects needs whichever manager runs by then.
	DeferCleanup(func() { stopManager() })
})

func startManager() {
	GinkgoHelper()
	options := cluster.ManagerOptions()
	options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
	running, cancel := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func(config *rest.Config) { ended <- manager.Run(running, config, options) }(cluster.ManagerConfig())
	stopManager = sync.OnceFunc(func() {
		cancel()
		Expect(<-ended).To(Succeed())
	})
	Eventually(admission.Probe).WithArguments(ctx, cluster.Client).Should(Succeed())
}

func restartManager() {
	GinkgoHelper()
	stopManager()
	startManager()
}

type stage struct {
	*scene.Scene
	git *storeserver.Git
}

func newStage() *stage {
	GinkgoHelper()
	s := &stage{}
	s.Scene, s.git = cluster.NewScene()
	return s
}

// worker adds a Destination whose agent serves a cluster.
func (s *stage) worker(name string, on *testenv.Cluster, edits ...func(*agent.Options)) (_ *api.Destination, stopAgent func()) {
	GinkgoHelper()
	Expect(client.IgnoreAlreadyExists(on.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ID}}))).To(Succeed())
	destination := s.NewDestination(name)
	destination.Spec.Agent = &api.AgentSpec{}
	s.Create(destination)
	return destination, s.Agent(destination, cluster.Config, on.Config, edits...)
}

// echo is a composition of one ConfigMap, named after the request and the pipeline. text may hold expressions.
func echo(name, text string) *api.Pipeline {
	GinkgoHelper()
	return scene.PipelineOf(name, fmt.Sprintf(`
compose:
  resources:
    - id: echo
      template:
        {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "${request.metadata.namespace}", name: "${request.metadata.name}-%s"}, data: {text: %q}}`, name, text))
}

// promise creates one with policies in YAML.
func (s *stage) promise(policies string, configure ...*api.Pipeline) *api.Promise {
	GinkgoHelper()
	promise := s.NewPromise(configure...)
	Expect(yaml.UnmarshalStrict([]byte(policies), &promise.Spec)).To(Succeed())
	s.Create(promise)
	s.AwaitReady(promise)
	return promise
}

// change updates a Promise to a version, as a client that shows warnings.
func (s *stage) change(promise *api.Promise, version string, edit func(*api.Promise)) (warnings string, _ error) {
	GinkgoHelper()
	listening, shown := withWarnings()
	changed := &api.Promise{}
	Expect(s.Client.Get(ctx, client.ObjectKeyFromObject(promise), changed)).To(Succeed())
	patch := client.MergeFrom(changed.DeepCopy())
	changed.Labels[api.PromiseVersionLabel] = version
	edit(changed)
	err := listening.Patch(ctx, changed, patch)
	return shown.String(), err
}

func (s *stage) release(promise *api.Promise, version string, configure ...*api.Pipeline) {
	GinkgoHelper()
	Expect(s.change(promise, version, func(p *api.Promise) { p.Spec.Workflows.Resource.Configure = scene.Steps(configure...) })).To(BeEmpty())
}

func withWarnings() (client.Client, *bytes.Buffer) {
	GinkgoHelper()
	config, shown := rest.CopyConfig(cluster.Config), &bytes.Buffer{}
	config.WarningHandler = rest.NewWarningWriter(shown, rest.WarningWriterOptions{})
	listening, err := client.New(config, client.Options{Scheme: cluster.Client.Scheme(), Mapper: cluster.Client.RESTMapper()})
	Expect(err).NotTo(HaveOccurred())
	return listening, shown
}

// requests creates some, named r00 and on, and waits until they are ready.
func (s *stage) requests(count int) (all []client.Object) {
	GinkgoHelper()
	for i := range count {
		request := s.NewRequest(fmt.Sprintf("r%02d", i), "{}")
		Eventually(s.Client.Create).WithArguments(ctx, request).Should(Succeed())
		all = append(all, request)
	}
	DeferCleanup(func() {
		for _, request := range all {
			s.Delete(request)
		}
		for _, request := range all {
			s.AwaitGone(request)
		}
	})
	s.AwaitReady(all...)
	return all
}

func (s *stage) annotate(object client.Object, key string, value any) {
	GinkgoHelper()
	encoded, err := json.Marshal(value)
	Expect(err).NotTo(HaveOccurred())
	s.Patch(object, fmt.Sprintf(`{"metadata": {"annotations": {%q: %s}}}`, key, encoded))
}

// tally gives a function for Eventually, which counts the scene's requests by what their status says.
func (s *stage) tally(of func(api.TrothStatus) string) func() map[string]int {
	return func() map[string]int {
		GinkgoHelper()
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(s.NewRequest("any", "{}").GroupVersionKind())
		Expect(s.Client.List(ctx, list)).To(Succeed())
		counts := map[string]int{}
		for i := range list.Items {
			status, err := workflow.StatusOf(&list.Items[i])
			Expect(err).NotTo(HaveOccurred())
			counts[of(status.Troth)]++
		}
		return counts
	}
}

func byPlace(status api.TrothStatus) string { return status.DestinationNames }

func (s *stage) placeOf(request client.Object) func() string {
	return func() string { return strings.ReplaceAll(s.Status(request).Troth.DestinationNames, s.ID+"-", "") }
}

// configMaps gives a function for Eventually, which lists the names of those in the scene's namespace on a cluster.
func (s *stage) configMaps(on *testenv.Cluster) func() []string {
	return func() (names []string) {
		GinkgoHelper()
		var list corev1.ConfigMapList
		Expect(on.Client.List(ctx, &list, client.InNamespace(s.ID))).To(Succeed())
		for _, one := range list.Items {
			names = append(names, one.Name)
		}
		return names
	}
}

type outcome struct {
	// Text is all that a command printed, with single spaces.
	Text string
	Code int
}

func troth(args ...string) outcome { return trothAs(cluster.Config, args...) }

func trothAs(config *rest.Config, args ...string) outcome {
	GinkgoHelper()
	file := scene.Kubeconfig(config)
	out := gbytes.NewBuffer()
	limited, cancel := context.WithTimeout(ctx, scene.Patience)
	defer cancel()
	code := cli.Run(limited, slices.Concat([]string{"troth"}, args, []string{"--kubeconfig", file}), genericiooptions.IOStreams{In: strings.NewReader(""), Out: out, ErrOut: out})
	GinkgoWriter.Printf("$ troth %s\n%s\n", strings.Join(args, " "), out.Contents())
	return outcome{strings.Join(strings.Fields(string(out.Contents())), " "), code}
}

func (s *stage) explain(request client.Object) outcome {
	return troth("explain", s.ID+"/"+request.GetName(), "-n", s.ID)
}

func says(code int, fragments ...string) OmegaMatcher {
	return And(HaveField("Text", scene.Mentions(fragments...)), HaveField("Code", code))
}
