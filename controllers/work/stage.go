package work

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

// stage is how far a Promise's rollout has come with its dependencies.
type stage struct {
	// Staged is false if there is no rollout policy.
	Staged bool
	// Definition is the one that is rolled out, and is empty while that is not known.
	Definition string
	Complete   bool
	Admitted   sets.Set[string]
	StartedAt  metav1.Time
}

// stageOf takes a blank Promise for one that is missing, as during a restore. Nothing then moves.
func stageOf(promise *api.Promise) stage {
	at := stage{Staged: promise.Spec.Rollout != nil || promise.UID == "", Admitted: sets.New[string]()}
	if rollout := promise.Status.Troth.Rollout; rollout != nil {
		at.Definition, at.Complete, at.StartedAt = rollout.Definition, rollout.Phase == api.RolloutComplete, rollout.StartedAt
		for _, admitted := range rollout.Admitted {
			at.Admitted.Insert(admitted.Name)
		}
	}
	return at
}

func (s stage) reaches(work *api.Work, destination string) bool {
	return !s.Staged || s.Definition == work.Spec.Definition && (s.Complete || s.Admitted.Has(destination))
}

// holdBack keeps a dependency's new output from the Destinations that the rollout has yet to reach.
// It gives the earlier definition that each of their placements keeps.
func (s stage) holdBack(work *api.Work, seen schedule.Observed, decision *schedule.Decision) map[schedule.Slot]string {
	if work.Spec.Definition == "" {
		return nil
	}
	held, placed := map[schedule.Slot]string{}, sets.New[schedule.Slot]()
	has := func(definition string, slot schedule.Slot) bool {
		return !s.reaches(work, slot.Destination) && workload.EarlierAt(work, definition) != nil && workload.GroupAt(work, definition, slot.Group) != nil
	}
	for i := range seen.Placements {
		slot, definition := schedule.SlotOf(&seen.Placements[i]), seen.Placements[i].Spec.Definition
		if placed.Insert(slot); has(definition, slot) && seen.Placements[i].DeletionTimestamp == nil {
			held[slot] = definition
		}
	}
	decision.Targets = slices.DeleteFunc(decision.Targets, func(target schedule.Target) bool {
		switch {
		case placed.Has(target.Slot) || s.reaches(work, target.Destination):
		case len(work.Spec.Earlier) > 0 && has(work.Spec.Earlier[0].Definition, target.Slot):
			held[target.Slot] = work.Spec.Earlier[0].Definition
		// A Destination that has joined since has no earlier dependencies to get by with.
		case s.Definition == work.Spec.Definition && !s.joinedSince(seen.Destinations, target.Destination):
			decision.Choices.Drop(target.Slot)
			return true
		}
		return false
	})
	decision.Obsolete = slices.DeleteFunc(decision.Obsolete, func(slot schedule.Slot) bool {
		_, stays := held[slot]
		if stays {
			decision.Targets = append(decision.Targets, schedule.Target{Slot: slot})
		}
		return stays
	})
	return held
}

func (s stage) joinedSince(fleet []api.Destination, name string) bool {
	return slices.ContainsFunc(fleet, func(destination api.Destination) bool {
		return destination.Name == name && s.StartedAt.Before(&destination.CreationTimestamp)
	})
}
