package workflow

import (
	"cmp"
	"context"
	"maps"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// follow records what has become of the current run. An error that it gives is on the status too.
func (e *Engine) follow(ctx context.Context, s *Subject, p progress, works *[]api.Work) (pipelines.State, error) {
	record := &p.Troth.Workflow
	// Whoever may patch the status could name a namespace of their own, and upload from a Job there.
	if record.Namespace != s.namespace() {
		return pipelines.State{Phase: pipelines.Absent}, nil
	}
	if collected := e.Hub.result(s.ref()); collected != nil {
		result, err := interpret(p, collected)
		if err != nil {
			p.fail(err.Error())
			return pipelines.State{}, nil
		}
		if err = e.store(ctx, s, p, result, works); err != nil {
			record.Cause = loop.Clip("its result cannot be stored: " + err.Error())
		}
		return pipelines.State{Phase: pipelines.Active}, err
	}
	state, err := e.Executor.State(ctx, s.ref())
	switch {
	case err != nil:
		return pipelines.State{Phase: pipelines.Active}, err
	case state.Phase == pipelines.Failed:
		p.fail(cmp.Or(state.Cause, record.Cause, "its pod failed, and was deleted before the cause was seen"))
	case state.Phase == pipelines.Active:
		record.Cause = loop.Clip(state.Cause)
	case state.Phase == pipelines.Queued:
		// Why it could not be launched comes first, or the two would overwrite each other for ever.
		record.Cause = cmp.Or(record.Cause, loop.Clip(state.Cause))
	}
	return state, nil
}

// interpret reads what the current pipeline's containers left.
func interpret(p progress, collected *bundle.Bundle) (*pipelines.Result, error) {
	if p.current().Name == pipelines.LegacyName {
		return pipelines.InterpretLegacy(collected, p.Troth.Workflow.Action)
	}
	return pipelines.Interpret(collected, p.Troth.Workflow.Action)
}

// store keeps a run's result. The status, which is saved last, is what makes it count.
func (e *Engine) store(ctx context.Context, s *Subject, p progress, result *pipelines.Result, works *[]api.Work) error {
	switch {
	case result.Suspension != nil:
		// A suspended pipeline with no label is one to resume, so the label comes first.
		if err := s.EditMetadata(ctx, func(object client.Object) { SetLabel(object, api.WorkflowSuspendedLabel, "true") }); err != nil {
			return err
		}
		p.suspend(result.Suspension)
	case p.configuring():
		if err := e.publish(ctx, s, works, output{pipeline: p.current().Name, run: s.ref(), groups: result.Groups}); err != nil {
			return err
		}
		p.succeed()
	default:
		p.succeed()
	}
	s.mergeStatus(ctx, p, result.Status)
	return nil
}

// mergeStatus takes in what containers wrote to status.yaml.
func (s *Subject) mergeStatus(ctx context.Context, p progress, update pipelines.StatusUpdate) {
	if s.Owner.IsPromise() {
		update = forPromise(ctx, update)
	}
	p.merge(update)
	for key, value := range update.Fields {
		s.SetField(key, value)
	}
}

// forPromise drops from an update what a Promise's schema has no room for.
func forPromise(ctx context.Context, update pipelines.StatusUpdate) pipelines.StatusUpdate {
	kept, ignored := pipelines.StatusUpdate{Message: update.Message}, slices.Sorted(maps.Keys(update.Fields))
	for _, condition := range update.Conditions {
		dated := condition
		dated.LastTransitionTime = metav1.Now()
		if len(metavalidation.ValidateCondition(dated, nil)) == 0 {
			kept.Conditions = append(kept.Conditions, condition)
		} else {
			ignored = append(ignored, "conditions["+condition.Type+"]")
		}
	}
	if len(ignored) > 0 {
		ctrl.LoggerFrom(ctx).Info("A Promise's status takes only a message and valid conditions from status.yaml", "ignored", ignored)
	}
	return kept
}

// complete closes a configure workflow.
func complete(s *Subject, p progress) {
	if s.Owner.IsPromise() {
		p.complete("Promise configured")
		return
	}
	if p.complete("Resource requested"); s.IsDryRun() {
		p.Message = "Dry run executed"
	}
	if completed := apimeta.FindStatusCondition(p.Conditions, api.ConfigureWorkflowCompletedCondition); completed != nil {
		p.Kratix.Workflows.LastSuccessfulConfigureWorkflowTime = completed.LastTransitionTime.DeepCopy()
		s.SetField("lastSuccessfulConfigureWorkflowTime", completed.LastTransitionTime)
	}
}
