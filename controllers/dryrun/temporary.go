package dryrun

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/pipelines"
)

func temporaryName(run *api.DryRun) string { return request.TemporaryName(run) }

func temporaryOwner(run *api.DryRun) pipelines.Owner {
	return pipelines.Owner{Promise: run.Spec.PromiseRef.Name, Namespace: run.Namespace, Name: temporaryName(run)}
}

// target is the request that a DryRun stands for.
func target(run *api.DryRun) pipelines.Owner {
	ref := run.Spec.ResourceRequestRef
	return pipelines.Owner{Promise: run.Spec.PromiseRef.Name, Namespace: cmp.Or(ref.Namespace, run.Namespace), Name: ref.Name}
}

// start creates the temporary request.
func (r *reconciler) start(ctx context.Context, run *api.DryRun) (progress, error) {
	var promise api.Promise
	if err := r.Get(ctx, client.ObjectKey{Name: run.Spec.PromiseRef.Name}, &promise, client.UnsafeDisableDeepCopy); err != nil {
		return progress{}, err
	}
	kind := r.kinds.Of(promise.Name)
	if kind == nil {
		return progress{completed: loop.Unknown(api.PromiseUnavailableReason, "Waiting for the Promise's API to be served"), recheck: servingRecheck}, nil
	}
	if err := r.Edit(ctx, run, func() { metav1.SetMetaDataAnnotation(&run.ObjectMeta, promiseAnnotation, promise.Name) }); err != nil {
		return progress{}, err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&struct {
		APIVersion string               `json:"apiVersion"`
		Kind       string               `json:"kind"`
		Metadata   metav1.ObjectMeta    `json:"metadata"`
		Spec       runtime.RawExtension `json:"spec"`
	}{kind.Resource.GroupVersion().String(), promise.Status.Kind, madeFor(run, api.DryRunOwnerLabel, temporaryName(run)), run.Spec.Resource})
	if err != nil {
		return progress{}, err
	}
	// A misspelt field that was dropped in silence would preview as "no change".
	strict := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
	switch _, err := r.Dynamic.Resource(kind.Resource).Namespace(run.Namespace).Create(ctx, &unstructured.Unstructured{Object: fields}, strict); {
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
		return progress{completed: loop.False(invalidRequestReason, fmt.Sprintf("The API of Promise %s refuses spec.resource: %v", promise.Name, err))}, nil
	case apierrors.IsAlreadyExists(err):
		return progress{}, fmt.Errorf("another request has the name %s, which the temporary one needs; give the DryRun another name", temporaryName(run))
	case err != nil:
		return progress{}, fmt.Errorf("creating the temporary request: %w", err)
	}
	return progress{completed: aboutToRun}, nil
}

var aboutToRun = loop.Unknown(runningReason, "The pipelines are about to run")

// standing holds once a temporary request's pipelines have run and their output is written. Until then it is the DryRun's Completed.
func standing(temporary *unstructured.Unstructured) (loop.Verdict, error) {
	status, err := workflow.StatusOf(temporary)
	if err != nil {
		return loop.Verdict{}, err
	}
	ready, pipeline := status.Troth.Ready, workflow.Current(&status)
	steps := workflow.ReachedSteps(&status)
	failed := slices.IndexFunc(steps, func(step api.StepStatus) bool { return step.Reason == api.PipelineFailedReason })
	switch {
	case temporary.GetDeletionTimestamp() != nil:
		return loop.Unknown(runningReason, "The temporary request is being deleted, and is made again once it has gone"), nil
	case ready == nil || ready.ObservedGeneration != temporary.GetGeneration():
		return aboutToRun, nil
	case pipeline != nil && pipeline.Phase == api.PipelineFailed:
		return loop.False(api.PipelineFailedReason, fmt.Sprintf("The pipeline %q failed: %s", pipeline.Name, status.Troth.Workflow.Cause)), nil
	case failed >= 0:
		return loop.False(api.PipelineFailedReason, steps[failed].Message), nil
	case pipeline == nil && status.ObservedGeneration == temporary.GetGeneration() && apimeta.IsStatusConditionTrue(status.Conditions, api.WorksSucceededCondition):
		return loop.True(ready.Reason, ready.Message), nil
	}
	return loop.Unknown(runningReason, ready.Message), nil
}

// partialSteps gives, by pipeline, what a temporary request's compositions and hooks would ask a worker.
func partialSteps(temporary *unstructured.Unstructured) map[string]string {
	status, _ := workflow.StatusOf(temporary)
	partial := map[string]string{}
	for _, step := range status.Troth.Steps {
		partial[step.Name] = step.Message
	}
	return partial
}
