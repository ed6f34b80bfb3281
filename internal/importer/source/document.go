// Package source reads the files to import, and keeps what there is to say of their fields.
package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	strictjson "sigs.k8s.io/json"

	"github.com/troth-platform/troth/lib/manifest"
)

// Document is one object of a file.
type Document struct {
	unstructured.Unstructured
	// Place is the whole of it.
	Place Place
	// Used is true once a format has accounted for it.
	Used bool
}

// Documents are those of all files, in order.
type Documents []*Document

// Read gives a file's objects, with lists flattened.
func Read(name string, content []byte, findings *Findings) (documents Documents) {
	all, err := manifest.Documents(name, content)
	if err != nil {
		findings.At(name).Refuse("%s", err)
	}
	var add func(value any, position string)
	add = func(value any, position string) {
		d := &Document{}
		d.Object, _ = value.(map[string]any)
		items, isList := d.Object["items"].([]any)
		switch {
		case d.GetKind() == "Kustomization" && strings.HasPrefix(d.GetAPIVersion(), "kustomize.config.k8s.io/"),
			d.GetKind() == "" && strings.HasPrefix(filepath.Base(name), "kustomization."):
			findings.At(name).Warn("is left out; if it changes the definitions, import the output of kubectl kustomize")
		case d.GetKind() == "" || d.GetAPIVersion() == "":
			findings.At(position).Refuse("is not a Kubernetes object, as it lacks an apiVersion or a kind")
		case isList && strings.HasSuffix(d.GetKind(), "List"):
			for i, item := range items {
				add(item, fmt.Sprintf("%s, item %d", position, i+1))
			}
		default:
			d.Place = findings.At(strings.TrimSpace(fmt.Sprintf("%s: %s %s", name, d.GetKind(), d.GetName())))
			documents = append(documents, d)
		}
	}
	for i, document := range all {
		add(document, fmt.Sprintf("%s, document %d", name, i+1))
	}
	return documents
}

// Of gives the documents of a kind, at any version.
func (all Documents) Of(kind schema.GroupKind) (found Documents) {
	for _, d := range all {
		if d.GroupVersionKind().GroupKind() == kind {
			found = append(found, d)
		}
	}
	return found
}

// Object is the shape of every definition. A status is what a server has added, and defines nothing.
type Object[Spec any] struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
	Status   any               `json:"status"`
}

// Decode reads a value into a struct, and refuses each field that the struct lacks. It is false if the struct cannot be used.
func Decode(value, into any, at Place) bool {
	raw, err := json.Marshal(value)
	var unknown []error
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(raw, into, strictjson.DisallowUnknownFields)
	}
	if mismatch, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		at.Child(mismatch.Field).Refuse("must be %s, not %s", describe(mismatch.Type), mismatch.Value)
	} else if err != nil {
		at.Refuse("%s", err)
	}
	for _, problem := range unknown {
		at := at
		if located, is := errors.AsType[strictjson.FieldError](problem); is {
			at = at.Child(located.FieldPath())
		}
		at.Refuse("is misspelt, or has no counterpart in a Promise; correct or remove it")
	}
	return err == nil
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "a mapping"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	}
	return "a whole number"
}
