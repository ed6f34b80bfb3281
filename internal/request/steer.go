package request

import (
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
	paused := s.Labelled(api.PausedLabel)
	switch {
	case action == Pause && paused:
		return Order{Outcome: "is paused already"}, nil
	case action == Pause && s.IsPromise():
		return Order{api.PausedLabel, "true", "paused, with all its requests"}, nil
	case action == Pause:
		return Order{api.PausedLabel, "true", "paused"}, nil
	case action == Resume && paused:
		return Order{api.PausedLabel, "", "resumed"}, nil
	case paused:
		return Order{}, fmt.Errorf("%s is paused; troth resume %s runs its workflow again", s.Address, s.Ref())
	case action == Resume && s.Labelled(api.WorkflowSuspendedLabel):
		return Order{api.WorkflowSuspendedLabel, "", "resumed at its suspended pipeline"}, nil
	case action == Resume && s.Verdict().Reason == api.PausedReason && !s.IsPromise():
		return Order{}, fmt.Errorf("%s is not paused itself; if it stays paused, its Promise is: troth resume promise/%s", s.Address, s.Owner().Promise)
	case action == Resume:
		return Order{Outcome: "is not paused"}, nil
	case action == RerunRequests && !s.IsPromise():
		return Order{}, fmt.Errorf("--requests is for a Promise, as in troth rerun promise/%s --requests", s.Owner().Promise)
	case action == RerunRequests:
		return Order{api.ReconcileResourcesLabel, "true", "will run the workflows of its requests again"}, nil
	}
	return Order{api.ManualReconciliationLabel, "true", "will run its workflow again"}, nil
}

// Steer carries an action out. It gives the subject as it is afterwards, and what became of it.
func Steer(ctx context.Context, c *caller.Client, s *Subject, action Action) (*Subject, string, error) {
	order, err := Decide(s, action)
	if err != nil || order.Label == "" {
		return s, order.Outcome, err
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
	return SubjectOf(s.Address, edited), order.Outcome, nil
}
