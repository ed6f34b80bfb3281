package compose

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"

	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/lib/manifest"
)

// render makes a resource's objects. After an error it has made none.
func (e *evaluation) render(r *resource, s *standing) error {
	items, err := e.items(r)
	if err != nil {
		return err
	}
	objects, made, size := make([]object, len(items)), map[key]bool{}, e.bytes
	for i, item := range items {
		if objects[i], err = e.renderOne(r, e.scope.With(r.itemEnv, item)); err != nil {
			return err
		}
		k := objects[i].key
		switch size += len(objects[i].text); {
		case made[k]:
			return fmt.Errorf("%s: two items make %s; put each variable in the name, and list no item twice", r.at.Child("forEach"), k)
		case e.owners[k] != nil:
			return fmt.Errorf("%s: %s is also made by %s; give them different names", r.at.Child("template"), k, e.owners[k].id)
		case size > maxBytes || len(e.owners)+i >= maxObjects:
			return fmt.Errorf("%s: a composition may make %d objects, of %d MiB in all; split it across pipelines", r.at, maxObjects, maxBytes>>20)
		}
		made[k] = true
	}
	for k := range made {
		e.owners[k] = r
	}
	s.rendered, s.objects, e.bytes = true, objects, size
	e.before.recognise(r.file(), objects)
	if r.reads != nil {
		e.watch(r, s, objects)
	}
	return nil
}

// items gives the variables of each combination, with the last dimension changing fastest.
func (e *evaluation) items(r *resource) ([]map[string]any, error) {
	lists := make([][]any, len(r.forEach))
	for i, dimension := range r.forEach {
		var err error
		if lists[i], err = dimension.list.List(e.scope); err != nil || len(lists[i]) == 0 {
			return nil, err
		}
	}
	items := []map[string]any{{}}
	for i, list := range lists {
		if len(items)*len(list) > maxItems {
			return nil, fmt.Errorf("%s: gives more than %d items; shorten the lists, or split the resource", r.at.Child("forEach"), maxItems)
		}
		var longer []map[string]any
		for _, item := range items {
			for _, value := range list {
				combination := maps.Clone(item)
				combination[r.forEach[i].variable] = value
				longer = append(longer, combination)
			}
		}
		items = longer
	}
	return items, nil
}

func (e *evaluation) renderOne(r *resource, scope *expression.Scope) (object, error) {
	value, _, err := r.template.Render(scope)
	if err != nil {
		return object{}, err
	}
	made := &unstructured.Unstructured{}
	made.Object, _ = value.(map[string]any)
	// A namespace that is given as "" is how a template says that its kind has none.
	switch namespace, _, _ := unstructured.NestedFieldNoCopy(made.Object, "metadata", "namespace"); {
	case namespace == "":
		made.SetNamespace("")
	case namespace == nil && !openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: r.APIVersion, Kind: r.Kind}):
		made.SetNamespace(e.Object.GetNamespace())
	}
	o, err := encode(made)
	if err != nil {
		return object{}, fmt.Errorf("%s: %w", r.at.Child("template"), err)
	}
	return o, nil
}

// key tells objects on a worker apart.
type key struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

func (k key) String() string {
	if k.Namespace == "" {
		return k.Kind + " " + k.Name
	}
	return k.Kind + " " + k.Namespace + "/" + k.Name
}

// object is one document of a file.
type object struct {
	key
	apiVersion string
	content    map[string]any
	text       []byte
}

func encode(from *unstructured.Unstructured) (object, error) {
	text, err := manifest.Encode(from)
	return object{
		key:        key{Group: from.GroupVersionKind().Group, Kind: from.GetKind(), Namespace: from.GetNamespace(), Name: from.GetName()},
		apiVersion: from.GetAPIVersion(), content: from.Object, text: text,
	}, err
}

func join(objects []object) []byte {
	var file []byte
	for i, o := range objects {
		if i > 0 {
			file = append(file, "---\n"...)
		}
		file = append(file, o.text...)
	}
	return file
}

// text renders a template that must give a string, if it gives anything.
func (e *evaluation) text(template *expression.Template) (text string, present bool, err error) {
	value, present, err := template.Render(e.scope)
	text, _ = value.(string)
	return text, present, err
}

// missingIn reports whether a key or an index was not there, and in which variable if that is known.
func missingIn(err error) (variable string, missing bool) {
	if failure, failed := errors.AsType[*expression.Error](err); failed && failure.Missing {
		return failure.Variable, true
	}
	return "", false
}

func isMissingOnWorker(err error) bool {
	variable, missing := missingIn(err)
	return missing && variable != requestVariable
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
