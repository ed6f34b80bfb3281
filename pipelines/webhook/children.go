package webhook

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/manifest"
)

const (
	maxChildren = 2000
	// uidLabel is what generateSelector puts on children.
	uidLabel = "controller-uid"
)

// serverFields come with an observed child that a hook returns as it is, and must not be applied.
var serverFields = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink",
}

var errLargeChildren = fmt.Errorf("its children are too large for the worker to report back, which allows %d MiB that compress to %d KiB; split them across pipelines",
	answer.MaxPlainBytes/2>>20, answer.MaxBytes/2>>10)

// childKey tells children of one type apart.
type childKey struct{ namespace, name string }

func keyOf(object *unstructured.Unstructured) childKey {
	return childKey{cmp.Or(object.GetNamespace(), metav1.NamespaceDefault), object.GetName()}
}

func (k childKey) compare(other childKey) int {
	return cmp.Or(cmp.Compare(k.namespace, other.namespace), cmp.Compare(k.name, other.name))
}

// fileOf is where the children of a type are published, such as replicasets.apps.yaml. No hook's text is in it.
func fileOf(childType api.ChildResource) string {
	return schema.FromAPIVersionAndKind(childType.APIVersion, "").GroupVersion().WithResource(childType.Resource).GroupResource().String() + ".yaml"
}

// files gives the same text for the same children, in whatever order they come.
func (e *evaluation) files(children []map[string]any, seen *survey) (map[string][]byte, error) {
	if len(children) > maxChildren {
		return nil, fmt.Errorf("it has %d children, and the limit is %d", len(children), maxChildren)
	}
	selector, err := e.selector()
	if err != nil {
		return nil, err
	}
	texts, size := map[string]map[childKey][]byte{}, 0
	for i, fields := range children {
		child := &unstructured.Unstructured{Object: fields}
		file, text, err := e.encode(child, selector, seen)
		if earlier, repeated := texts[file][keyOf(child)]; err == nil && repeated && !bytes.Equal(earlier, text) {
			err = fmt.Errorf("%s %s is there twice, with different content", child.GetKind(), child.GetName())
		}
		if err != nil {
			return nil, fmt.Errorf("children[%d]: %w", i, err)
		}
		if size += len(text); size > answer.MaxPlainBytes {
			return nil, errLargeChildren
		}
		if texts[file] == nil {
			texts[file] = map[childKey][]byte{}
		}
		texts[file][keyOf(child)] = text
	}
	files := map[string][]byte{}
	for file, byKey := range texts {
		var documents [][]byte
		for _, key := range slices.SortedFunc(maps.Keys(byKey), childKey.compare) {
			documents = append(documents, byKey[key])
		}
		files[file] = bytes.Join(documents, []byte("---\n"))
	}
	return files, nil
}

func (e *evaluation) encode(child *unstructured.Unstructured, selector labels.Selector, seen *survey) (file string, text []byte, err error) {
	if child.GetAPIVersion() == "" || child.GetKind() == "" || child.GetName() == "" {
		return "", nil, errors.New("must be an object with apiVersion, kind and metadata.name")
	}
	at := slices.IndexFunc(e.ChildResources, func(declared api.ChildResource) bool {
		return declared.APIVersion == child.GetAPIVersion() && seen.kinds[typeID(declared.APIVersion, declared.Resource)] == child.GetKind()
	})
	if at < 0 {
		return "", nil, fmt.Errorf("%s in %s is not among the pipeline's childResources; add it there", child.GetKind(), child.GetAPIVersion())
	}
	method := cmp.Or(e.ChildResources[at].UpdateStrategy.Method, api.UpdateOnDelete)
	if err := e.prepare(child, method); err != nil {
		return "", nil, fmt.Errorf("%s %s: %w", child.GetKind(), child.GetName(), err)
	}
	if !selector.Matches(labels.Set(child.GetLabels())) {
		return "", nil, fmt.Errorf("the labels of %s %s do not match the request's selector, %s; add them, or set generateSelector",
			child.GetKind(), child.GetName(), selector)
	}
	// The published values stand for the worker's, so they must not move on while those stay.
	if published := seen.secrets[keyOf(child)]; published != nil && method == api.UpdateOnDelete && published.GroupVersionKind() == child.GroupVersionKind() {
		child = published
	}
	text, err = manifest.Encode(child)
	return fileOf(e.ChildResources[at]), text, err
}

// prepare makes a child into what an agent applies.
func (e *evaluation) prepare(child *unstructured.Unstructured, method api.UpdateMethod) error {
	delete(child.Object, "status")
	for _, name := range serverFields {
		unstructured.RemoveNestedField(child.Object, "metadata", name)
	}
	metadata, _ := child.Object["metadata"].(map[string]any)
	maps.DeleteFunc(metadata, func(_ string, value any) bool { return value == nil })
	var typed metav1.ObjectMeta
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &typed); err != nil {
		return fmt.Errorf("its metadata has a value of the wrong type, such as a label that is not text: %w", err)
	}
	// The parent is in another cluster, so the worker would collect such a child at once.
	owners := slices.DeleteFunc(typed.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == e.Object.GetUID() })
	if child.SetOwnerReferences(owners); len(owners) == 0 {
		child.SetOwnerReferences(nil)
	}
	child.SetNamespace(cmp.Or(typed.Namespace, e.Object.GetNamespace()))
	child.SetLabels(typed.Labels)
	child.SetAnnotations(typed.Annotations)
	removeOwnMarks(child)
	if e.GenerateSelector {
		child.SetLabels(labels.Merge(labels.Set{uidLabel: string(e.Object.GetUID())}, child.GetLabels()))
	}
	if method != api.UpdateInPlace {
		child.SetAnnotations(labels.Merge(child.GetAnnotations(), labels.Set{api.UpdateMethodAnnotation: string(method)}))
	}
	return nil
}

// removeOwnMarks takes off what the platform adds to a child, and of which its hook knows nothing.
func removeOwnMarks(object *unstructured.Unstructured) {
	for field, mark := range map[string]string{"labels": api.PlacementLabel, "annotations": api.UpdateMethodAnnotation} {
		unstructured.RemoveNestedField(object.Object, "metadata", field, mark)
		if rest, _, _ := unstructured.NestedStringMap(object.Object, "metadata", field); len(rest) == 0 {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
	}
}

// selector is what children must match. They are the request's own whatever their labels, so it may be empty.
func (e *evaluation) selector() (labels.Selector, error) {
	if e.GenerateSelector {
		return labels.SelectorFromSet(labels.Set{uidLabel: string(e.Object.GetUID())}), nil
	}
	fields, _, _ := unstructured.NestedMap(e.Object.Object, "spec", "selector")
	var given metav1.LabelSelector
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &given)
	var selector labels.Selector
	if err == nil {
		selector, err = metav1.LabelSelectorAsSelector(&given)
	}
	if err != nil {
		return nil, fmt.Errorf("no child can match the request's spec.selector: %w", err)
	}
	return selector, nil
}
