package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/internal/observation"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
)

// outcome is how far an evaluated step has come.
type outcome struct {
	// published is true when nothing is held back, and ready when all of it is ready on the worker too.
	published, ready bool
	finalized        bool
}

// evaluate asks a step for its output, and stores that and its status. A failure goes on the status;
// the error is only for a read that was out of date.
func (r *round) evaluate(ctx context.Context, pipeline *api.Pipeline, running bool) (outcome, error) {
	name := pipeline.Metadata.Name
	work, err := r.currentWork(ctx, name)
	if err == nil && work != nil && work.DeletionTimestamp != nil && r.s.action() != api.ActionDelete {
		r.s.noteStep(name, loop.Unknown(api.StepWaitingReason, fmt.Sprintf("The pipeline %q waits for its earlier Work %s to go", name, work.Name)))
		return outcome{}, nil
	}
	var input *pipelines.Input
	if err == nil {
		input, err = r.input(ctx, name, work, running)
	}
	if err != nil {
		return outcome{}, r.failed(name, err)
	}
	evaluation, err := r.evaluator(pipeline).Evaluate(ctx, input)
	var transient *pipelines.TransientError
	switch {
	case errors.Is(err, loop.ErrStale) || ctx.Err() != nil:
		return outcome{}, loop.ErrStale
	case errors.As(err, &transient):
		r.lookAgain(max(transient.After, 1))
		r.s.noteStep(name, retrying(name, err))
		return outcome{}, nil
	case err != nil:
		r.s.noteStep(name, stepFailure(name, err.Error()))
		return outcome{}, nil
	}
	if err := r.keep(ctx, pipeline, input, evaluation, running); err != nil {
		return outcome{}, r.failed(name, fmt.Errorf("its result cannot be stored: %w", err))
	}
	r.lookAgain(evaluation.Again)
	var own loop.Verdict
	if !input.DryRun && !input.Deleting {
		own = ownVerdict(r.s.step(name))
	}
	r.s.noteStep(name, cmp.Or(judge(name, input, evaluation), own))

	var delivered []api.Delivery
	if work = workOf(r.works, name); work != nil {
		delivered = deliveries(work)
	}
	result := outcome{finalized: evaluation.Finalized, published: work != nil && evaluation.Failure == "" && (evaluation.Waiting == "" || input.DryRun)}
	result.ready = input.DryRun || evaluation.Unready == "" && own.Reason == "" && delivery.Verdict(delivered).Holds()
	return result, nil
}

// failed puts a failure of the platform's own on the status, unless a fresher read ends it.
func (r *round) failed(name string, err error) error {
	if loop.Passing(err) {
		return err
	}
	r.s.noteStep(name, retrying(name, err))
	r.trouble = errors.Join(r.trouble, err)
	return nil
}

func (r *round) evaluator(pipeline *api.Pipeline) pipelines.Evaluator {
	if pipeline.Spec.Webhook != nil {
		return r.Hooks.Step(pipeline)
	}
	return r.s.Definition.Compositions[pipeline]
}

// currentWork gives a step's Work, or nil. A copy from before the step's last output would pass an old verdict off as new.
func (r *round) currentWork(ctx context.Context, name string) (*api.Work, error) {
	work, known := workOf(r.works, name), r.s.step(name).WorkGeneration
	if work == nil && known == 0 || work != nil && work.Generation == known {
		return work, nil
	}
	live, err := r.liveWorks(ctx, r.s.Owner)
	if err != nil {
		return nil, err
	}
	r.works = live
	return workOf(live, name), nil
}

func (r *round) input(ctx context.Context, name string, work *api.Work, running bool) (*pipelines.Input, error) {
	s := r.s
	input := &pipelines.Input{
		Owner: s.Owner, Plural: s.plural, Run: s.ref().ID, OwnFields: s.step(name).Fields,
		Deleting: s.action() == api.ActionDelete, DryRun: s.IsDryRun(), Fresh: s.confirmFresh,
	}
	if work != nil && !running {
		input.Run = work.Annotations[api.RunAnnotation]
	}
	var err error
	if input.Object, err = s.shownTo(name); err != nil {
		return nil, err
	}
	if input.Deleting && isGoing(work) {
		// The Work went first, as it does with its namespace, and takes the objects with it.
		if input.Worker.Hopeless = true; work != nil {
			input.Published = &pipelines.Output{State: work.Spec.StepState}
		}
		return input, nil
	}
	unpack := func(group *api.WorkloadGroup) (map[string][]byte, error) {
		return workload.Unpack(ctx, r.Live, work.Namespace, group)
	}
	if input.Published, err = Published(work, unpack); err != nil {
		return nil, fmt.Errorf("its earlier output cannot be read: %w", err)
	}
	input.Worker, err = observation.Read(ctx, r.Clients, work)
	return input, err
}

func isGoing(work *api.Work) bool { return work == nil || work.DeletionTimestamp != nil }

// Published reads a step's output back from its Work. One that containers made may have several groups, of which the root counts.
func Published(work *api.Work, unpack func(*api.WorkloadGroup) (map[string][]byte, error)) (*pipelines.Output, error) {
	if work == nil {
		return nil, nil
	}
	out := &pipelines.Output{State: work.Spec.StepState}
	at := slices.IndexFunc(work.Spec.WorkloadGroups, func(group api.WorkloadGroup) bool { return group.Directory == pipelines.RootDirectory })
	if at < 0 {
		return out, nil
	}
	group := &work.Spec.WorkloadGroups[at]
	for _, selector := range group.DestinationSelectors {
		if selector.Source != api.SourcePromise {
			out.MatchLabels, out.MatchExpressions = selector.MatchLabels, selector.MatchExpressions
		}
	}
	var err error
	out.Observations = group.Observations
	out.Files, err = unpack(group)
	return out, err
}

// keep stores an evaluation. The status is only edited, and counts once it is saved.
func (r *round) keep(ctx context.Context, pipeline *api.Pipeline, input *pipelines.Input, evaluation *pipelines.Evaluation, running bool) error {
	name := pipeline.Metadata.Name
	if err := r.publishStep(ctx, pipeline, input, cmp.Or(evaluation.Output, input.Published), running); err != nil {
		return err
	}
	if evaluation.Connection != nil && !input.DryRun {
		if err := r.connect(ctx, r.s, name, evaluation.Connection); err != nil {
			return err
		}
	}
	r.s.keepStatus(ctx, r.p, name, evaluation)
	return nil
}

func (s *Subject) keepStatus(ctx context.Context, p progress, name string, evaluation *pipelines.Evaluation) {
	if evaluation.Status != nil {
		update := *evaluation.Status
		if s.Owner.IsPromise() {
			update = forPromise(ctx, update)
		}
		s.replaceStatus(p, name, update)
	}
	if evaluation.Stored != nil {
		s.onSaved = append(s.onSaved, evaluation.Stored)
	}
}

// publishStep writes a step's Work if its output has changed, and once in each run, which brings in the Promise's selectors and the newest key.
func (r *round) publishStep(ctx context.Context, pipeline *api.Pipeline, input *pipelines.Input, wanted *pipelines.Output, running bool) error {
	name := pipeline.Metadata.Name
	work := workOf(r.works, name)
	if wanted == nil || input.Deleting && isGoing(work) {
		return nil
	}
	// A run that was never saved gave its ID to a Work that may be from other inputs.
	unsaved := running && r.s.saved.Troth.Workflow.Run != input.Run
	if work == nil || unsaved || work.Annotations[api.RunAnnotation] != input.Run || !equality.Semantic.DeepEqual(wanted, input.Published) {
		out := output{pipeline: name, run: pipelines.Ref{ID: input.Run, Namespace: r.s.namespace()}, evaluated: wanted}
		// Once the workflow is past a step, nothing is about to take over what it drops. A hook may be waiting to see that gone.
		out.awaited = running && pipeline.Spec.Webhook == nil && r.awaitsOthers(ctx, r.s, r.works, name)
		if work != nil {
			out.basis = work.Generation
		}
		var err error
		if out.groups, err = groupsOf(wanted); err != nil {
			return err
		}
		if err := r.publish(ctx, r.s, &r.works, out); err != nil {
			return err
		}
	}
	r.s.step(name).WorkGeneration = workOf(r.works, name).Generation
	return nil
}

// groupsOf gives the one group of an evaluated step's output, if it has anything to place.
func groupsOf(out *pipelines.Output) ([]pipelines.Group, error) {
	for path := range out.Files {
		if err := store.ValidatePath(path); err != nil {
			return nil, err
		}
	}
	if len(out.Files)+len(out.Observations) == 0 {
		return nil, nil
	}
	group := pipelines.Group{Directory: pipelines.RootDirectory, Files: out.Files, MatchExpressions: out.MatchExpressions}
	if len(out.MatchLabels) > 0 {
		group.MatchLabels = out.MatchLabels
	}
	return []pipelines.Group{group}, nil
}

// confirmFresh fails if the API server has a later version of the subject.
func (s *Subject) confirmFresh(ctx context.Context) error {
	live, err := s.endpoint.Get(ctx, s.Object.GetName(), metav1.GetOptions{})
	if err != nil {
		return &pipelines.TransientError{Err: fmt.Errorf("reading the request: %w", err), After: loop.LongestRetry}
	}
	if live.GetResourceVersion() != s.Object.GetResourceVersion() {
		return loop.ErrStale
	}
	return nil
}
