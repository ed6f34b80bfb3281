package workflow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

// round is one reconcile's evaluations of a subject's compositions and hooks.
type round struct {
	*Engine
	s     *Subject
	p     progress
	works []api.Work
	// again is when the soonest of them wants another look, or 0.
	again time.Duration
	// trouble is on the status too, and is worth a retry.
	trouble error
}

// evaluating reports whether the run under way is a composition's or a hook's, which no executor knows of.
func (s *Subject) evaluating() bool {
	current, record := Current(&s.Status), s.Status.Troth.Workflow
	return current != nil && record.Action == api.ActionConfigure && record.Inputs == s.inputs() && s.evaluates(current.Name)
}

// evaluates reports whether the configure workflow has a composition or hook of this name.
func (s *Subject) evaluates(name string) bool {
	return slices.ContainsFunc(s.Definition.For(s.Owner, api.ActionConfigure), func(pipeline *api.Pipeline) bool {
		return pipeline.Metadata.Name == name && pipeline.Spec.IsEvaluated()
	})
}

// configure evaluates each composition and hook that the workflow has reached, those that have succeeded too, and
// moves on past the ones that finish. A step that an earlier pipeline has yet to precede for these inputs is left as it is.
func (r *round) configure(ctx context.Context, seen situation, next *step) error {
	s, p := r.s, r.p
	listed, reached := s.Definition.For(s.Owner, api.ActionConfigure), p.Kratix.Workflows.Pipelines
	if s.evaluating() {
		next.launch = false
	}
	valid := s.Definition.Invalid == nil
	if !valid || seen.Paused || s.Unapproved || s.Misannotated() != (loop.Verdict{}) || seen.action != api.ActionConfigure || !p.configuring() || p.Troth.Workflow.Inputs != seen.inputs {
		return nil
	}
	s.forgetUnlistedSteps()
	for i, pipeline := range listed[:min(len(listed), len(reached))] {
		running := &reached[i] == p.current() && p.underWay()
		if !running && reached[i].Phase != api.PipelineSucceeded {
			break
		}
		if !pipeline.Spec.IsEvaluated() {
			continue
		}
		outcome, err := r.evaluate(ctx, pipeline, running)
		if err != nil {
			return err
		}
		// What follows a step may count on its objects, as a notification does.
		if last := i == len(listed)-1; !running || !outcome.published || !last && !outcome.ready {
			continue
		}
		p.succeed()
		if next.held = p.current() != nil && seen.Held; p.current() != nil && !next.held {
			p.start(seen.runID, seen.namespace)
			next.launch = !s.evaluating()
		}
	}
	return nil
}

// FinalizeSteps lets the compositions and hooks of a subject that is being deleted wind down, the last one first.
// It reports whether they all have; until then the status says what they wait for.
func (e *Engine) FinalizeSteps(ctx context.Context, s *Subject) (bool, ctrl.Result, error) {
	listed := s.Definition.For(s.Owner, api.ActionConfigure)
	if s.skipsDeleteWorkflow() || s.IsDryRun() || len(s.Status.Troth.Steps) == 0 {
		return true, ctrl.Result{}, nil
	}
	if s.Definition.Invalid != nil {
		return false, ctrl.Result{}, s.ReportDeletion(ctx, loop.False("", fmt.Sprintf("Its pipelines cannot be read: %v; correct the Promise, or annotate this object %s=true",
			s.Definition.Invalid, api.SkipDeleteWorkflowAnnotation)))
	}
	// Deleting a step's Work is what records that it has wound down, so the cache would not do.
	works, err := e.liveWorks(ctx, s.Owner)
	if err != nil {
		return false, ctrl.Result{}, err
	}
	r := &round{Engine: e, s: s, p: progress{&s.Status, s.Object.GetGeneration(), time.Now()}, works: works}
	for i, pipeline := range slices.Backward(listed) {
		if !pipeline.Spec.IsEvaluated() {
			continue
		}
		if done, err := r.finalize(ctx, pipeline, listed[i+1:]); !done || err != nil {
			return false, ctrl.Result{RequeueAfter: r.again}, err
		}
	}
	return true, ctrl.Result{}, nil
}

// finalize winds a step down, once the output of the later pipelines has gone. A finalize hook is heard even if its Work went first.
func (r *round) finalize(ctx context.Context, pipeline *api.Pipeline, later []*api.Pipeline) (done bool, err error) {
	name, hook := pipeline.Metadata.Name, pipeline.Spec.Webhook
	work := workOf(r.works, name)
	started := slices.ContainsFunc(r.s.Status.Troth.Steps, func(step api.StepStatus) bool { return step.Name == name })
	hooked := started && hook != nil && hook.Finalize != nil
	if isGoing(work) && (!hooked || r.s.step(name).Finalized || r.s.step(name).WorkGeneration == 0) {
		return true, nil
	}
	if gone, err := r.removeLater(ctx, later); !gone {
		return false, errors.Join(err, r.s.reportRemoval(ctx, r.works))
	}
	if !isGoing(work) {
		// A workflow that never finished may still be keeping what the step now has to see gone.
		if err := r.Edit(ctx, work, func() { delete(work.Annotations, api.KeepDroppedAnnotation) }); err != nil {
			return false, err
		}
	}
	if !r.s.step(name).Finalized {
		outcome, err := r.evaluate(ctx, pipeline, false)
		if err != nil {
			return false, err
		}
		if r.s.step(name).Finalized = hooked && outcome.finalized; hooked || !outcome.finalized {
			if err := errors.Join(r.trouble, r.reportFinalizing(ctx, name)); err != nil || !outcome.finalized {
				return false, err
			}
		}
	}
	if work = workOf(r.works, name); work == nil {
		return true, nil
	}
	return true, r.removeWork(ctx, work)
}

// removeLater deletes the output of pipelines, and reports whether it has gone.
func (r *round) removeLater(ctx context.Context, later []*api.Pipeline) (gone bool, err error) {
	gone = true
	for _, pipeline := range later {
		if work := workOf(r.works, pipeline.Metadata.Name); work != nil {
			gone, err = false, errors.Join(err, r.removeWork(ctx, work))
		}
	}
	return gone, err
}

func (r *round) reportFinalizing(ctx context.Context, name string) error {
	r.s.ShowDeliveries(r.works)
	verdict := stepsVerdict([]api.StepStatus{*r.s.step(name)}, r.s.Status.Troth.Destinations)
	if verdict.Holds() {
		verdict = loop.Unknown("", fmt.Sprintf("The pipeline %q is being finalized", name))
	}
	verdict.Message += fmt.Sprintf("\nTo delete without waiting for this pipeline, annotate the object %s=true", api.SkipDeleteWorkflowAnnotation)
	return r.s.ReportDeletion(ctx, verdict)
}

func (r *round) lookAgain(after time.Duration) { r.again = loop.Sooner(r.again, after) }
