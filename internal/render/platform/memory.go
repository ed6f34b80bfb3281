package platform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/troth-platform/troth/internal/render/kinds"
	"github.com/troth-platform/troth/lib/names"
)

// maxObjects bounds what containers can create.
const maxObjects = 10_000

// Memory is a Backend with no cluster behind it. It neither defaults nor validates what is written.
type Memory struct {
	lock    sync.Mutex
	types   kinds.Catalogue
	objects map[kinds.Key]*unstructured.Unstructured
}

// NewMemory serves the types, which it takes charge of, and those of the objects. Objects that name no namespace are in namespace.
func NewMemory(served kinds.Catalogue, objects []*unstructured.Unstructured, namespace string) *Memory {
	m := &Memory{types: served, objects: map[kinds.Key]*unstructured.Unstructured{}}
	for _, object := range objects {
		m.put(object.DeepCopy(), namespace)
	}
	return m
}

func (m *Memory) put(object *unstructured.Unstructured, namespace string) {
	kinds.FoldStringData(object)
	m.objects[m.types.Place(object, namespace)] = object
}

// Grants implements Backend. Nothing says what such an account may do, so it may do anything.
func (*Memory) Grants(types.NamespacedName, Call) (bool, error) { return true, nil }

// Secret implements Backend.
func (m *Memory) Secret(_ context.Context, key types.NamespacedName) (*corev1.Secret, error) {
	m.lock.Lock()
	defer m.lock.Unlock()
	found, secret := m.objects[kinds.Key{GroupKind: schema.GroupKind{Kind: "Secret"}, Namespace: key.Namespace, Name: key.Name}], &corev1.Secret{}
	if found == nil {
		return nil, apierrors.NewNotFound(corev1.Resource("secrets"), key.Name)
	}
	return secret, runtime.DefaultUnstructuredConverter.FromUnstructured(found.Object, secret)
}

// Serve implements Backend.
func (m *Memory) Serve(w http.ResponseWriter, call Call) {
	m.lock.Lock()
	defer m.lock.Unlock()
	code, act := http.StatusOK, m.act
	if !call.Info.IsResourceRequest {
		act = m.discover
	} else if call.Info.Verb == "create" {
		code = http.StatusCreated
	}
	if answer, err := act(call); err != nil {
		refuse(w, err)
	} else {
		reply(w, code, answer)
	}
}

func (m *Memory) act(call Call) (any, error) {
	info, resource := call.Info, call.resource()
	known, served := m.types.ByResource(resource)
	key := kinds.Key{GroupKind: known.GroupKind(), Name: info.Name}
	if known.Namespaced {
		key.Namespace = info.Namespace
	}
	switch object := m.objects[key]; {
	case info.Verb == "list":
		return m.list(known, resource, call)
	case info.Verb == "create", object == nil && served && call.format() == string(types.ApplyYAMLPatchType):
		return m.create(call)
	case object == nil:
		return nil, apierrors.NewNotFound(resource.GroupResource(), info.Name)
	case info.Verb == "get":
		return object, nil
	case info.Verb == "delete":
		delete(m.objects, key)
		return object, nil
	default:
		edited, err := edit(object, call)
		if err != nil {
			return nil, err
		}
		edited.SetGroupVersionKind(known.GroupVersionKind)
		edited.SetNamespace(key.Namespace)
		edited.SetName(key.Name)
		m.put(edited, key.Namespace)
		return edited, nil
	}
}

func (m *Memory) create(call Call) (any, error) {
	object, err := edit(&unstructured.Unstructured{Object: map[string]any{}}, call)
	if err != nil {
		return nil, err
	}
	if known, served := m.types.ByResource(call.resource()); served {
		object.SetGroupVersionKind(known.GroupVersionKind)
	}
	if object.GetName() == "" && object.GetGenerateName() != "" {
		object.SetName(object.GetGenerateName() + names.Hash5(strconv.Itoa(len(m.objects))))
	}
	object.SetNamespace(call.Info.Namespace)
	switch {
	case object.GetKind() == "" || object.GetName() == "":
		return nil, errors.New("an object needs a kind and a name")
	case m.objects[m.types.Place(object, call.Info.Namespace)] != nil:
		return nil, apierrors.NewAlreadyExists(call.resource().GroupResource(), object.GetName())
	case len(m.objects) >= maxObjects:
		return nil, fmt.Errorf("a render keeps at most %d objects; run this pipeline in a sandbox", maxObjects)
	}
	m.put(object, call.Info.Namespace)
	return object, nil
}

// list is empty for a type that is not known, since the platform may well serve it.
func (m *Memory) list(known kinds.Type, resource schema.GroupVersionResource, call Call) (any, error) {
	byLabel, err := labels.Parse(call.URL.Query().Get("labelSelector"))
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(call.URL.Query().Get("fieldSelector"))
	if err != nil {
		return nil, err
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(resource.GroupVersion().WithKind(known.Kind + "List"))
	for _, key := range slices.SortedFunc(maps.Keys(m.objects), kinds.Key.Compare) {
		object, selectable := m.objects[key], fields.Set{}
		for _, asked := range byField.Requirements() {
			selectable[asked.Field], _, _ = unstructured.NestedString(object.Object, strings.Split(asked.Field, ".")...)
		}
		if key.GroupKind == known.GroupKind() && slices.Contains([]string{metav1.NamespaceAll, key.Namespace}, call.Info.Namespace) &&
			byLabel.Matches(labels.Set(object.GetLabels())) && byField.Matches(selectable) {
			list.Items = append(list.Items, *object)
		}
	}
	return list, nil
}
