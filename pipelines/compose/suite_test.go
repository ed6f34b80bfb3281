package compose_test

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/compose"
)

func TestSuite(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "compose")
}

const requestSchema = `
type: object
properties:
  spec:
    type: object
    properties:
      text: {type: string}
      count: {type: integer}
      backups: {type: boolean}
      zones: {type: array, items: {type: string}}
      wanted: {type: array, items: {type: string}}
      labels: {type: object, additionalProperties: {type: string}}
`

func compile(text string, forPromise bool) (pipelines.Evaluator, error) {
	GinkgoHelper()
	var spec api.Composition
	options := compose.Options{Schema: &apiextensionsv1.JSONSchemaProps{}, ForPromise: forPromise}
	Expect(yaml.UnmarshalStrict([]byte(text), &spec)).To(Succeed())
	Expect(yaml.UnmarshalStrict([]byte(requestSchema), options.Schema)).To(Succeed())
	step, errs := compose.Compile(&spec, options, field.NewPath("compose"))
	return step, errs.ToAggregate()
}

func fields(text string) (decoded map[string]any) {
	GinkgoHelper()
	Expect(utilyaml.Unmarshal([]byte(text), &decoded)).To(Succeed())
	return decoded
}

// configMap is a resource whose object is named as its id.
func configMap(id, data string, more ...string) string {
	return "\n- {" + strings.Join(append(more, "id: "+id), ", ") +
		", template: {apiVersion: v1, kind: ConfigMap, metadata: {name: " + id + "}, data: {" + data + "}}}"
}

// world is a request with its step, the store and a worker. Objects on the worker are known by name alone.
type world struct {
	step  pipelines.Evaluator
	input pipelines.Input
	last  *pipelines.Evaluation
	// secret has the connection details.
	secret *pipelines.Connection

	live map[string]*unstructured.Unstructured
	own  sets.Set[string]
	// sick objects are not healthy, and stuck ones do not go.
	sick, stuck sets.Set[string]
	silent      bool
}

func newWorld(composition, spec string) *world {
	GinkgoHelper()
	w := &world{live: map[string]*unstructured.Unstructured{}, own: sets.New[string](), sick: sets.New[string](), stuck: sets.New[string]()}
	w.input.Object = &unstructured.Unstructured{Object: fields("{apiVersion: example.com/v1, kind: Thing, metadata: {name: shop, namespace: team}}")}
	return w.recompose(composition).respec(spec)
}

func (w *world) recompose(composition string) *world {
	GinkgoHelper()
	var err error
	w.step, err = compile(composition, false)
	Expect(err).NotTo(HaveOccurred())
	return w
}

func (w *world) respec(spec string) *world {
	w.input.Object.Object["spec"] = fields(spec)
	return w
}

// evaluate stores an evaluation as the engine does, and reports whether the output changed.
func (w *world) evaluate() (changed bool) {
	GinkgoHelper()
	var err error
	w.last, err = w.step.Evaluate(context.Background(), &w.input)
	Expect(err).NotTo(HaveOccurred())
	if changed = w.last.Output != nil && !equality.Semantic.DeepEqual(w.last.Output, w.input.Published); changed {
		w.input.Published, w.input.Worker.Answers = w.last.Output, nil
	}
	if w.last.Status != nil {
		w.input.Object.Object["status"], w.input.OwnFields = w.last.Status.Fields, slices.Collect(maps.Keys(w.last.Status.Fields))
	}
	if w.last.Connection != nil {
		w.secret = w.last.Connection
	}
	return changed
}

func (w *world) published() map[string]*unstructured.Unstructured {
	GinkgoHelper()
	byName := map[string]*unstructured.Unstructured{}
	if w.input.Published != nil {
		objects, err := manifest.Parse(w.input.Published.Files)
		Expect(err).NotTo(HaveOccurred())
		for _, object := range objects {
			byName[object.GetName()] = object.Unstructured
		}
	}
	return byName
}

func (w *world) names() []string { return slices.Sorted(maps.Keys(w.published())) }

func (w *world) data(name string) any { return w.published()[name].Object["data"] }

func (w *world) status() any { return w.input.Object.Object["status"] }

// put makes an object that is not the step's.
func (w *world) put(text string) {
	object := &unstructured.Unstructured{Object: fields(text)}
	w.live[object.GetName()] = object
}

// work has the worker apply, prune and answer.
func (w *world) work() {
	if w.input.Worker.Answers = nil; w.silent || w.input.Published == nil {
		return
	}
	published := w.published()
	for name, object := range published {
		if earlier := w.live[name]; earlier != nil && earlier.Object["status"] != nil {
			object.Object["status"] = earlier.Object["status"]
		}
		object.Object["metadata"].(map[string]any)["uid"] = "uid-of-" + name
		w.live[name] = object
		w.own.Insert(name)
	}
	for name := range w.own {
		if published[name] == nil && !w.stuck.Has(name) {
			delete(w.live, name)
			w.own.Delete(name)
		}
	}
	w.input.Worker.Answers = map[string]pipelines.Answer{}
	for _, asked := range w.input.Published.Observations {
		answer := pipelines.Answer{Kind: asked.Kind, Namespaced: true}
		for _, name := range slices.Sorted(maps.Keys(w.live)) {
			if object := w.live[name]; selects(asked, object) && (!asked.Own || w.own.Has(name)) {
				answer.Objects = append(answer.Objects, pipelines.Observed{
					Object: excerpt(asked, object), Healthy: !w.sick.Has(name), Applied: !w.own.Has(name) || published[name] != nil,
				})
			}
		}
		w.input.Worker.Answers[asked.ID] = answer
	}
}

func selects(asked api.Observation, object *unstructured.Unstructured) bool {
	selector, _ := metav1.LabelSelectorAsSelector(asked.Selector)
	return object.GetKind() == asked.Kind && (asked.Namespace == "" || asked.Namespace == object.GetNamespace()) &&
		(len(asked.Names) == 0 || slices.Contains(asked.Names, object.GetName())) &&
		(asked.Selector == nil || selector.Matches(labels.Set(object.GetLabels())))
}

// excerpt has only what was asked for, so that a step which asks for too little fails.
func excerpt(asked api.Observation, object *unstructured.Unstructured) *unstructured.Unstructured {
	if asked.Whole {
		return object.DeepCopy()
	}
	pointers := append([]string{"/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"}, asked.Fields...)
	for _, key := range asked.SecretKeys {
		pointers = append(pointers, "/data/"+key)
	}
	part := map[string]any{}
	for _, pointer := range pointers {
		path := strings.Split(pointer, "/")[1:]
		if value, found, _ := unstructured.NestedFieldCopy(object.Object, path...); found {
			Expect(unstructured.SetNestedField(part, value, path...)).To(Succeed())
		}
	}
	return &unstructured.Unstructured{Object: part}
}

func (w *world) settle() *world {
	GinkgoHelper()
	for range 100 {
		if w.work(); !w.evaluate() {
			// The engine also evaluates while it has no answers, which must not set the output going again.
			answers, last := w.input.Worker.Answers, w.last
			w.input.Worker.Answers = nil
			Expect(w.evaluate()).To(BeFalse(), "the output changes when the answers lapse")
			w.input.Worker.Answers, w.last = answers, last
			return w
		}
		w.evaluate()
	}
	Fail("the output never stops changing")
	return w
}

func beAtRest() OmegaMatcher {
	return And(HaveField("Waiting", ""), HaveField("Unready", ""), HaveField("Failure", ""), HaveField("Removing", ""))
}
