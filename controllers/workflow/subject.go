package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// Subject is a Promise or a request during one reconcile. Its status is edited
// in memory, and Save writes what changed.
type Subject struct {
	Owner pipelines.Owner
	// Object is kept as the API server last returned it.
	Object     *unstructured.Unstructured
	Definition *definition.Definition
	// Version is the Promise's.
	Version string
	Status  api.WorkflowStatus

	// saved is Status as Object holds it.
	saved api.WorkflowStatus
	// fields are top-level keys of the status to replace, beside those of Status. nil removes one.
	fields   map[string]any
	plural   string
	endpoint dynamic.ResourceInterface
}

// NewSubject takes charge of object, which is served as resource and belongs to promise.
func (e *Engine) NewSubject(object *unstructured.Unstructured, resource schema.GroupVersionResource, promise *api.Promise) (*Subject, error) {
	s := &Subject{
		Owner: pipelines.Owner{Promise: promise.Name}, Object: object,
		Definition: e.Definitions.Of(promise), Version: promise.Labels[api.PromiseVersionLabel],
		fields: map[string]any{}, plural: resource.Resource, endpoint: e.Dynamic.Resource(resource).Namespace(object.GetNamespace()),
	}
	if object.GetNamespace() != "" {
		s.Owner.Namespace, s.Owner.Name = object.GetNamespace(), object.GetName()
	}
	var err error
	s.Status, err = StatusOf(object)
	s.saved = *s.Status.DeepCopy()
	return s, err
}

// StatusOf reads the platform's part of the status of a Promise or request.
func StatusOf(object *unstructured.Unstructured) (api.WorkflowStatus, error) {
	var status api.WorkflowStatus
	fields, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		return status, fmt.Errorf("reading the status: %w", err)
	}
	return status, nil
}

// SetField replaces a top-level key of the status that Status does not have. nil removes it.
func (s *Subject) SetField(key string, value any) { s.fields[key] = value }

// Save patches the status, unless nothing changed. It fails with a conflict if
// anyone, such as a pipeline's SDK, has written since the object was read.
func (s *Subject) Save(ctx context.Context) error {
	edited := s.Object.DeepCopy()
	status, _ := edited.Object["status"].(map[string]any)
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.fields)
	if err != nil {
		return err
	}
	status = merged(status, fields)
	if !equality.Semantic.DeepEqual(s.Status, s.saved) {
		shared, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.Status)
		if err != nil {
			return err
		}
		for _, key := range pipelines.SharedStatusKeys() {
			delete(status, key)
		}
		status = merged(status, shared)
	}
	edited.Object["status"] = status
	if err := s.patch(ctx, edited, "status"); err != nil {
		return err
	}
	s.saved = *s.Status.DeepCopy()
	clear(s.fields)
	return nil
}

// EditMetadata patches the labels and finalizers that change changes, if any.
func (s *Subject) EditMetadata(ctx context.Context, change func(client.Object)) error {
	edited := s.Object.DeepCopy()
	change(edited)
	return s.patch(ctx, edited)
}

func (s *Subject) patch(ctx context.Context, edited *unstructured.Unstructured, subresource ...string) error {
	if patch, err := client.MergeFrom(s.Object).Data(edited); err != nil || string(patch) == "{}" {
		return err
	}
	patch, err := client.MergeFromWithOptions(s.Object, client.MergeFromWithOptimisticLock{}).Data(edited)
	if err != nil {
		return err
	}
	written, err := s.endpoint.Patch(ctx, s.Object.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}, subresource...)
	if err != nil {
		return err
	}
	s.Object.Object = written.Object
	return nil
}

func merged(base, changes map[string]any) map[string]any {
	result := map[string]any{}
	maps.Copy(result, base)
	maps.Copy(result, changes)
	maps.DeleteFunc(result, func(_ string, value any) bool { return value == nil })
	return result
}

// Labelled reports whether object has a control label.
func Labelled(object metav1.Object, label string) bool { return object.GetLabels()[label] == "true" }

// SetLabel sets a label, or with an empty value removes it.
func SetLabel(object metav1.Object, key, value string) {
	labels := object.GetLabels()
	if labels[key] == value {
		return
	}
	if value == "" {
		delete(labels, key)
	} else {
		labels = maps.Collect(maps.All(labels))
		labels[key] = value
	}
	object.SetLabels(labels)
}

func (s *Subject) action() api.WorkflowAction {
	if s.Object.GetDeletionTimestamp() != nil {
		return api.ActionDelete
	}
	return api.ActionConfigure
}

// inputs hashes everything whose change runs the workflow again. Generations
// would not do: deletion raises one, and a restore resets it.
func (s *Subject) inputs() string {
	if s.Owner.IsPromise() {
		return s.Definition.Hash
	}
	declared := maps.Clone(s.Object.Object)
	for _, key := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(declared, key)
	}
	encoded, _ := json.Marshal(declared) //nolint:errchkjson // It was decoded from JSON.
	return names.ID(s.Definition.Hash, s.Version, string(encoded))
}

// namespace is where the subject's next run takes place.
func (s *Subject) namespace() string {
	switch {
	case s.Definition.PipelineNamespace != "":
		return s.Definition.PipelineNamespace
	case s.Owner.IsPromise():
		return api.SystemNamespace
	}
	return s.Owner.Namespace
}

// ref identifies the latest run.
func (s *Subject) ref() pipelines.Ref {
	progress := s.Status.Troth.Workflow
	return pipelines.Ref{ID: progress.Run, Owner: s.Owner, Namespace: progress.Namespace}
}
