package promise

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=list;delete

// finalize undoes a Promise: its delete pipeline runs while its requests still
// exist, and its dependencies go only after the requests that need them.
func (r *reconciler) finalize(ctx context.Context, s *workflow.Subject, paused bool) (ctrl.Result, error) {
	if !kube.Held(s.Object) {
		return ctrl.Result{}, nil
	}
	name := s.Owner.Promise
	served, err := r.serve(ctx, s, false)
	if err != nil && !errors.Is(err, errNotServedYet) {
		return ctrl.Result{}, errors.Join(err, s.ReportDeletion(ctx, loop.False("", err.Error())))
	}
	kind := r.kinds.Of(name)
	var requests []*request.Cached
	if served != nil && kind != nil {
		if !kind.Synced() {
			return ctrl.Result{}, r.reportUnlisted(ctx, s, kind)
		}
		requests = kind.Requests()
	}

	if waiting := cmp.Or(s.Protected(), protecting(requests)); waiting != (loop.Verdict{}) {
		return ctrl.Result{}, s.ReportDeletion(ctx, waiting)
	}
	gate := workflow.Gate{Paused: paused, Held: slices.ContainsFunc(requests, isConfiguring)}
	held := loop.Unknown(api.DeletingReason, "Waiting for the configure pipelines of its requests to end")
	if done, result, err := r.RunDeleteWorkflow(ctx, s, gate, held); !done || err != nil {
		return result, err
	}
	if len(requests) > 0 {
		return ctrl.Result{}, errors.Join(r.removeRequests(ctx, kind, requests), s.ReportDeletion(ctx, awaiting(requests)))
	}
	if left, err := r.removeStrayWorks(ctx, name); err != nil || left != nil {
		if left != nil {
			err = errors.Join(err, s.ReportDeletion(ctx, loop.Unknown("", "Waiting for "+r.Describe(left)+", whose request has gone")))
		}
		return ctrl.Result{}, err
	}
	if done, result, err := r.FinalizeSteps(ctx, s); !done {
		return result, err
	}
	if gone, err := r.RemoveOutput(ctx, s); !gone {
		return ctrl.Result{}, err
	}
	// The controller runs until the CRD has gone, for any request that slipped in meanwhile.
	if served, err = r.servedBy(ctx, r.Live, s); err != nil {
		return ctrl.Result{}, err
	} else if served != nil {
		return ctrl.Result{}, r.Remove(ctx, served)
	}
	r.kinds.Stop(name)
	if err := errors.Join(r.RemoveRuns(ctx, s), r.removeRevisions(ctx, name)); err != nil {
		return ctrl.Result{}, err
	}
	if err := r.RemoveAll(ctx, client.MatchingLabels{api.PromiseNameLabel: name}, append(kube.RoleLists(), &corev1.ServiceAccountList{}, &corev1.ConfigMapList{})...); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, s.Release(ctx)
}

// reportUnlisted says why a Promise's requests are not known yet, if that is more than a matter of time.
func (r *reconciler) reportUnlisted(ctx context.Context, s *workflow.Subject, kind *request.Kind) error {
	// All of them, since a conversion webhook is called only for those that are stored at another version.
	_, err := r.Dynamic.Resource(kind.Resource).List(ctx, metav1.ListOptions{})
	if err == nil {
		return nil
	}
	cause := fmt.Sprintf("Its requests cannot be listed, and so cannot be deleted; if the API has a conversion webhook, bring that back: %v", err)
	return errors.Join(err, s.ReportDeletion(ctx, loop.False("", cause)))
}

// removeStrayWorks deletes the output of requests that went without their finalizer, and gives a Work that is still there.
func (r *reconciler) removeStrayWorks(ctx context.Context, promise string) (*api.Work, error) {
	var works api.WorkList
	err := r.Live.List(ctx, &works, client.MatchingLabels{api.PromiseNameLabel: promise, api.WorkTypeLabel: api.WorkTypeResource})
	if err != nil || len(works.Items) == 0 {
		return nil, err
	}
	for i := range works.Items {
		err = errors.Join(err, r.Remove(ctx, &works.Items[i]))
	}
	return &works.Items[0], err
}

// protecting names a request that keeps all of a Promise from being undone, if there is one.
func protecting(requests []*request.Cached) loop.Verdict {
	var protected []string
	for _, one := range requests {
		if one.Protected {
			protected = append(protected, one.Namespace+"/"+one.Name)
		}
	}
	if len(protected) == 0 {
		return loop.Verdict{}
	}
	return loop.False("", fmt.Sprintf("Waiting for request %s to go: It is protected; to let it go, remove its annotation %s", slices.Min(protected), api.ProtectedAnnotation))
}

func isConfiguring(one *request.Cached) bool { return one.Configuring }

func (r *reconciler) removeRequests(ctx context.Context, kind *request.Kind, requests []*request.Cached) error {
	for _, one := range requests {
		if one.GetDeletionTimestamp() != nil {
			continue
		}
		err := r.Dynamic.Resource(kind.Resource).Namespace(one.GetNamespace()).Delete(ctx, one.GetName(), metav1.DeleteOptions{})
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// awaiting names one request that is left, a failing one if there is any, and what that waits for.
func awaiting(requests []*request.Cached) loop.Verdict {
	var verdicts []loop.Verdict
	for _, one := range requests {
		verdict := loop.Unknown("", fmt.Sprintf("Waiting for request %s/%s to go", one.GetNamespace(), one.GetName()))
		if ready := one.Verdict; ready != nil && one.GetDeletionTimestamp() != nil && ready.ObservedGeneration == one.GetGeneration() {
			verdict.Status, verdict.Message = ready.Status, verdict.Message+": "+ready.Message
		}
		verdicts = append(verdicts, verdict)
	}
	return slices.MinFunc(verdicts, func(a, b loop.Verdict) int {
		// False sorts before Unknown.
		return cmp.Or(cmp.Compare(a.Status, b.Status), cmp.Compare(a.Message, b.Message))
	})
}
