package workflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

// Subject is a Promise or a request during one reconcile. Its status is edited
// in memory, and Save writes what changed.
type Subject struct {
	Owner pipelines.Owner
	// Object is kept as the API server last returned it.
	Object *unstructured.Unstructured
	Terms
	Status api.WorkflowStatus
	// Input, if set, gives what pipelines read in place of the object.
	Input func(*unstructured.Unstructured) *unstructured.Unstructured
	// Output, if set, gives the object's status with the fields of pipelines that know another version of the API.
	Output func(object *unstructured.Unstructured, fields map[string]any) map[string]any

	// Unapproved is true while a request's spec is held for approval, and NothingToUndo if such a request is deleted with no output.
	Unapproved, NothingToUndo bool
	// Cleared is what a request's Works record of its spec, if that is free to run.
	Cleared string
	Staging Staging

	wishes wishes
	// checkpointed is the checkpoint that this reconcile has stored, which the cache may not show yet.
	checkpointed string
	// saved is Status as Object holds it.
	saved api.WorkflowStatus
	// fields are top-level keys of the status to replace, beside those of Status. nil removes one.
	fields   map[string]any
	events   []loop.Verdict
	onSaved  []func()
	plural   string
	endpoint dynamic.ResourceInterface
	engine   *Engine
}

// NewSubject takes charge of object, which is served as resource and belongs to promise. Its terms are the Promise's current ones.
func (e *Engine) NewSubject(object *unstructured.Unstructured, resource schema.GroupVersionResource, promise *api.Promise) (*Subject, error) {
	s, err := e.subject(object, resource.Resource, promise)
	s.endpoint = e.Dynamic.Resource(resource).Namespace(object.GetNamespace())
	return s, err
}

// subject gives one that cannot reach a cluster.
func (e *Engine) subject(object *unstructured.Unstructured, plural string, promise *api.Promise) (*Subject, error) {
	s := &Subject{Owner: pipelines.Owner{Promise: promise.Name}, Object: object, engine: e, fields: map[string]any{}, plural: plural}
	s.Terms, _ = e.TermsAt(promise, nil, promise.CurrentVersion())
	var err error
	s.Status, err = StatusOf(object)
	s.saved = *s.Status.DeepCopy()
	// The schema's default, which stands until the first status is saved, is dated 1970.
	s.Status.Conditions = slices.DeleteFunc(s.Status.Conditions, func(condition metav1.Condition) bool {
		return condition.Type == meta.ReconcilingCondition && condition.LastTransitionTime.Unix() == 0
	})
	if object.GetNamespace() != "" {
		s.Owner.Namespace, s.Owner.Name, s.wishes = object.GetNamespace(), object.GetName(), wishesOf(object, promise)
		// Output never changes sides, so the label counts only before the first run.
		if record := &s.Status.Troth.Workflow; record.Action == "" {
			record.DryRun = Labelled(object, api.DryRunLabel)
		}
	}
	return s, err
}

// IsDryRun reports whether the subject is a request whose output goes only to a dry-run Destination.
func (s *Subject) IsDryRun() bool { return s.Status.Troth.Workflow.DryRun && !s.Owner.IsPromise() }

// StatusOf reads the platform's part of the status of a Promise or request.
func StatusOf(object *unstructured.Unstructured) (api.WorkflowStatus, error) {
	var status api.WorkflowStatus
	fields, _ := object.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status); err != nil {
		return status, fmt.Errorf("reading the status: %w", err)
	}
	return status, nil
}

// Field gives a top-level key of the status as it was last saved, if that is text.
func (s *Subject) Field(key string) string {
	value, _, _ := unstructured.NestedString(s.Object.Object, "status", key)
	return value
}

// SetField replaces a top-level key of the status that Status does not have. nil removes it.
func (s *Subject) SetField(key string, value any) { s.fields[key] = value }

// Save patches the status, unless nothing changed. It fails with a conflict if
// anyone, such as a pipeline's SDK, has written since the object was read.
func (s *Subject) Save(ctx context.Context) error {
	edited, err := s.edited()
	if err != nil {
		return err
	}
	read := s.Object.GetResourceVersion()
	if err := s.patch(ctx, edited, "status"); err != nil {
		return err
	}
	// Whatever was announced on the way, a status that ends up as it was is no news.
	if s.Object.GetResourceVersion() != read {
		s.tell()
	}
	s.noteSaved()
	return nil
}

// edited is a copy of Object with the status that Save would write.
func (s *Subject) edited() (*unstructured.Unstructured, error) {
	edited := s.Object.DeepCopy()
	status, err := s.statusWithFields(edited)
	if err != nil {
		return nil, err
	}
	if !equality.Semantic.DeepEqual(s.Status, s.saved) {
		shared, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.Status)
		if err != nil {
			return nil, err
		}
		for _, key := range pipelines.SharedStatusKeys() {
			delete(status, key)
		}
		status = merged(status, shared)
	}
	edited.Object["status"] = status
	return edited, nil
}

func (s *Subject) noteSaved() {
	for _, stored := range s.onSaved {
		stored()
	}
	s.saved, s.events, s.onSaved = *s.Status.DeepCopy(), nil, nil
	clear(s.fields)
}

// statusWithFields gives the status of a copy of Object, with the fields that have been set since it was saved.
func (s *Subject) statusWithFields(object *unstructured.Unstructured) (map[string]any, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&s.fields)
	if s.Output != nil && len(fields) > 0 {
		return s.Output(object, fields), err
	}
	status, _ := object.Object["status"].(map[string]any)
	return merged(status, fields), err
}

// EditMetadata patches the labels and finalizers that change changes, if any.
func (s *Subject) EditMetadata(ctx context.Context, change func(client.Object)) error {
	edited := s.Object.DeepCopy()
	change(edited)
	return s.patch(ctx, edited)
}

func (s *Subject) patch(ctx context.Context, edited *unstructured.Unstructured, subresource ...string) error {
	// Only one part can differ, and comparing the others would cost more than the rest of a reconcile.
	part := cmp.Or(strings.Join(subresource, ""), "metadata")
	if reflect.DeepEqual(s.Object.Object[part], edited.Object[part]) {
		return nil
	}
	only := func(object *unstructured.Unstructured) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{part: object.Object[part]}}
	}
	patch, err := client.MergeFrom(only(s.Object)).Data(only(edited))
	if err != nil || string(patch) == "{}" {
		return err
	}
	if patch, err = jsonpatch.MergeMergePatches(patch, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q}}`, s.Object.GetResourceVersion())); err != nil {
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

// AsksForRun reports whether a label is one that Troth removes once it has started a run.
func AsksForRun(label string) bool {
	return label == api.ManualReconciliationLabel || label == api.ReconcileResourcesLabel || label == runFromStartLabel
}

func (s *Subject) runID(run int64) string {
	return pipelines.RunID(s.Object.GetUID(), run)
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
