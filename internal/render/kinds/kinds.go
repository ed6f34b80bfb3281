// Package kinds knows, with no API server to ask, which types there are: those of Kubernetes, and those that some objects declare or have.
package kinds

import (
	"cmp"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/kustomize/kyaml/openapi"
	kyaml "sigs.k8s.io/kustomize/kyaml/yaml"
)

// Type is a kind at one version.
type Type struct {
	schema.GroupVersionKind
	Plural     string
	Namespaced bool
	ShortNames []string
}

// Catalogue is a set of types. Its zero value has those of Kubernetes.
type Catalogue struct {
	learnt map[schema.GroupVersionKind]Type
}

// shortNames are those that scripts give kubectl. Only an API server's discovery has them.
var shortNames = map[string]string{
	"ConfigMap": "cm", "CronJob": "cj", "CustomResourceDefinition": "crd crds", "DaemonSet": "ds", "Deployment": "deploy", "Ingress": "ing",
	"Namespace": "ns", "NetworkPolicy": "netpol", "Node": "no", "PersistentVolume": "pv", "PersistentVolumeClaim": "pvc", "Pod": "po",
	"ReplicaSet": "rs", "ResourceQuota": "quota", "Service": "svc", "ServiceAccount": "sa", "StatefulSet": "sts", "StorageClass": "sc",
}

var builtIn = sync.OnceValue(func() map[schema.GroupVersionKind]Type {
	types, scheme := map[schema.GroupVersionKind]Type{}, runtime.NewScheme()
	utilruntime.Must(errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme)))
	for kind := range scheme.AllKnownTypes() {
		blank, _ := scheme.New(kind)
		if _, isObject := blank.(metav1.Object); isObject {
			known := guess(kind, !openapi.IsCertainlyClusterScoped(kyaml.TypeMeta{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind}))
			known.ShortNames = strings.Fields(shortNames[kind.Kind])
			types[kind] = known
		}
	}
	return types
})

func guess(kind schema.GroupVersionKind, namespaced bool) Type {
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return Type{GroupVersionKind: kind, Plural: plural.Resource, Namespaced: namespaced}
}

// Learn takes in an object's type, and those that it declares if it is a CRD.
func (c *Catalogue) Learn(object *unstructured.Unstructured) Type {
	kind := object.GroupVersionKind()
	var crd apiextensionsv1.CustomResourceDefinition
	if kind.GroupKind() == apiextensionsv1.Kind("CustomResourceDefinition") && runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) == nil {
		c.Declare(&crd)
	}
	known, found := c.ByKind(kind)
	if !found {
		known = guess(kind, object.GetNamespace() != "")
		c.Add(known)
	}
	return known
}

// Declare takes in the types of a CRD.
func (c *Catalogue) Declare(crd *apiextensionsv1.CustomResourceDefinition) {
	for _, version := range crd.Spec.Versions {
		kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
		c.Add(Type{kind, crd.Spec.Names.Plural, crd.Spec.Scope != apiextensionsv1.ClusterScoped, crd.Spec.Names.ShortNames})
	}
}

// Add takes in one type. Its plural is guessed if it is not known.
func (c *Catalogue) Add(known Type) {
	earlier, _ := c.ByKind(known.GroupVersionKind)
	known.Plural = cmp.Or(known.Plural, earlier.Plural, guess(known.GroupVersionKind, known.Namespaced).Plural)
	if c.learnt == nil {
		c.learnt = map[schema.GroupVersionKind]Type{}
	}
	c.learnt[known.GroupVersionKind] = known
}

// ByKind finds a type.
func (c *Catalogue) ByKind(kind schema.GroupVersionKind) (Type, bool) {
	known, found := c.learnt[kind]
	if !found {
		known, found = builtIn()[kind]
	}
	return known, found
}

// ByResource finds a type by its plural.
func (c *Catalogue) ByResource(resource schema.GroupVersionResource) (Type, bool) {
	for _, types := range []map[schema.GroupVersionKind]Type{c.learnt, builtIn()} {
		for _, known := range types {
			if known.GroupVersion().WithResource(known.Plural) == resource {
				return known, true
			}
		}
	}
	return Type{}, false
}

// All lists the types in order.
func (c *Catalogue) All() []Type {
	all := maps.Clone(builtIn())
	maps.Copy(all, c.learnt)
	return slices.SortedFunc(maps.Values(all), func(a, b Type) int { return cmp.Compare(a.String(), b.String()) })
}

// Key tells objects apart, whatever their version.
type Key struct {
	schema.GroupKind
	Namespace, Name string
}

// Compare orders keys by namespace and name.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Namespace, other.Namespace), cmp.Compare(k.Name, other.Name))
}

// Place learns an object's type, and gives it the namespace that an API server would, which is usual if it names none.
func (c *Catalogue) Place(object *unstructured.Unstructured, usual string) Key {
	known, namespace := c.Learn(object), ""
	if known.Namespaced {
		namespace = cmp.Or(object.GetNamespace(), usual)
	}
	object.SetNamespace(namespace)
	return Key{known.GroupKind(), namespace, object.GetName()}
}

// FoldStringData does to a Secret what an API server does on storing it.
func FoldStringData(object *unstructured.Unstructured) {
	if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
		return
	}
	values, _, _ := unstructured.NestedStringMap(object.Object, "stringData")
	if delete(object.Object, "stringData"); object.Object["data"] == nil {
		delete(object.Object, "data")
	}
	for key, value := range values {
		_ = unstructured.SetNestedField(object.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", key) // A server refuses data that is no map.
	}
}
