package render

import (
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render/kinds"
	"github.com/troth-platform/troth/internal/sandbox/standin"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/workers/agent"
)

// worker stands in for a cluster and its agent. It applies whatever it is given at once, and makes up no value that a server would choose.
type worker struct {
	types kinds.Catalogue
	// observed are the objects that the user has described. What is applied goes on top.
	observed map[kinds.Key]*unstructured.Unstructured
	objects  map[kinds.Key]*unstructured.Unstructured
	// held has each pipeline's own objects.
	held map[string]sets.Set[kinds.Key]
	// hopeful has every object healthy, whatever its status.
	hopeful bool
}

// newWorker puts observed objects that name no namespace into namespace.
func newWorker(observed []*unstructured.Unstructured, namespace string) *worker {
	w := &worker{observed: map[kinds.Key]*unstructured.Unstructured{}, held: map[string]sets.Set[kinds.Key]{}}
	for _, object := range observed {
		if object.GetKind() == "CustomResourceDefinition" {
			w.types.Learn(object)
		}
	}
	for _, object := range observed {
		object = object.DeepCopy()
		kinds.FoldStringData(object)
		key := w.types.Place(object, namespace)
		w.observed[key] = overlaid(w.observed[key], object)
	}
	w.objects = maps.Clone(w.observed)
	return w
}

// Deliver implements workflow.Stage.
func (w *worker) Deliver(pipeline string, output *pipelines.Output) map[string]pipelines.Answer {
	// A hook that has yet to reply finds the observed objects of its types as its children.
	if output.State == "" && len(output.Files) == 0 && slices.ContainsFunc(output.Observations, asksForChildren) {
		w.adopt(pipeline, output.Observations)
	} else {
		w.apply(pipeline, output.Files)
	}
	answers := map[string]pipelines.Answer{}
	for _, asked := range output.Observations {
		answers[asked.ID] = w.answer(pipeline, asked)
	}
	return answers
}

func asksForChildren(asked api.Observation) bool { return asked.Own && asked.Resource != "" }

func (w *worker) adopt(pipeline string, asked []api.Observation) {
	delete(w.held, pipeline)
	adopted := sets.New[kinds.Key]()
	for _, one := range asked {
		if child, served := w.typeOf(one); served && asksForChildren(one) {
			for key := range w.objects {
				if key.GroupKind == child.GroupKind() && !w.isHeld(key) {
					adopted.Insert(key)
				}
			}
		}
	}
	w.held[pipeline] = adopted
}

func (w *worker) isHeld(key kinds.Key) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(w.held)), func(held sets.Set[kinds.Key]) bool { return held.Has(key) })
}

func (w *worker) apply(pipeline string, files map[string][]byte) {
	// Output need not be manifests, so the objects that can be read count.
	found, _ := manifest.Parse(files)
	before, after := w.held[pipeline], sets.New[kinds.Key]()
	for _, object := range found {
		kinds.FoldStringData(object.Unstructured)
		delete(object.Object, "status")
		key := w.types.Place(object.Unstructured, metav1.NamespaceDefault)
		after.Insert(key)
		if w.objects[key] == nil || object.GetAnnotations()[api.UpdateMethodAnnotation] != string(api.UpdateOnDelete) {
			w.objects[key] = overlaid(w.observed[key], object.Unstructured)
		}
	}
	w.held[pipeline] = after
	for key := range before.Difference(after) {
		if !w.isHeld(key) {
			delete(w.objects, key)
		}
	}
}

func (w *worker) typeOf(asked api.Observation) (kinds.Type, bool) {
	kind := schema.FromAPIVersionAndKind(asked.APIVersion, asked.Kind)
	if asked.Kind == "" {
		return w.types.ByResource(kind.GroupVersion().WithResource(asked.Resource))
	}
	if known, found := w.types.ByKind(kind); found {
		return known, true
	}
	return kinds.Type{GroupVersionKind: kind, Namespaced: true}, true
}

func (w *worker) answer(pipeline string, asked api.Observation) pipelines.Answer {
	question, err := agent.ReadQuestion(asked)
	if err != nil {
		return pipelines.Answer{Problem: err.Error()}
	}
	known, served := w.typeOf(asked)
	if !served {
		return pipelines.Answer{}
	}
	var keys []kinds.Key
	for key, object := range w.objects {
		if key.GroupKind == known.GroupKind() && (!asked.Own || w.held[pipeline].Has(key)) && question.Selects(object, w.labelsOf(key.Namespace)) {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, kinds.Key.Compare)
	answer := pipelines.Answer{Kind: known.Kind, Namespaced: known.Namespaced}
	for _, key := range keys {
		live, healthy := w.live(key)
		live.SetGroupVersionKind(known.GroupVersionKind)
		shown := question.Excerpt(live)
		for _, name := range asked.SecretKeys {
			if value, found, _ := unstructured.NestedString(live.Object, "data", name); found && key.GroupKind == (schema.GroupKind{Kind: "Secret"}) {
				_ = unstructured.SetNestedField(shown, value, "data", name) // An excerpt has no data.
			}
		}
		answer.Objects = append(answer.Objects, pipelines.Observed{Object: &unstructured.Unstructured{Object: shown}, Applied: true, Healthy: healthy})
	}
	return answer
}

func (w *worker) labelsOf(namespace string) labels.Set {
	var own labels.Set
	if object := w.objects[kinds.Key{GroupKind: schema.GroupKind{Kind: "Namespace"}, Name: namespace}]; object != nil {
		own = object.GetLabels()
	}
	return labels.Merge(own, labels.Set{"kubernetes.io/metadata.name": namespace})
}

// live gives a copy of an object. One with an observed status is judged as an agent would, and any other is healthy.
func (w *worker) live(key kinds.Key) (_ *unstructured.Unstructured, healthy bool) {
	live := w.objects[key].DeepCopy()
	live.SetGeneration(max(live.GetGeneration(), 1))
	if live.GetCreationTimestamp().Time.IsZero() {
		live.SetCreationTimestamp(metav1.NewTime(workflow.RehearsalTime))
	}
	if live.Object["status"] != nil {
		return live, w.hopeful || agent.IsHealthy(live)
	}
	if status := standin.Simulate(live); status != nil {
		live.Object["status"] = status
	}
	return live, true
}

// overlaid gives top's fields over those of base, which may be nil. Lists are replaced whole. The result shares values with both.
func overlaid(base, top *unstructured.Unstructured) *unstructured.Unstructured {
	if base == nil {
		return top
	}
	return &unstructured.Unstructured{Object: overlay(base.Object, top.Object)}
}

func overlay(base, top map[string]any) map[string]any {
	both := maps.Clone(base)
	for key, value := range top {
		below, isMap := both[key].(map[string]any)
		if above, alsoMap := value.(map[string]any); isMap && alsoMap && below != nil {
			value = overlay(below, above)
		}
		both[key] = value
	}
	return both
}
