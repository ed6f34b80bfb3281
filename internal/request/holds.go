package request

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
)

// HoldsRunsBack reports whether a reason is one for which the platform starts no pipeline.
func HoldsRunsBack(reason string) bool {
	return slices.Contains([]string{
		api.PausedReason, api.PromiseUnavailableReason, api.VersionUnavailableReason, api.InvalidPromiseReason,
		api.ConversionFailedReason, api.InstallingReason, api.RestoringReason, api.ContestedReason,
		api.AwaitingApprovalReason, api.InvalidAnnotationReason,
	}, reason)
}

// holdsRerunBack reports whether the label that asks for a rerun stays unanswered. It ends the wait of a restored object.
func holdsRerunBack(reason string) bool {
	return HoldsRunsBack(reason) && reason != api.RestoringReason
}

// steeredSince reports whether a control label has changed since the status was written, which no generation shows.
func (s *Subject) steeredSince(ready *metav1.Condition) bool {
	switch {
	case ready.Reason == api.PausedReason:
		return !s.Labelled(api.PausedLabel) && (!s.blamesPromise() || !s.promiseIsPaused())
	case ready.Reason == api.SuspendedReason && !s.Labelled(api.WorkflowSuspendedLabel):
		return true
	}
	return s.Labelled(api.ManualReconciliationLabel) && !holdsRerunBack(ready.Reason) && ready.Reason != api.DeletingReason
}

// blamesPromise reports whether the status puts a pause down to the subject's Promise.
func (s *Subject) blamesPromise() bool {
	ready := s.Status.Troth.Ready
	return !s.IsPromise() && ready != nil && ready.Reason == api.PausedReason && ready.Message != workflow.PausedMessage
}

// promiseIsPaused goes by the status unless the Promise has been read.
func (s *Subject) promiseIsPaused() bool {
	if s.promisePaused != nil {
		return *s.promisePaused
	}
	return s.blamesPromise()
}

// askPromise learns whether a request's Promise is paused, if the caller may read that.
func (s *Subject) askPromise(ctx context.Context, c *caller.Client) {
	if s.IsPromise() || s.Owner().Promise == "" {
		return
	}
	address, promise := PromiseAddress(s.Owner().Promise), &metav1.PartialObjectMetadata{}
	promise.SetGroupVersionKind(address.Kind)
	if c.Get(ctx, address.ObjectKey, promise) == nil {
		s.promisePaused = new(workflow.Labelled(promise, api.PausedLabel))
	}
}

// refuseLoss keeps these commands from a write that the platform itself would not make.
func refuseLoss(address Address, object *unstructured.Unstructured) error {
	if !rules.WouldLoseData(object) {
		return nil
	}
	return fmt.Errorf("%s was not changed, since any write would lose a part of it: %s", address, rules.ShortfallOf(object))
}
