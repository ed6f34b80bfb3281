package request

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
)

// RolloutAction is something to tell a rollout.
type RolloutAction int

// The actions. RedoRollout takes an undo back.
const (
	PauseRollout RolloutAction = iota
	ResumeRollout
	UndoRollout
	RedoRollout
)

// Rollout gives the status of a Promise's rollout, and nil while the platform has yet to see the Promise's last change.
func Rollout(s *Subject) (*api.RolloutStatus, error) {
	if _, staged, _ := unstructured.NestedFieldNoCopy(s.Object.Object, "spec", "rollout"); !staged {
		return nil, fmt.Errorf("%s has no spec.rollout, so a new version reaches all its requests at once", s.Address)
	}
	status, ready := s.Status.Troth.Rollout, s.Status.Troth.Ready
	if status == nil || ready == nil || ready.ObservedGeneration != s.Object.GetGeneration() ||
		status.Latest != cmp.Or(s.Object.GetLabels()[api.PromiseVersionLabel], api.VersionNotSet) ||
		undoable(status) && status.Undoing() != (s.Object.GetAnnotations()[api.UndoAnnotation] == status.Latest) {
		return nil, nil
	}
	return status, nil
}

func undoable(status *api.RolloutStatus) bool {
	return status.Previous != "" && status.Previous != status.Latest
}

// SteerRollout carries an action out, and says what became of the rollout.
func SteerRollout(ctx context.Context, c *caller.Client, s *Subject, action RolloutAction) (string, error) {
	status, err := Rollout(s)
	if err != nil {
		return "", err
	}
	edited, outcome := s.Object.DeepCopy(), "rollout paused"
	annotations := labels.Merge(edited.GetAnnotations(), nil)
	switch {
	case action == PauseRollout:
		err = unstructured.SetNestedField(edited.Object, true, "spec", "rollout", "paused")
	case action == ResumeRollout || action == RedoRollout:
		unstructured.RemoveNestedField(edited.Object, "spec", "rollout", "paused")
		if outcome = "rollout resumed"; action == RedoRollout {
			delete(annotations, api.UndoAnnotation)
		} else if status != nil && status.Undoing() {
			outcome = fmt.Sprintf("is not paused, and version %s stays undone; to try it again, add --redo", status.Latest)
		} else if status != nil && status.Phase == api.RolloutHalted {
			outcome = "is not paused, but stays halted until what has failed recovers; apply a better version, undo this one, or raise spec.rollout.maxFailures"
		}
	case status == nil:
		return "", fmt.Errorf("the platform has not seen the last change to %s yet; try again in a moment", s.Address)
	case !undoable(status):
		return "", fmt.Errorf("%s has had no other version before %s to go back to", s.Address, status.Latest)
	default:
		err = checkRevision(ctx, c, s.Name, status.Previous)
		annotations[api.UndoAnnotation], outcome = status.Latest, fmt.Sprintf("goes back from version %s to %s", status.Latest, status.Previous)
	}
	if err != nil {
		return "", err
	}
	edited.SetAnnotations(annotations)
	if err := c.Patch(ctx, edited, client.MergeFrom(s.Object), fieldManager); err != nil {
		return "", fmt.Errorf("cannot change %s: %w", s.Address, err)
	}
	return outcome, nil
}

func checkRevision(ctx context.Context, c *caller.Client, promise, version string) error {
	var revisions api.PromiseRevisionList
	// A caller who may not list them is left to find out from the status.
	if c.List(ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: promise}) == nil && workflow.RevisionAt(revisions.Items, version) == nil {
		return fmt.Errorf("the revision of version %s has been deleted; apply that version again in place of an undo", version)
	}
	return nil
}
