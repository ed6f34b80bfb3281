package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
)

func (r *reconciler) finalize(ctx context.Context, s *workflow.Subject, promise *api.Promise, paused bool) (ctrl.Result, error) {
	if !kube.Held(s.Object) {
		return ctrl.Result{}, nil
	}
	bindings, err := r.bindings(ctx, s.Owner)
	if err = cmp.Or(err, r.useAppliedVersion(ctx, s, promise, bindings)); err != nil {
		return ctrl.Result{}, err
	}
	unapproved, err := r.checkApproval(ctx, s, promise)
	if err != nil {
		return ctrl.Result{}, err
	}
	if free, err := r.mayGo(ctx, s, bindings); !free {
		return ctrl.Result{}, err
	}
	if s.Unapproved && s.DeletionReadsSpec() {
		if works, err := r.Works(ctx, s.Owner); err != nil {
			return ctrl.Result{}, err
		} else if s.NothingToUndo = len(works) == 0; !s.NothingToUndo {
			unapproved.Message += fmt.Sprintf("\nTo delete without its pipelines reading this spec, restore the earlier one, or annotate the object %s=true", api.SkipDeleteWorkflowAnnotation)
			s.SetReady(unapproved)
			return ctrl.Result{}, s.Save(ctx)
		}
	}
	if done, result, err := r.RunDeleteWorkflow(ctx, s, workflow.Gate{Paused: paused}, loop.Verdict{}); !done || err != nil {
		return result, err
	}
	if done, result, err := r.FinalizeSteps(ctx, s); !done {
		return result, err
	}
	if gone, err := r.RemoveOutput(ctx, s); !gone {
		return ctrl.Result{}, err
	}
	if err := errors.Join(r.RemoveRuns(ctx, s), r.RemoveConnections(ctx, s.Owner), r.removeApprovals(ctx, s.Owner), r.unbind(ctx, bindings)); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, s.Release(ctx)
}

// mayGo reports whether anything of a deleted request may be undone. Until then the status says why not.
func (r *reconciler) mayGo(ctx context.Context, s *workflow.Subject, bindings []api.ResourceBinding) (bool, error) {
	for i := range bindings {
		if err := r.Edit(ctx, &bindings[i], func() { s.Annotate(&bindings[i].ObjectMeta, api.DependsOnAnnotation) }); client.IgnoreNotFound(err) != nil {
			return false, err
		}
	}
	if waiting := cmp.Or(s.Protected(), s.Misannotated()); waiting != (loop.Verdict{}) {
		return false, s.ReportDeletion(ctx, waiting)
	}
	if dependant, found, err := index.Blocker(ctx, r, s.Owner); err != nil {
		return false, err
	} else if found {
		return false, s.ReportDeletion(ctx, loop.Unknown("", index.DependantMessage(dependant)))
	}
	return r.AwaitKept(ctx, s)
}
