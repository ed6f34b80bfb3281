// Package manifest reads the Kubernetes objects in a set of files. It never
// contacts a cluster, and its errors never quote a value, which may be a Secret's.
package manifest

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
)

const (
	// maxObjects bounds the objects in a set of files.
	maxObjects = 4000

	kustomizeGroup = "kustomize.config.k8s.io"
)

var errTooMany = fmt.Errorf("the manifests hold more than %d objects; split them across pipelines", maxObjects)

// Object is a Kubernetes object, with an apiVersion, a kind and a name.
type Object struct {
	*unstructured.Unstructured
	// Source names the file and the document that the object came from.
	Source string
}

// IsManifest tells whether Parse looks into a file of this name.
func IsManifest(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

// Parse gives the objects in files, in the order of their paths. Lists are
// flattened. Empty documents, kustomizations and other kinds of file are skipped.
//
// The error is the first that was met. The objects that could be read come with
// it, so a caller can tell what the files mention; they are not the whole set.
func Parse(files map[string][]byte) ([]Object, error) {
	p := parser{budget: newBudget(maxBytes, errTooLarge)}
	written := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !IsManifest(name) {
			continue
		}
		if written += len(files[name]); written > maxBytes {
			p.fail(name, errTooLarge)
			break
		}
		if p.readFile(name, files[name]); p.budget.spent() {
			break
		}
	}
	return p.objects, p.err
}

type parser struct {
	objects []Object
	err     error
	budget  *budget
}

func (p *parser) fail(source string, err error) {
	if p.err == nil {
		p.err = fmt.Errorf("%s: %w", source, err)
	}
}

func (p *parser) readFile(name string, content []byte) {
	isKustomization := strings.EqualFold(strings.TrimSuffix(path.Base(name), path.Ext(name)), "kustomization")
	number := 0
	for document, err := range documents(name, content, p.budget) {
		number++
		source := fmt.Sprintf("%s, document %d", name, number)
		if err != nil {
			p.fail(source, err)
			return
		}
		// A kustomization may leave out its apiVersion. Flux's kind of that name may not.
		if fields, ok := document.(map[string]any); ok && isKustomization && fields["apiVersion"] == nil {
			continue
		}
		p.add(source, document)
	}
}

func (p *parser) add(source string, document any) {
	if document == nil {
		return
	}
	fields, ok := document.(map[string]any)
	if !ok {
		p.fail(source, errors.New("is not a Kubernetes object; write a mapping with apiVersion, kind and metadata, or give the file another extension"))
		return
	}
	object := &unstructured.Unstructured{Object: fields}
	switch {
	case len(fields) == 0 || object.GroupVersionKind().Group == kustomizeGroup:
	case object.GetKind() == "List" || strings.HasSuffix(object.GetKind(), "List") && object.GetName() == "" && object.IsList():
		p.addItems(source, object)
	case len(p.objects) == maxObjects:
		p.fail(source, errTooMany)
	default:
		if err := checkIdentity(object); err != nil {
			p.fail(source, err)
			return
		}
		p.objects = append(p.objects, Object{Unstructured: object, Source: source})
	}
}

func (p *parser) addItems(source string, list *unstructured.Unstructured) {
	items, ok := list.Object["items"].([]any)
	if !ok && list.Object["items"] != nil {
		p.fail(source, errors.New("items must be a sequence of objects"))
	}
	for i, item := range items {
		// The API server leaves the kind out of the items of a ConfigMapList and its like.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil {
			fields["apiVersion"], fields["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		p.add(fmt.Sprintf("%s, item %d", source, i+1), item)
	}
}

// checkIdentity makes sure that the object can be addressed on an API server.
func checkIdentity(object *unstructured.Unstructured) error {
	for _, field := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, strings.Split(field, ".")...)
		text, isText := value.(string)
		switch {
		case value != nil && !isText:
			return fmt.Errorf("%s is not a string; put it in quotes", field)
		case text == "" && field != "metadata.namespace":
			return fmt.Errorf("%s is missing; every object needs apiVersion, kind and metadata.name", field)
		case field != "apiVersion" && len(rest.IsValidPathSegmentName(text)) > 0:
			return fmt.Errorf(`%s must not be "." or "..", or contain "/" or "%%"`, field)
		}
	}
	if version, err := schema.ParseGroupVersion(object.GetAPIVersion()); err != nil || version.Version == "" {
		return errors.New("apiVersion must be a version, such as v1, or a group and a version, such as apps/v1")
	}
	return nil
}
