package workflow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/pipelines"
)

const (
	// hookRounds stays within a hook's burst of calls, so that none is put off.
	hookRounds = 16
	// roundsPerResource lets each of a composition's resources be published, observed and withdrawn after the one before.
	roundsPerResource = 4
)

// performance is one Play's work.
type performance struct {
	Stage
	s         *Subject
	p         progress
	began     time.Time
	published map[string]*pipelines.Output
	result    *Rehearsed
}

// end stops the workflow short of success.
func (f *performance) end(outcome Outcome, message string) {
	f.result.Outcome, f.result.Message = outcome, message
}

func (f *performance) ended() bool { return f.result.Outcome != Succeeded }

func (f *performance) workflow(ctx context.Context) error {
	s, p := f.s, f.p
	folder, err := layout.GroupDir(s.namespace(), s.Owner.Promise, f.result.request, "", "")
	if f.result.Folder = path.Dir(folder); err != nil {
		return err
	}
	seen := s.engine.situation(s, Gate{})
	p.reset(seen.origin, seen.pipelines)
	if p.configuring() {
		s.forgetUnlistedSteps()
	}
	if p.configuring() && s.Owner.IsPromise() && s.Definition.Dependencies != nil {
		files := map[string][]byte{layout.StaticDependenciesFile(s.Owner.Promise): s.Definition.Dependencies}
		if err := f.result.publish(s, "", []pipelines.Group{{Directory: pipelines.RootDirectory, Files: files}}); err != nil {
			return err
		}
	}
	listed := s.Definition.For(s.Owner, seen.action)
	for i := 0; i < len(listed) && !f.ended(); i++ {
		p.start(seen.runID, seen.namespace)
		if err := f.pipeline(ctx, listed[i], i == len(listed)-1); err != nil {
			return err
		}
		// The steps before it go on following the status that it has set.
		for _, earlier := range listed[:i] {
			if earlier.Spec.IsEvaluated() && !f.ended() {
				if err := f.settle(ctx, earlier, true); err != nil {
					return err
				}
			}
		}
	}
	for _, name := range seen.pipelines {
		if p.configuring() && !slices.ContainsFunc(f.result.Pipelines, func(entry RehearsedPipeline) bool { return entry.Name == name }) {
			f.result.Unreached = append(f.result.Unreached, name)
		}
	}
	if !p.configuring() {
		return f.finalize(ctx)
	}
	if p.current() == nil {
		complete(s, p)
	}
	return f.save()
}

func (f *performance) pipeline(ctx context.Context, pipeline *api.Pipeline, last bool) error {
	if !pipeline.Spec.IsEvaluated() {
		return f.containers(ctx, pipeline)
	}
	err := f.settle(ctx, pipeline, last)
	if !f.ended() {
		f.p.succeed()
	}
	return err
}

// finalize calls the finalize hooks, the last one first. A composition only withdraws what it has published.
func (f *performance) finalize(ctx context.Context) error {
	for _, pipeline := range slices.Backward(f.s.Definition.For(f.s.Owner, api.ActionConfigure)) {
		if hook := pipeline.Spec.Webhook; hook != nil && hook.Finalize != nil && !f.ended() {
			if err := f.settle(ctx, pipeline, true); err != nil {
				return err
			}
			// Once it has said so, its children go too.
			if !f.ended() {
				f.result.pipeline(pipeline.Metadata.Name).Groups = nil
			}
		}
	}
	return f.save()
}

func (f *performance) containers(ctx context.Context, pipeline *api.Pipeline) error {
	s, p := f.s, f.p
	s.SetReady(s.Assess(Standing{}, false, loop.Verdict{}))
	if err := f.save(); err != nil {
		return err
	}
	collected, err := f.Run(ctx, s.run(pipeline), s.Object)
	// Containers may have patched the status, but not so that the workflow loses its place.
	if patched, unread := StatusOf(s.Object); unread == nil {
		s.saved = *patched.DeepCopy()
		s.Status.Message, s.Status.Conditions = patched.Message, patched.Conditions
	}
	var result *pipelines.Result
	if err == nil {
		result, err = interpret(p, collected)
	}
	switch {
	case err != nil:
		p.fail(err.Error())
		f.end(Failed, failure(&s.Status))
		return nil
	case result.Suspension != nil:
		p.suspend(result.Suspension)
		f.end(Waiting, fmt.Sprintf("The %s pipeline %q has suspended the workflow: %s",
			s.action(), pipeline.Metadata.Name, cmp.Or(p.current().Message, "no reason given")))
	case p.configuring():
		files := map[string][]byte{}
		for _, group := range result.Groups {
			maps.Copy(files, group.Files)
		}
		f.Deliver(pipeline.Metadata.Name, &pipelines.Output{Files: files})
		err = f.result.publish(s, pipeline.Metadata.Name, result.Groups)
		p.succeed()
	default:
		p.succeed()
	}
	s.mergeStatus(ctx, p, result.Status)
	return cmp.Or(err, f.save())
}

// settle evaluates a step, and has the worker act on it, until that changes nothing. Unless nothing waits for it, it must end up ready.
func (f *performance) settle(ctx context.Context, pipeline *api.Pipeline, unawaited bool) error {
	s, name := f.s, pipeline.Metadata.Name
	evaluator, rounds := s.Definition.Compositions[pipeline], hookRounds
	if pipeline.Spec.Webhook != nil {
		evaluator = f.Hook(pipeline)
	} else {
		rounds += roundsPerResource * len(pipeline.Spec.Compose.Resources)
	}
	for range rounds {
		input, err := f.input(name)
		if err != nil {
			return err
		}
		evaluation, err := evaluator.Evaluate(ctx, input)
		if err == nil {
			err = f.keep(ctx, name, evaluation)
		}
		if err != nil {
			f.end(Failed, stepFailure(name, err.Error()).Message)
			return nil
		}
		if f.published[name] != nil {
			f.result.pipeline(name).Carries = pipeline.Spec.Webhook != nil || evaluation.Waiting != ""
		}
		if err := f.save(); err != nil {
			return err
		}
		next, err := s.shownTo(name)
		if err != nil {
			return err
		}
		settled := equality.Semantic.DeepEqual(input.Published, f.published[name]) && equality.Semantic.DeepEqual(input.Object, next)
		if !settled && !evaluation.Finalized {
			continue
		}
		switch verdict := cmp.Or(judge(name, input, evaluation), ownVerdict(s.step(name))); {
		case evaluation.Finalized:
		case evaluation.Failure != "":
			f.end(Failed, verdict.Message)
		case verdict.Reason == "":
		case evaluation.Waiting != "" || input.Deleting || !unawaited:
			f.end(Waiting, verdict.Message)
		default:
			f.result.Message = verdict.Message
		}
		return nil
	}
	f.end(Waiting, fmt.Sprintf("The pipeline %q still changes its output or status after %d evaluations; have it give the same for the same input", name, rounds))
	return nil
}

func (f *performance) input(name string) (_ *pipelines.Input, err error) {
	s, published := f.s, f.published[name]
	input := &pipelines.Input{
		Owner: s.Owner, Plural: s.plural, Run: s.runID(0), OwnFields: s.step(name).Fields, Deleting: s.action() == api.ActionDelete,
		Published: published, Fresh: func(context.Context) error { return nil },
	}
	if published != nil {
		input.Worker.Answers = f.Deliver(name, published)
	}
	input.Object, err = s.shownTo(name)
	return input, err
}

func (f *performance) keep(ctx context.Context, name string, evaluation *pipelines.Evaluation) error {
	if out := cmp.Or(evaluation.Output, f.published[name]); out != nil {
		groups, err := groupsOf(out)
		if err == nil {
			err = f.result.publish(f.s, name, groups)
		}
		if f.published[name] = out; err != nil {
			return err
		}
	}
	if evaluation.Connection != nil && evaluation.Connection.Name != "" {
		f.result.pipeline(name).Connection = evaluation.Connection
	}
	f.s.keepStatus(ctx, f.p, name, evaluation)
	return nil
}

// save is Subject.Save with no API server.
func (f *performance) save() error {
	backdate := func(condition *metav1.Condition) {
		if condition != nil && !condition.LastTransitionTime.Time.Before(f.began) {
			condition.LastTransitionTime = *f.p.time()
		}
	}
	for i := range f.p.Conditions {
		backdate(&f.p.Conditions[i])
	}
	backdate(f.p.Troth.Ready)
	edited, err := f.s.edited()
	if err != nil {
		return err
	}
	// A merge patch cannot store a null.
	edited.Object["status"] = withoutNulls(edited.Object["status"])
	f.s.Object.Object = edited.Object
	f.s.noteSaved()
	return nil
}
