package request

import (
	"fmt"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
)

// Cached is a request in the manager's cache: what is read of all requests at once, and the whole as JSON,
// which takes a fraction of the memory that maps would. It must not be changed.
type Cached struct {
	// Its metadata has no labels, annotations or finalizers.
	metav1.PartialObjectMetadata
	DryRun, Protected bool
	// Version is the one that it last started at, and Destinations are where its output is.
	Version      string
	Destinations []string
	// Sound is true if its last workflow has succeeded and all its output is ready, whatever holds it now.
	Sound bool
	// Configuring is true while a configure pipeline runs.
	Configuring bool
	// Finished is the generation whose workflow last succeeded.
	Finished int64
	// Verdict is Troth's, and Ready the condition, which may be a pipeline's. Either may be nil.
	Verdict, Ready *metav1.Condition

	encoded string
}

// compact is the informer's transform, which may be given its own result.
func compact(item any) (any, error) {
	request, isWhole := item.(*unstructured.Unstructured)
	if !isWhole {
		return item, nil
	}
	request.SetManagedFields(nil)
	encoded, err := request.MarshalJSON()
	if err != nil {
		return nil, fmt.Errorf("caching request %s/%s: %w", request.GetNamespace(), request.GetName(), err)
	}
	// Its controller reports a status that cannot be read.
	status, _ := workflow.StatusOf(request)
	cached := &Cached{
		DryRun:      workflow.Labelled(request, api.DryRunLabel),
		Configuring: status.Troth.Workflow.Action == api.ActionConfigure && workflow.Phase(&status) == api.PipelineRunning,
		Finished:    status.ObservedGeneration, Verdict: status.Troth.Ready, Ready: apimeta.FindStatusCondition(status.Conditions, meta.ReadyCondition).DeepCopy(),
		Protected: api.IsProtected(request.GetAnnotations()), Version: ran(request), encoded: string(encoded),
	}
	cached.Sound = workflow.Phase(&status) == api.PipelineSucceeded
	for _, placed := range status.Troth.Destinations {
		cached.Sound = cached.Sound && placed.Ready
		if placed.Name != "" {
			cached.Destinations = append(cached.Destinations, placed.Name)
		}
	}
	cached.ObjectMeta = metav1.ObjectMeta{
		Namespace: request.GetNamespace(), Name: request.GetName(), UID: request.GetUID(), ResourceVersion: request.GetResourceVersion(),
		Generation: request.GetGeneration(), CreationTimestamp: request.GetCreationTimestamp(), DeletionTimestamp: request.GetDeletionTimestamp(),
		OwnerReferences: request.GetOwnerReferences(),
	}
	return cached, nil
}

// whole gives the request, which is the caller's to change.
func (c *Cached) whole() (*unstructured.Unstructured, error) {
	request := &unstructured.Unstructured{}
	return request, request.UnmarshalJSON([]byte(c.encoded))
}
