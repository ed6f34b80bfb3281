package request

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups=platform.troth.dev,resources=approvals,verbs=list;watch;delete

// checkApproval gives a verdict if a request is held until it is approved. It believes nothing that a requester can write.
// The subject must have its terms.
func (r *reconciler) checkApproval(ctx context.Context, s *workflow.Subject, promise *api.Promise) (loop.Verdict, error) {
	latest := r.Definitions.Of(promise)
	spec, generation := workflow.Digests(s.Object, latest.CRD != nil && len(latest.CRD.Spec.Versions) > 1)
	s.Cleared = spec + "," + generation
	if s.Status.Troth.Approval = nil; promise.Spec.Approval == nil {
		return loop.Verdict{}, nil
	}
	var failure error
	// Pipelines that read another version of the API get fields from annotations, which the condition does not see.
	hidden := s.Definition.CRD != nil && definition.Resource(s.Definition.CRD).Version != r.kind.Resource.Version && len(rules.KeptOf(s.Object)) > 0
	// A policy that cannot be read holds all.
	if policy := latest.Approval; policy != nil && !hidden {
		var needed bool
		if needed, failure = policy.Needed(s.Object); !needed {
			return loop.Verdict{}, nil
		}
	}
	approvals, err := r.approvals(ctx, s.Owner)
	if err != nil {
		return loop.Verdict{}, err
	}
	shown := &api.ApprovalStatus{Generation: s.Object.GetGeneration(), Digest: generation}
	if given := approvalOf(s.Object, shown.Digest, approvals); given != nil {
		shown.Approver, shown.ApprovedAt = given.Spec.Approver, given.CreationTimestamp.DeepCopy()
		s.Status.Troth.Approval = shown
		return loop.Verdict{}, nil
	}
	works, err := r.Works(ctx, s.Owner)
	if err != nil || slices.ContainsFunc(works, func(work api.Work) bool {
		ofSpec, ofGeneration, _ := strings.Cut(work.Annotations[api.ClearedAnnotation], ",")
		return ofSpec == spec || ofGeneration == generation
	}) {
		return loop.Verdict{}, err
	}
	s.Status.Troth.Approval, s.Unapproved = shown, true
	message := fmt.Sprintf("Generation %d waits for approval", shown.Generation)
	if failure != nil {
		message += fmt.Sprintf(", since its Promise's condition cannot be evaluated (%v)", failure)
	}
	return loop.Unknown(api.AwaitingApprovalReason, strings.TrimSuffix(message+". "+promise.Spec.Approval.Message, ". ")), nil
}

// approvalOf gives the first for a request as it is, or nil.
func approvalOf(request client.Object, digest string, approvals []troth.Approval) *troth.Approval {
	given := slices.DeleteFunc(slices.Clone(approvals), func(approval troth.Approval) bool {
		behind := request.GetGeneration() - approval.Spec.Generation
		return approval.Spec.UID != request.GetUID() || approval.Spec.Digest != digest || behind != 0 && (behind != 1 || request.GetDeletionTimestamp() == nil)
	})
	if len(given) == 0 {
		return nil
	}
	return new(slices.MinFunc(given, func(a, b troth.Approval) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}))
}

func (r *reconciler) approvals(ctx context.Context, request pipelines.Owner) ([]troth.Approval, error) {
	var found troth.ApprovalList
	err := r.List(ctx, &found, index.About(request))
	return found.Items, err
}

func (r *reconciler) removeApprovals(ctx context.Context, request pipelines.Owner) error {
	approvals, err := r.approvals(ctx, request)
	for i := range approvals {
		err = errors.Join(err, r.Remove(ctx, &approvals[i]))
	}
	return err
}
