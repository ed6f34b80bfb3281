package request

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/lib/names"
)

// Approve lets a held request go ahead as it was read, and says what became of it. generation is the one that the approver has seen, or 0.
func Approve(ctx context.Context, c *caller.Client, s *Subject, generation int64) (string, error) {
	shown, now := s.Status.Troth.Approval, s.Object.GetGeneration()
	_, plain := workflow.Digests(s.Object, false)
	_, converted := workflow.Digests(s.Object, true)
	switch {
	case s.IsPromise():
		return "", errors.New("only requests are approved; troth get lists them")
	case generation != 0 && generation != now:
		return "", fmt.Errorf("%s is at generation %d, not %d; look at it again before you approve it", s.Address, now, generation)
	// A requester may have written the status, so it has to be about what was read.
	case s.Verdict().Reason == PendingReason || shown != nil && shown.Digest != plain && shown.Digest != converted:
		return "", fmt.Errorf("the platform has not seen the last change to %s yet; try again in a moment", s.Address)
	case shown == nil:
		return "needs no approval", nil
	case shown.Approver != "":
		return "was approved already, by " + shown.Approver, nil
	}
	user, err := c.User(ctx)
	if err != nil {
		return "", err
	}
	approval := &troth.Approval{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, GenerateName: fmt.Sprintf("%s-%d-", names.Trim(s.Owner().Promise+"-"+s.Name), now)},
		Spec: troth.ApprovalSpec{
			Promise: s.Owner().Promise, Request: s.Name, UID: s.Object.GetUID(), Generation: now, Digest: shown.Digest, Approver: user,
		},
	}
	if err := c.Create(ctx, approval); err != nil {
		return "", fmt.Errorf("cannot approve %s: %w", s.Address, err)
	}
	return fmt.Sprintf("approved at generation %d, by %s", now, approval.Spec.Approver), nil
}
