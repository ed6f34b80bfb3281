package work

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

// withSiblings gives a Work and, while it moves, its request's others, since they leave a Destination together.
func (r *reconciler) withSiblings(ctx context.Context, key client.ObjectKey) []ctrl.Request {
	var work api.Work
	if r.Get(ctx, key, &work, client.UnsafeDisableDeepCopy) != nil || work.Annotations[api.MovesAnnotation] == "" {
		return []ctrl.Request{{NamespacedName: key}}
	}
	owner, _ := index.OwnerOf(&work)
	return loop.Requests(ctx, r, &api.WorkList{}, index.WorksOf(owner))
}

func (r *reconciler) worksWhere(ctx context.Context, affected func(*api.Work) bool) (requests []ctrl.Request) {
	var works api.WorkList
	if err := r.List(ctx, &works, client.UnsafeDisableDeepCopy); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Listing the Works that a change affects")
	}
	for i := range works.Items {
		if work := &works.Items[i]; affected(work) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(work)})
		}
	}
	return requests
}

// affectedBy leaves out the output of requests that has settled elsewhere.
func (r *reconciler) affectedBy(ctx context.Context, destination client.Object) []ctrl.Request {
	return r.worksWhere(ctx, func(work *api.Work) bool {
		return !settledElsewhere(work, destination.GetName()) || r.books.isRestless(client.ObjectKeyFromObject(work))
	})
}

func settledElsewhere(work *api.Work, destination string) bool {
	if work.Spec.ResourceName == "" || work.Status.ObservedGeneration != work.Generation {
		return false
	}
	for _, placed := range work.Status.Destinations {
		if !placed.Ready || placed.Name == destination {
			return false
		}
	}
	return true
}

// promiseChanged wakes the Works that read what has changed.
func (r *reconciler) promiseChanged(ctx context.Context, before, after *api.Promise) {
	var requests []ctrl.Request
	if !equality.Semantic.DeepEqual(before.Spec.Placement, after.Spec.Placement) {
		requests = r.worksWhere(ctx, func(work *api.Work) bool { return work.Spec.PromiseName == after.Name })
	}
	if !equality.Semantic.DeepEqual(stageOf(before), stageOf(after)) {
		requests = append(requests, loop.Requests(ctx, r, &api.WorkList{}, index.WorksOf(pipelines.Owner{Promise: after.Name}))...)
	}
	for _, request := range requests {
		r.books.waker.Wake(request.NamespacedName)
	}
}
