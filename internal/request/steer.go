package request

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
)

// fieldManager is the name under which the API server records the fields that these commands write.
const fieldManager = client.FieldOwner("troth")

// Action is something to tell a workflow.
type Action int

// The actions. RerunRequests is for a Promise.
const (
	Rerun Action = iota
	RerunRequests
	Pause
	Resume
)

// Order is the change of a control label that an action comes to.
type Order struct {
	// Label is empty if there is nothing to do, and an empty Value removes it.
	Label, Value string
	// Outcome follows the subject's name in what the user is told.
	Outcome string
}

// Decide refuses an action that would have no effect although it seems to.
func Decide(s *Subject, action Action) (Order, error) {
	paused, resumePromise := s.Labelled(api.PausedLabel), PromiseAddress(s.Owner().Promise).Hint("resume")
	var but string
	if s.promiseIsPaused() {
		but = ", but its Promise is paused: " + resumePromise
	}
	switch {
	case action == Pause && paused:
		return Order{Outcome: "is paused already"}, nil
	case action == Pause && s.IsPromise():
		return Order{api.PausedLabel, "true", "paused, with all its requests"}, nil
	case action == Pause:
		return Order{api.PausedLabel, "true", "paused"}, nil
	case action == Resume && paused:
		return Order{api.PausedLabel, "", "resumed" + but}, nil
	case paused:
		return Order{}, fmt.Errorf("%s is paused; %s runs its workflow again", s.Address, s.Hint("resume"))
	case action == Resume && s.Labelled(api.WorkflowSuspendedLabel):
		return Order{api.WorkflowSuspendedLabel, "", "resumed at its suspended pipeline" + but}, nil
	case action != RerunRequests && s.promiseIsPaused():
		return Order{}, fmt.Errorf("%s is paused with its Promise; %s runs its workflow again", s.Address, resumePromise)
	case action == Resume:
		return Order{Outcome: "is not paused"}, nil
	case action == RerunRequests && !s.IsPromise():
		return Order{}, fmt.Errorf("--requests is for a Promise, as in %s", PromiseAddress(cmp.Or(s.Owner().Promise, s.Word)).Hint("rerun", "--requests"))
	case action == RerunRequests:
		return Order{api.ReconcileResourcesLabel, "true", "will run the workflows of its requests again"}, nil
	case holdsRerunBack(s.Verdict().Reason):
		return Order{api.ManualReconciliationLabel, "true", "will run its workflow again once nothing holds it back; see " + s.Hint("explain")}, nil
	}
	return Order{api.ManualReconciliationLabel, "true", "will run its workflow again"}, nil
}

// Steer carries an action out. It gives the subject as it is afterwards, and what became of it.
func Steer(ctx context.Context, c *caller.Client, s *Subject, action Action) (*Subject, string, error) {
	if action != Pause {
		s.askPromise(ctx, c)
	}
	order, err := Decide(s, action)
	if err != nil || order.Label == "" {
		return s, order.Outcome, err
	}
	if err := refuseLoss(s.Address, s.Object); err != nil {
		return nil, "", err
	}
	before, edited := s.Object.DeepCopy(), s.Object.DeepCopy()
	if order.Value != "" {
		// The platform may have removed the label since it was read.
		workflow.SetLabel(before, order.Label, "")
	}
	workflow.SetLabel(edited, order.Label, order.Value)
	if err := c.Patch(ctx, edited, client.MergeFrom(before), fieldManager); err != nil {
		return nil, "", fmt.Errorf("cannot label %s: %w", s.Address, err)
	}
	steered := SubjectOf(s.Address, edited)
	steered.promisePaused = s.promisePaused
	return steered, order.Outcome, nil
}
