package webhook_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	clocks "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/webhook"
)

func TestSuite(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "webhook")
}

func fields(text string) (decoded map[string]any) {
	GinkgoHelper()
	Expect(utilyaml.Unmarshal([]byte(text), &decoded)).To(Succeed())
	return decoded
}

// replying answers with a YAML text as JSON.
func replying(text string) http.HandlerFunc {
	GinkgoHelper()
	body, err := yaml.YAMLToJSON([]byte(text))
	Expect(err).NotTo(HaveOccurred())
	return raw(http.StatusOK, string(body))
}

func raw(status int, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

type call struct {
	Path   string
	Header http.Header
	Body   map[string]any
}

// world is a request with its step, a hook, and a worker that has the objects in live, by resource.
type world struct {
	server   *httptest.Server
	clock    *clocks.FakeClock
	secrets  client.Client
	caller   *webhook.Caller
	pipeline *api.Pipeline
	spec     *api.Webhook
	input    pipelines.Input
	live     map[string][]string

	lock     sync.Mutex
	handlers map[string]http.HandlerFunc
	heard    []call
}

var kinds = map[string]string{"configmaps": "ConfigMap", "secrets": "Secret", "replicasets": "ReplicaSet", "namespaces": "Namespace"}

func newWorld() *world { return newWorldWith(GinkgoT().Cleanup) }

func newWorldWith(cleanup func(func())) *world {
	w := &world{clock: clocks.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), secrets: fake.NewFakeClient(), handlers: map[string]http.HandlerFunc{}}
	w.server = httptest.NewServer(w)
	cleanup(w.server.Close)
	w.spec = &api.Webhook{Sync: *w.hook("/sync", replying("{}")), ChildResources: []api.ChildResource{
		{APIVersion: "v1", Resource: "configmaps", UpdateStrategy: api.UpdateStrategy{Method: api.UpdateInPlace}},
		{APIVersion: "v1", Resource: "secrets"},
		{APIVersion: "apps/v1", Resource: "replicasets", UpdateStrategy: api.UpdateStrategy{Method: api.UpdateRecreate}},
	}}
	w.caller, w.live = webhook.NewCaller(w.secrets, w.clock), map[string][]string{}
	w.pipeline = &api.Pipeline{Metadata: metav1.ObjectMeta{Name: "grow"}, Spec: api.PipelineSpec{Webhook: w.spec}}
	w.input = pipelines.Input{
		Owner: pipelines.Owner{Promise: "things", Namespace: "team", Name: "shop"}, Plural: "things", Run: "1", Fresh: func(context.Context) error { return nil },
		Object: &unstructured.Unstructured{Object: fields("{apiVersion: example.com/v1, kind: Thing, metadata: {name: shop, namespace: team, uid: u1, generation: 1}, spec: {}}")},
	}
	return w
}

func (w *world) hook(path string, handler http.HandlerFunc) *api.Hook {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.handlers[path] = handler
	return &api.Hook{URL: w.server.URL + path}
}

func (w *world) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	defer GinkgoRecover()
	body, _ := io.ReadAll(request.Body)
	w.lock.Lock()
	w.heard = append(w.heard, call{request.URL.Path, request.Header, fields(string(body))})
	handler := w.handlers[request.URL.Path]
	w.lock.Unlock()
	handler(writer, request)
}

// calls gives those since it was last asked.
func (w *world) calls() (heard []call) {
	w.lock.Lock()
	defer w.lock.Unlock()
	heard, w.heard = w.heard, nil
	return heard
}

func (w *world) lastCall() map[string]any {
	GinkgoHelper()
	heard := w.calls()
	Expect(heard).NotTo(BeEmpty())
	return heard[len(heard)-1].Body
}

func (w *world) try() (*pipelines.Evaluation, error) {
	return w.caller.Step(w.pipeline).Evaluate(context.Background(), &w.input)
}

// evaluate stores an evaluation as the engine does.
func (w *world) evaluate() *pipelines.Evaluation {
	GinkgoHelper()
	result, err := w.try()
	Expect(err).NotTo(HaveOccurred())
	if result.Output != nil && !equality.Semantic.DeepEqual(result.Output, w.input.Published) {
		w.input.Published, w.input.Worker.Answers = result.Output, nil
	}
	if result.Status != nil {
		w.input.Object.Object["status"] = result.Status.Fields
	}
	if result.Stored != nil {
		result.Stored()
	}
	return result
}

func (w *world) answer() *world {
	w.input.Worker.Answers = map[string]pipelines.Answer{}
	for _, asked := range w.input.Published.Observations {
		answer := pipelines.Answer{Kind: kinds[asked.Resource], Namespaced: true}
		for _, text := range w.live[asked.Resource] {
			answer.Objects = append(answer.Objects, pipelines.Observed{Object: &unstructured.Unstructured{Object: fields(text)}})
		}
		w.input.Worker.Answers[asked.ID] = answer
	}
	return w
}

func (w *world) settle() (last *pipelines.Evaluation) {
	GinkgoHelper()
	for range 4 {
		last = w.evaluate()
		w.answer()
	}
	return last
}

// respec starts another run.
func (w *world) respec() *world {
	w.input.Run += "1"
	w.input.Object.SetGeneration(w.input.Object.GetGeneration() + 1)
	return w
}

func (w *world) failure() *pipelines.TransientError {
	GinkgoHelper()
	result, err := w.try()
	Expect(result).To(BeNil())
	failure, transient := errors.AsType[*pipelines.TransientError](err)
	Expect(transient).To(BeTrue(), "%v", err)
	return failure
}

func (w *world) published(file string) (all []map[string]any) {
	GinkgoHelper()
	objects, err := manifest.Parse(map[string][]byte{file: w.input.Published.Files[file]})
	Expect(err).NotTo(HaveOccurred())
	for _, object := range objects {
		all = append(all, object.Object)
	}
	return all
}
