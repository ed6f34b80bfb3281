package workflow

import (
	"cmp"
	"context"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

// Works lists an owner's Works from the cache.
func (e *Engine) Works(ctx context.Context, owner pipelines.Owner) ([]api.Work, error) {
	var works api.WorkList
	err := e.List(ctx, &works, index.WorksOf(owner))
	return works.Items, err
}

// liveWorks asks the API server, for when a Work that is missing from the cache would mislead.
func (e *Engine) liveWorks(ctx context.Context, owner pipelines.Owner) ([]api.Work, error) {
	listed, err := e.namesakes(ctx, owner)
	if err != nil {
		return nil, err
	}
	var works []api.Work
	for i := range listed {
		if !owns(owner, &listed[i]) {
			continue
		}
		// The list may lack its latest change.
		var work api.Work
		if err := e.Live.Get(ctx, client.ObjectKeyFromObject(&listed[i]), &work); err == nil {
			works = append(works, work)
		} else if !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return works, nil
}

// namesakes are the Works of every request of this Promise and name, in any namespace.
func (e *Engine) namesakes(ctx context.Context, owner pipelines.Owner) ([]api.Work, error) {
	labels := client.MatchingLabels{api.PromiseNameLabel: owner.Promise}
	if !owner.IsPromise() {
		labels[api.ResourceNameLabel] = owner.Name
	}
	var works api.WorkList
	err := e.ListRecent(ctx, &works, labels)
	return works.Items, err
}

// OwnerOf reads from a Work's labels what it belongs to. A Work may belong to nothing.
func OwnerOf(work *api.Work) (pipelines.Owner, bool) { return index.OwnerOf(work) }

func owns(owner pipelines.Owner, work *api.Work) bool {
	actual, _ := index.OwnerOf(work)
	return actual == owner
}

func workOf(works []api.Work, pipeline string) *api.Work {
	if at := slices.IndexFunc(works, func(work api.Work) bool { return work.Labels[api.PipelineNameLabel] == pipeline }); at >= 0 {
		return &works[at]
	}
	return nil
}

// confirmWorks makes sure that works are those of the workflow that has just
// succeeded, so that readiness is never judged from earlier ones. It reports whether one was deleted.
func (e *Engine) confirmWorks(ctx context.Context, s *Subject, works []api.Work) (_ []api.Work, lost bool, err error) {
	ran := s.Status.Kratix.Workflows.Pipelines
	missing := func(pipeline api.PipelineStatus) bool { return workOf(works, pipeline.Name) == nil }
	// A watch keeps the order of writes, so a cache that has the last Work has them all.
	if len(ran) == 0 || !slices.ContainsFunc(ran, missing) && workOf(works, ran[len(ran)-1].Name).Annotations[api.RunAnnotation] == s.ref().ID {
		return works, false, nil
	}
	if works, err = e.liveWorks(ctx, s.Owner); err != nil {
		return nil, false, err
	}
	return works, slices.ContainsFunc(ran, missing), nil
}

// removeUnlisted removes the output of pipelines that a finished workflow no
// longer lists. It waits until the rest has arrived: a renamed pipeline's objects
// must be in the store under their new path before they leave the old one.
func (e *Engine) removeUnlisted(ctx context.Context, s *Subject, works []api.Work) error {
	var unlisted []*api.Work
	for i := range works {
		if work := &works[i]; !s.lists(work) && work.Labels[api.WorkTypeLabel] == s.Owner.WorkflowType() {
			unlisted = append(unlisted, work)
		}
	}
	if len(unlisted) == 0 || slices.ContainsFunc(works, func(work api.Work) bool { return s.lists(&work) && !e.hasArrived(ctx, &work) }) {
		return nil
	}
	for _, work := range unlisted {
		if err := e.removeWork(ctx, work); err != nil {
			return err
		}
	}
	return nil
}

// lists tells whether a Work is the output of a pipeline of the current workflow.
func (s *Subject) lists(work *api.Work) bool {
	return slices.ContainsFunc(s.Status.Kratix.Workflows.Pipelines, func(pipeline api.PipelineStatus) bool {
		return pipeline.Name == work.Labels[api.PipelineNameLabel]
	})
}

func isWritten(work *api.Work) bool {
	ready := loop.VerdictOf(apimeta.FindStatusCondition(work.Status.Conditions, meta.ReadyCondition))
	return work.Status.ObservedGeneration == work.Generation && (ready.Holds() || ready.Reason == api.MisplacedReason)
}

// hasArrived reports whether a Work is written, and every agent that is in contact has read it.
func (e *Engine) hasArrived(ctx context.Context, work *api.Work) bool {
	var placements api.WorkPlacementList
	return isWritten(work) && e.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work)), client.UnsafeDisableDeepCopy) == nil &&
		!slices.ContainsFunc(placements.Items, func(placement api.WorkPlacement) bool {
			current := placement.DeletionTimestamp == nil && placement.Spec.Generation == work.Generation
			return current && delivery.Unread(ctx, e.Client, &placement)
		})
}

// removeWork deletes a Work, and marks the copy in hand as going.
func (e *Engine) removeWork(ctx context.Context, work *api.Work) error {
	if work.DeletionTimestamp != nil {
		return nil
	}
	err := e.Remove(ctx, work)
	work.DeletionTimestamp = new(metav1.Now())
	work.Generation++
	return err
}

// RemoveWorks deletes an owner's Works, and gives those that are still there.
func (e *Engine) RemoveWorks(ctx context.Context, owner pipelines.Owner) ([]api.Work, error) {
	works, err := e.Works(ctx, owner)
	if err == nil && len(works) == 0 {
		works, err = e.liveWorks(ctx, owner)
	}
	for i := range works {
		err = cmp.Or(err, e.removeWork(ctx, &works[i]))
	}
	return works, err
}
