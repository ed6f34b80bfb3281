package agent

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fluxcd/pkg/ssa"
	ssautils "github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/names"
)

const (
	defaultNamespace = "default"
	// privateHash starts the hash of a definition that holds a Secret's value.
	privateHash = "private:"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
	configMapKind = schema.GroupKind{Kind: "ConfigMap"}
	crdKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// ref identifies an object on the worker, whatever its version. A cluster-scoped one has no namespace.
type ref struct {
	schema.GroupKind
	namespace, name string
}

func refOf(object *unstructured.Unstructured) ref {
	return ref{object.GroupVersionKind().GroupKind(), object.GetNamespace(), object.GetName()}
}

func (r ref) String() string {
	if r.namespace == "" {
		return r.Kind + " " + r.name
	}
	return r.Kind + " " + r.namespace + "/" + r.name
}

func (r ref) compare(other ref) int {
	return cmp.Or(strings.Compare(r.Group, other.Group), strings.Compare(r.Kind, other.Kind),
		strings.Compare(r.namespace, other.namespace), strings.Compare(r.name, other.name))
}

// holdsOthers is true of the kinds whose deletion takes other objects with it.
func (r ref) holdsOthers() bool { return r.GroupKind == namespaceKind || r.GroupKind == crdKind }

// permanent is true of the Namespaces that the cluster or the agent needs, and of the canaries', which people use too.
func (r ref) permanent() bool {
	return r.GroupKind == namespaceKind && (r.name == defaultNamespace || r.name == systemNamespace || r.name == layout.CanaryNamespace || strings.HasPrefix(r.name, "kube-"))
}

// definition is an object as a placement's files give it. It is never modified.
type definition struct {
	manifest.Object
	// hash is equal for definitions that come to the same object.
	hash string
	// flaw is why the object cannot be sent to the worker.
	flaw   error
	method api.UpdateMethod
}

// ref is where the object goes, given the scope of its kind.
func (d *definition) ref(namespaced bool) ref {
	r := refOf(d.Unstructured)
	if r.namespace = cmp.Or(r.namespace, defaultNamespace); !namespaced {
		r.namespace = ""
	}
	return r
}

// placement is what the store held for one id at one pull. It is never modified.
type placement struct {
	index layout.Index
	// unsettled is set while the index is unreadable, or the files do not match it.
	unsettled bool
	// unparsed is why the files could not be decrypted, or read as objects.
	unparsed error
	// objects are in the order of applying. They may be only some, unless the placement is complete.
	objects []*definition
	// listed has each object under both scopes, so that it can be found without asking the worker.
	listed map[ref]*definition
	seen   time.Time
	// files are kept in ModeDirectory alone, which has no objects.
	files map[string]storedFile
}

// storedFile is a file as its pipeline wrote it.
type storedFile struct {
	content []byte
	// secret is true of a file that was decrypted.
	secret bool
}

func newPlacement(index layout.Index, files map[string][]byte, unsettled bool, now time.Time, edits ...func(*unstructured.Unstructured)) *placement {
	p := &placement{index: index, unsettled: unsettled, listed: map[ref]*definition{}, seen: now}
	var objects []manifest.Object
	objects, p.unparsed = manifest.Parse(files)
	for _, object := range objects {
		for _, edit := range edits {
			edit(object.Unstructured)
		}
		d := define(object)
		p.objects = append(p.objects, d)
		p.listed[d.ref(true)], p.listed[d.ref(false)] = d, d
	}
	slices.SortStableFunc(p.objects, func(a, b *definition) int {
		first, second := a.GroupVersionKind().GroupKind(), b.GroupVersionKind().GroupKind()
		switch {
		case first == second:
			return 0
		case ssa.IsLessThan(first, second):
			return -1
		}
		return 1
	})
	return p
}

// complete tells whether objects is all that the placement wants, so that the rest may go.
func (p *placement) complete() bool { return p != nil && !p.unsettled && p.unparsed == nil }

// define leaves out what the API server sets, which exported objects carry. Flux's
// normalizer is not used, because it drops misspelt fields that the server would refuse.
func define(object manifest.Object) *definition {
	d := &definition{Object: object}
	d.method, d.flaw = methodOf(object.Unstructured)
	delete(object.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, field := range []string{"labels", "annotations"} {
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", field)
		if entries, isMap := value.(map[string]any); value != nil && !isMap {
			d.flaw = fmt.Errorf("metadata.%s must be a mapping", field)
		} else if len(entries) == 0 {
			unstructured.RemoveNestedField(object.Object, "metadata", field)
		}
	}
	ssautils.RemoveCABundleFromCRD(object.Unstructured)
	if object.GroupVersionKind().GroupKind() == secretKind {
		d.flaw = cmp.Or(d.flaw, foldStringData(object.Object))
	}

	// The namespace is part of the ref, and may be left out or be beside the point.
	namespace := object.GetNamespace()
	object.SetNamespace("")
	if d.hash = hashOf(object.Object); len(secretsIn(object.Object)) > 0 {
		d.hash = privateHash + d.hash
	}
	object.SetNamespace(namespace)
	return d
}

// foldStringData moves a Secret's stringData into data, where server-side apply can
// track it. It also refuses the mistakes to which the server would reply with the value.
func foldStringData(secret map[string]any) error {
	data := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		entries, isMap := secret[field].(map[string]any)
		if secret[field] != nil && !isMap {
			return fmt.Errorf("%s must be a mapping", field)
		}
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			value, isText := entries[key].(string)
			if entries[key] != nil && !isText {
				return fmt.Errorf("%s[%s] is not a string; put it in quotes", field, key)
			}
			plain := []byte(value)
			if field == "data" {
				var err error
				if plain, err = base64.StdEncoding.DecodeString(value); err != nil {
					return fmt.Errorf("data[%s] is not base64; encode it, or move it to stringData", key)
				}
			}
			data[key] = base64.StdEncoding.EncodeToString(plain)
		}
		delete(secret, field)
	}
	if len(data) > 0 {
		secret["data"] = data
	}
	return nil
}

func hashOf(content any) string {
	encoded, _ := json.Marshal(content) //nolint:errchkjson // It was decoded from JSON.
	return names.ID(string(encoded))
}
