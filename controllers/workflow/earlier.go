package workflow

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/lib/workload"
)

// Staging is a Promise's part in a rollout of its dependencies.
type Staging struct {
	// Staged has its Works keep their earlier output for the Destinations that the rollout has yet to reach.
	Staged bool
	// Unfinished keeps what the Promise no longer makes, until every Destination has what replaces it.
	Unfinished bool
}

// definitionOf tells which spec of a Promise an output is from. A pipeline's result may be from an earlier one.
func (s *Subject) definitionOf(out output) string {
	switch {
	case !s.Staging.Staged:
		return ""
	case out.pipeline == "":
		return s.Definition.Hash
	}
	return s.Status.Troth.Workflow.Inputs
}

// keepEarlier gives a Work that has new output those of its earlier ones that a placement still has.
func (e *Engine) keepEarlier(ctx context.Context, work *api.Work, before api.WorkSpec) error {
	if work.Spec.Definition == "" {
		return nil
	}
	var placements api.WorkPlacementList
	if err := e.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work)), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	work.Spec.Earlier = slices.DeleteFunc(slices.Clone(before.Earlier), func(earlier api.EarlierOutput) bool {
		return earlier.Definition == work.Spec.Definition ||
			!slices.ContainsFunc(placements.Items, func(placement api.WorkPlacement) bool { return placement.Spec.Definition == earlier.Definition })
	})
	if before.Definition == work.Spec.Definition || equality.Semantic.DeepEqual(before.WorkloadGroups, work.Spec.WorkloadGroups) {
		return nil
	}
	packer := workload.Packer{Work: client.ObjectKeyFromObject(work)}
	groups, err := packer.Shelve(ctx, e.Live, before.WorkloadGroups)
	if err != nil {
		return err
	}
	work.Spec.Earlier = append(work.Spec.Earlier, api.EarlierOutput{Definition: before.Definition, WorkloadGroups: groups})
	return e.createChunks(ctx, packer.Chunks)
}
