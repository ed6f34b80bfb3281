package promise

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/rollout"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
)

const (
	// rolloutPace gathers the changes of many requests into one look at them all.
	rolloutPace       = 100 * time.Millisecond
	parallelAdmission = 16
)

// requestChanged wakes a Promise whose rollout is under way.
func (r *reconciler) requestChanged(name string, _ *request.Cached) {
	var promise api.Promise
	key := client.ObjectKey{Name: name}
	if r.Get(context.Background(), key, &promise, client.UnsafeDisableDeepCopy) == nil && underWay(promise.Status.Troth.Rollout) {
		r.Hub.Promises.WakeAfter(key, rolloutPace)
	}
}

func underWay(status *api.RolloutStatus) bool {
	return status != nil && status.Phase != api.RolloutComplete
}

// beginRollout must come before the revisions are updated, which then no longer tell the former version.
// A new rollout ends the reconcile, so that the other controllers hear of it before they see any of its output.
func (r *reconciler) beginRollout(ctx context.Context, s *workflow.Subject, promise *api.Promise, revisions []api.PromiseRevision) error {
	if s.Status.Troth.Rollout = nil; promise.Spec.Rollout == nil {
		return s.EditMetadata(ctx, func(object client.Object) { rollout.Record(object, nil) })
	}
	var former string
	for i := range revisions {
		if revision := &revisions[i]; revision.Status.Latest && revision.Spec.Version != promise.CurrentVersion() {
			former = revision.Spec.Version
		}
	}
	status := rollout.Begin(promise, rollout.Last(promise), former, func(version string) string {
		if terms, found := r.TermsAt(promise, revisions, version); found && terms.Definition.Invalid == nil {
			return terms.Definition.Hash
		}
		return ""
	}, time.Now())
	if s.Status.Troth.Rollout = status; promise.Status.Troth.Rollout == nil || promise.Status.Troth.Rollout.ID != status.ID {
		return cmp.Or(s.Save(ctx), loop.ErrStale)
	}
	return s.EditMetadata(ctx, func(object client.Object) { rollout.Record(object, status) })
}

// followRollout has a Promise's dependencies and its own workflow be those of the version that is rolled out.
func (r *reconciler) followRollout(s *workflow.Subject, promise *api.Promise, revisions []api.PromiseRevision) error {
	status := s.Status.Troth.Rollout
	if status == nil || status.Latest != promise.CurrentVersion() {
		// A Promise that is held back has yet to begin its rollout, and a run that is under way may still end.
		s.Staging = workflow.Staging{Staged: promise.Spec.Rollout != nil, Unfinished: promise.Spec.Rollout != nil}
		return nil
	}
	terms, found := r.TermsAt(promise, revisions, status.Target)
	if s.Staging = (workflow.Staging{Staged: true, Unfinished: true}); !found {
		return fmt.Errorf("version %q has no revision to go back to; restore it, or remove the annotation %s", status.Target, api.UndoAnnotation)
	}
	moved := status.Destinations.Total > 0 && status.Destinations.Ready == status.Destinations.Total
	s.Terms, s.Staging.Unfinished = terms, underWay(status) && !moved
	return nil
}

// advanceRollout brings the status up to date, and gives what to do once that is saved.
func (r *reconciler) advanceRollout(ctx context.Context, s *workflow.Subject, promise *api.Promise, standing workflow.Standing) (rollout.Step, error) {
	status, kind := s.Status.Troth.Rollout, r.kinds.Of(promise.Name)
	if !underWay(status) || s.Definition.CRD != nil && (kind == nil || !kind.Synced()) {
		return rollout.Step{}, nil
	}
	roll := &rollCall{status: status, waves: r.Definitions.Of(promise).Waves}
	if err := roll.call(ctx, r, promise.Name, kind, standing); err != nil {
		return rollout.Step{}, err
	}
	now, before := time.Now(), status.Phase
	step := rollout.Plan(status, rollout.Seen{
		Policy: promise.Spec.Rollout, Members: roll.members, Now: now, Restoring: kube.RestoreWait(promise.Name, promise, now),
		Prepared: apimeta.IsStatusConditionTrue(s.Status.Conditions, api.AvailableCondition),
	})
	for _, member := range step.Batch {
		if member.Kind == rollout.Destination {
			status.Admitted = append(status.Admitted, api.AdmittedDestination{Name: member.Name, Since: metav1.NewTime(now).Rfc3339Copy(), Ailing: member.Ailing})
		}
	}
	if status.Phase != before && status.Phase == api.RolloutHalted {
		s.Announce(loop.False(api.RolloutHaltedReason, status.Message))
	} else if status.Phase != before {
		s.Announce(loop.True("Rollout"+string(status.Phase), status.Message))
	}
	return step, nil
}

// admit lets a batch of requests move.
func (r *reconciler) admit(ctx context.Context, promise string, status *api.RolloutStatus, batch []rollout.Member) error {
	var group errgroup.Group
	group.SetLimit(parallelAdmission)
	for _, member := range batch {
		if member.Kind != rollout.Request {
			continue
		}
		group.Go(func() error {
			namespace, name, _ := strings.Cut(member.Name, "/")
			var bindings api.ResourceBindingList
			if err := r.List(ctx, &bindings, index.About(pipelines.Owner{Promise: promise, Namespace: namespace, Name: name})); err != nil || len(bindings.Items) == 0 {
				return err
			}
			// The annotation has one writer, so it needs no lock on a binding whose status is changing.
			binding := &bindings.Items[0]
			patch := client.MergeFrom(binding.DeepCopy())
			rollout.Admit(binding, rollout.Admission{Rollout: status.ID, At: metav1.Now(), Ailing: member.Ailing})
			if err := r.Patch(ctx, binding, patch); err != nil {
				return client.IgnoreNotFound(err)
			}
			loop.Wrote(ctx, r.Client, binding)
			return nil
		})
	}
	return group.Wait()
}
