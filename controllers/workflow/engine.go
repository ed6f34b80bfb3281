// Package workflow runs the workflows of Promises and requests, and sums up their status.
//
// A run is recorded in its owner's status before it starts, and its result is
// acknowledged only once it is stored. So a restart at any moment loses no run,
// and repeats none whose result was stored. A composition or a hook has no result
// to wait for: it is evaluated again on every reconcile.
package workflow

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/webhook"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups="",resources=events,verbs=list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=create;delete
// +kubebuilder:rbac:groups=authentication.k8s.io,resources=tokenreviews,verbs=create
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// Engine runs workflows.
type Engine struct {
	kube.Clients
	Dynamic     dynamic.Interface
	Executor    pipelines.Executor
	Hub         *Hub
	Hooks       *webhook.Caller
	Recorder    events.EventRecorder
	Settings    settings.Settings
	Definitions definition.Cache

	// naming keeps two namesakes from claiming one folder at once.
	naming sync.Mutex
}

// Standing is how a subject stands, for its controller to sum up.
type Standing struct {
	// Held is true when a run would have started, but for the Gate.
	Held bool
	// Done is true when the workflow has succeeded for the current inputs.
	Done bool
	// Works are the subject's.
	Works []api.Work
}

// Reconcile moves a subject's workflow on: the configure one, or once it is being
// deleted the delete one. It calls summarize before it saves the status.
func (e *Engine) Reconcile(ctx context.Context, s *Subject, gate Gate, summarize func(Standing)) (ctrl.Result, error) {
	p := progress{&s.Status, s.Object.GetGeneration(), time.Now()}
	before, wasRunning := s.ref(), p.underWay()
	next, standing, trouble := e.advance(ctx, s, p, gate)
	if standing == nil {
		return ctrl.Result{}, trouble
	}
	save := func() error {
		summarize(*standing)
		return s.Save(ctx)
	}
	if err := save(); err != nil {
		return ctrl.Result{}, err
	}
	e.Hub.release(s.Owner, func(sent *parcel) bool { return sent.ref != s.ref() || !p.underWay() })
	if next.launch || next.restarted {
		if err := e.launch(ctx, s, next); err != nil && !loop.Passing(err) && next.launch {
			p.Troth.Workflow.Cause = loop.Clip(err.Error())
			trouble = errors.Join(err, save())
		} else if err != nil {
			return ctrl.Result{}, err
		}
	}
	if wasRunning && (s.ref() != before || !p.underWay()) {
		trouble = errors.Join(trouble, e.Executor.Prune(ctx, s.Owner, e.Settings.JobsKept))
	}
	return ctrl.Result{RequeueAfter: next.after}, trouble
}

// advance takes in what has happened, and decides what comes next. With a
// Standing, its error is on the status too, and does not keep that from being saved.
func (e *Engine) advance(ctx context.Context, s *Subject, p progress, gate Gate) (next step, _ *Standing, trouble error) {
	works, err := e.Works(ctx, s.Owner)
	if err != nil {
		return next, nil, err
	}
	var run pipelines.State
	if p.underWay() && !s.evaluating() {
		if run, trouble = e.follow(ctx, s, p, &works); loop.Passing(trouble) {
			return next, nil, trouble
		}
	}
	seen := e.situation(s, gate)
	seen.run = run.Phase
	s.adopt(p, seen)
	done := func() bool { return s.Definition.Invalid == nil && p.finished(seen.origin) }
	if done() && p.configuring() {
		if works, seen.outputLost, err = e.confirmWorks(ctx, s, works); err != nil {
			return next, nil, err
		}
	}

	last := s.ref()
	var stopped loop.Verdict
	if run.Phase == pipelines.Interrupted {
		stopped = pipelineEvent("PipelineInterrupted", p.Troth.Workflow.Action, "interrupted", p.current().Name+": "+run.Cause)
	} else if p.underWay() && !s.evaluates(p.current().Name) {
		stopped = pipelineEvent("PipelineSuspended", p.Troth.Workflow.Action, "suspended", p.current().Name)
	}
	if next = plan(p, seen); next.stop {
		if stopped.Reason != "" {
			s.Announce(stopped)
		}
		if err := e.Executor.Stop(ctx, last); err != nil {
			return next, nil, err
		}
	}
	steps := &round{Engine: e, s: s, p: p, works: works}
	if err := steps.configure(ctx, seen, &next); err != nil {
		return next, nil, err
	}
	works, trouble = steps.works, errors.Join(trouble, steps.trouble)
	if done() && p.configuring() {
		complete(s, p)
		if !s.Staging.Unfinished {
			err = cmp.Or(e.removeUnlisted(ctx, s, works), e.endMoves(ctx, s, works), e.disconnectUnlisted(ctx, s))
		}
		next.after, _ = untilPeriodicRun(p, seen)
	}
	if err != nil {
		return next, nil, err
	}
	next.after = loop.Sooner(cmp.Or(max(next.after, 0), run.RecheckAfter), steps.again)
	return next, &Standing{Held: next.held, Done: done() && (!seen.outputLost || next.restarted), Works: works}, trouble
}

// launch answers the control labels, and executes the run that the saved status records.
func (e *Engine) launch(ctx context.Context, s *Subject, next step) error {
	if err := s.EditMetadata(ctx, func(object client.Object) {
		SetLabel(object, api.ManualReconciliationLabel, "")
		SetLabel(object, api.WorkflowSuspendedLabel, "")
		SetLabel(object, runFromStartLabel, "")
	}); err != nil || !next.launch {
		return err
	}
	record := s.Status.Troth.Workflow
	listed := s.Definition.For(s.Owner, record.Action)
	at := slices.IndexFunc(listed, func(pipeline *api.Pipeline) bool { return pipeline.Metadata.Name == Current(&s.Status).Name })
	if s.inputs() != record.Inputs {
		// The API server's reply had defaults that the cache's copy lacked.
		return loop.ErrStale
	}
	if at < 0 {
		return errors.New("the status names a pipeline that the Promise does not have; label the object " + api.ManualReconciliationLabel + "=true")
	}
	run := s.run(listed[at])
	if err := e.grant(ctx, run); err != nil {
		return err
	}
	return e.Executor.Start(ctx, run)
}

// run is what the containers of the current pipeline are given.
func (s *Subject) run(pipeline *api.Pipeline) *pipelines.Run {
	record := s.Status.Troth.Workflow
	run := &pipelines.Run{
		Ref: s.ref(), Action: record.Action, Pipeline: pipeline, Object: s.Object.DeepCopy(),
		Plural: s.plural, Inputs: record.Inputs, SharedNamespace: s.Definition.PipelineNamespace != "",
		DryRun: s.IsDryRun(), Defaults: s.engine.Settings.Workflows, Revision: pipelines.Revision{Version: s.Version, Hash: s.Definition.Hash},
	}
	hideIdentity(run.Object)
	if s.Input != nil {
		run.Shown = s.Input(s.Object.DeepCopy())
		hideIdentity(run.Shown)
		// A pipeline's SDK writes to the version that its environment names.
		run.Object.SetAPIVersion(run.Shown.GetAPIVersion())
	}
	return run
}
