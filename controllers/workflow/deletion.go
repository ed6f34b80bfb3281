package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
)

// RunDeleteWorkflow is the first step of deleting a subject. It reports whether
// the next may follow; until then the status says why not. held is the verdict
// for a workflow that the Gate keeps waiting.
func (e *Engine) RunDeleteWorkflow(ctx context.Context, s *Subject, gate Gate, held loop.Verdict) (bool, ctrl.Result, error) {
	record := s.Status.Troth.Workflow
	// A Promise that was refused has nothing to undo, and its pipeline could undo what a rival made.
	needless := record.Action == "" && (s.Owner.IsPromise() || s.Definition.Invalid != nil)
	if s.fromKratix() {
		needless = !controllerutil.ContainsFinalizer(s.Object, kube.KratixDeleteWorkflows)
	}
	switch {
	case gate.Paused:
	case record.Action == api.ActionDelete && Current(&s.Status) == nil:
		e.Hub.Dismiss(s.Owner)
		return true, ctrl.Result{}, nil
	case s.skipsDeleteWorkflow(), needless, s.IsDryRun():
		e.Hub.Dismiss(s.Owner)
		return true, ctrl.Result{}, e.Executor.Prune(ctx, s.Owner, 0)
	}
	if s.Definition.Invalid != nil {
		held = loop.False(api.InvalidPromiseReason, fmt.Sprintf("The delete workflow cannot be read: %v; correct the Promise, or annotate this object %s=true",
			s.Definition.Invalid, api.SkipDeleteWorkflowAnnotation))
	}
	var done bool
	result, err := e.Reconcile(ctx, s, gate, func(standing Standing) {
		verdict := s.Assess(standing, gate.Paused, held)
		if done = standing.Done && !gate.Paused; done {
			verdict = loop.Unknown(api.DeletingReason, "Deleting")
		}
		s.SetReady(verdict)
	})
	return done && err == nil, result, err
}

func (s *Subject) skipsDeleteWorkflow() bool {
	return s.NothingToUndo || s.Object.GetAnnotations()[api.SkipDeleteWorkflowAnnotation] == "true"
}

// DeletionReadsSpec reports whether a delete pipeline or a finalize hook would be given the subject.
func (s *Subject) DeletionReadsSpec() bool {
	return !s.skipsDeleteWorkflow() && (len(s.Definition.For(s.Owner, api.ActionDelete)) > 0 ||
		slices.ContainsFunc(s.Definition.For(s.Owner, api.ActionConfigure), func(pipeline *api.Pipeline) bool {
			return pipeline.Spec.Webhook != nil && pipeline.Spec.Webhook.Finalize != nil
		}))
}

// Protected is zero unless an annotation holds a deletion that admission did not see, as when a CRD is deleted.
func (s *Subject) Protected() loop.Verdict {
	if !api.IsProtected(s.Object.GetAnnotations()) {
		return loop.Verdict{}
	}
	return loop.False(api.DeletingReason, "It is protected; to let it go, remove its annotation "+api.ProtectedAnnotation)
}

// RemoveOutput deletes a subject's Works. It reports whether they have gone;
// until then the status says what they wait for.
func (e *Engine) RemoveOutput(ctx context.Context, s *Subject) (bool, error) {
	works, err := e.RemoveWorks(ctx, s.Owner)
	if err == nil && len(works) == 0 {
		return true, nil
	}
	return false, errors.Join(err, s.reportRemoval(ctx, works))
}

func (s *Subject) reportRemoval(ctx context.Context, works []api.Work) error {
	s.ShowDeliveries(works)
	verdict := delivery.Verdict(s.Status.Troth.Destinations)
	if verdict.Holds() {
		verdict = loop.Unknown(api.DeletingReason, "Deleting")
	}
	return s.ReportDeletion(ctx, verdict)
}

// ReportDeletion saves what a subject's deletion waits for.
func (s *Subject) ReportDeletion(ctx context.Context, waiting loop.Verdict) error {
	waiting.Reason = api.DeletingReason
	s.SetReady(waiting)
	return s.Save(ctx)
}

// RemoveRuns deletes the Jobs, or local runs, of a subject.
func (e *Engine) RemoveRuns(ctx context.Context, s *Subject) error {
	return errors.Join(e.Executor.Prune(ctx, s.Owner, 0), e.removeKratixJobs(ctx, s))
}

// Release lets a subject go, once everything made for it has.
func (s *Subject) Release(ctx context.Context) error {
	return s.EditMetadata(ctx, func(object client.Object) { kube.Release(object) })
}
