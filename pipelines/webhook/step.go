package webhook

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/pipelines"
)

const (
	awaitingCall   = "its hook is about to be called"
	awaitingWorker = "its hook is called once the worker has reported on the children"
	finalizing     = "its finalize hook has yet to return finalized"
)

type step struct {
	*Caller
	*api.Webhook
	pipeline *api.Pipeline
}

// state is stored with a reply's children.
type state struct {
	// ObservedGeneration is that of the parent that the reply was for.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Kinds are as the worker named them, for a finalize hook that outlives the worker.
	Kinds map[string]string `json:"kinds,omitempty"`
}

// evaluation is one Evaluate's work.
type evaluation struct {
	step
	*pipelines.Input
	memory   *memory
	occasion occasion
	before   pipelines.Output
	state    state
}

func (s step) Evaluate(ctx context.Context, input *pipelines.Input) (*pipelines.Evaluation, error) {
	if input.Deleting && s.Finalize == nil {
		return &pipelines.Evaluation{Finalized: true}, nil
	}
	if input.DryRun && s.Finalize != nil {
		return &pipelines.Evaluation{Output: &pipelines.Output{}, Waiting: "its hook is not called, since a dry run would never finalize what it starts"}, nil
	}
	e := &evaluation{
		step: s, Input: input, memory: s.memoryOf(input.Owner, input.Object.GetUID(), s.pipeline.Metadata.Name),
		occasion: occasion{input.Run, input.Object.GetGeneration(), input.Deleting}, before: *cmp.Or(input.Published, &pipelines.Output{}),
	}
	if err := json.Unmarshal([]byte(cmp.Or(e.before.State, "{}")), &e.state); err != nil {
		return nil, fmt.Errorf("spec.stepState of its Work cannot be read: %w; remove that field", err)
	}
	if reply := e.memory.repeat(e.occasion); reply != nil {
		return reply, nil
	}
	if err := e.memory.pausing(e.occasion, s.clock.Now()); err != nil {
		return nil, err
	}
	related, err := e.relatedQuestions(ctx)
	if err != nil {
		return nil, err
	}
	seen := e.survey(related)
	switch {
	case seen.waiting == "" && seen.failure == "":
		return e.converse(ctx, seen)
	case e.Deleting && e.neverAnswered():
		return &pipelines.Evaluation{Finalized: true}, nil
	}
	asking := e.before
	asking.Observations = seen.questions
	return &pipelines.Evaluation{Output: &asking, Waiting: seen.waiting, Failure: seen.failure}, nil
}

// neverAnswered is true if the hook is known to have nothing to undo.
func (e *evaluation) neverAnswered() bool {
	return e.Published != nil && e.state.ObservedGeneration == 0 && len(e.before.Files) == 0
}

// converse calls the hook, unless it has answered just this before.
func (e *evaluation) converse(ctx context.Context, seen *survey) (*pipelines.Evaluation, error) {
	m, now := e.memory, e.clock.Now()
	request := syncRequest{Controller: e.controller(), Parent: e.parent(), Children: seen.children, Related: seen.related, Finalizing: e.Deleting}
	digest, err := request.digest(e.IgnoreStatusChanges || e.DryRun)
	if err != nil {
		return nil, err
	}
	if m.heard == e.occasion && m.asked == digest && !m.isDue(now) {
		m.setback = setback{}
		return e.standing(&pipelines.Evaluation{Again: m.untilDue(now)}), nil
	}
	if !m.limiter.AllowN(now, 1) {
		if m.heard != e.occasion {
			return &pipelines.Evaluation{Waiting: awaitingCall, Again: callInterval}, nil
		}
		return e.standing(&pipelines.Evaluation{Again: callInterval}), nil
	}
	if err := e.Fresh(ctx); err != nil {
		return nil, err
	}
	hook := endpoint{syncRole, &e.Sync}
	if e.Deleting {
		hook = endpoint{finalizeRole, e.Finalize}
	}
	var reply syncReply
	var result *pipelines.Evaluation
	if err = e.transport.call(ctx, hook, m.tagged, request, &reply); err == nil {
		if result, err = e.accept(&reply, seen); err != nil {
			err = hook.malformed(err)
		}
	}
	if now = e.clock.Now(); err != nil {
		return nil, m.failed(err, e.occasion, now)
	}
	m.heard, m.asked, m.finalized, m.setback = e.occasion, digest, e.Deleting && reply.Finalized, setback{}
	if m.isDue(now) {
		m.due = time.Time{}
	}
	if !e.DryRun {
		m.schedule(reply.ResyncAfterSeconds, now)
		m.schedule(float64(e.ResyncPeriodSeconds), now)
	}
	if e.Deleting && !reply.Finalized && m.due.IsZero() {
		// What it waits for may be nothing that the worker has.
		m.patience = nextPause(m.patience)
		m.schedule(m.patience.Seconds(), now)
	}
	result.Again = m.untilDue(now)
	return m.offer(e.standing(result)), nil
}

// standing adds what the hook's last reply means for a deletion.
func (e *evaluation) standing(result *pipelines.Evaluation) *pipelines.Evaluation {
	if result.Finalized = e.memory.finalized; e.Deleting && !result.Finalized {
		result.Removing = finalizing
	}
	return result
}

// accept turns a reply into the step's output and status, or refuses all of it.
func (e *evaluation) accept(reply *syncReply, seen *survey) (*pipelines.Evaluation, error) {
	status, err := reply.statusUpdate()
	if err != nil {
		return nil, err
	}
	files, err := e.files(reply.Children, seen)
	if err != nil {
		return nil, err
	}
	if !answer.Fits(bytes.Join(slices.Collect(maps.Values(files)), nil)) {
		return nil, errLargeChildren
	}
	remembered, err := json.Marshal(state{ObservedGeneration: e.Object.GetGeneration(), Kinds: seen.kinds})
	return &pipelines.Evaluation{Status: &status, Output: &pipelines.Output{Files: files, Observations: seen.questions, State: string(remembered)}}, err
}
