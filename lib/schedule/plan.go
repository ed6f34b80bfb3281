package schedule

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// Observed is the fleet, and what has become of a Work so far.
type Observed struct {
	Destinations []api.Destination
	// Placements are the Work's own.
	Placements []api.WorkPlacement
	Choices    Choices
	// Siblings are the Destinations that hold other output of the same request.
	Siblings sets.Set[string]
}

// Target is a placement that should exist.
type Target struct {
	Slot
	// Misplaced is true when the Destination has gone or no longer matches. The files stay.
	Misplaced bool
}

// Unplaced is a group that no Destination matches.
type Unplaced struct {
	Group  string
	Wanted labels.Set
	// Barred is true when some have the labels, but do not allow the Work's namespace.
	Barred bool
}

// Decision is where a Work's groups belong.
type Decision struct {
	// Choices must be recorded before any placement is made for them.
	Choices  Choices
	Targets  []Target
	Unplaced []Unplaced
	// Obsolete are placements whose group has left the Work.
	Obsolete []Slot
}

// Plan places a dependency on every match, and a request's output on one, where it stays.
func Plan(work *api.Work, seen Observed) Decision {
	decision := Decision{Choices: Choices{}}
	fleet := make(map[string]*api.Destination, len(seen.Destinations))
	for i := range seen.Destinations {
		fleet[seen.Destinations[i].Name] = &seen.Destinations[i]
	}
	groups, siblings := sets.New[string](), seen.Siblings.Clone()
	for i := range work.Spec.WorkloadGroups {
		group := &work.Spec.WorkloadGroups[i]
		if groups.Has(group.ID) {
			continue
		}
		groups.Insert(group.ID)

		wanted, dryRun := demands(work, group)
		chosen, leaving := standing(group.ID, seen)
		var barred bool
		if work.Spec.ResourceName == "" || len(chosen)+len(leaving) == 0 {
			var open []string
			if open, barred = matching(seen.Destinations, wanted, dryRun, Tenant(work)); work.Spec.ResourceName != "" {
				open = pick(work, open, siblings)
			}
			chosen.Insert(open...)
		}
		siblings = siblings.Union(chosen)
		if len(chosen)+len(leaving) == 0 {
			decision.Unplaced = append(decision.Unplaced, Unplaced{Group: group.ID, Wanted: wanted, Barred: barred})
		}
		for _, name := range sets.List(chosen) {
			slot := Slot{Group: group.ID, Destination: name}
			// A placement that is being finalized clears its own choice.
			if !leaving.Has(name) || seen.Choices.Has(slot) {
				decision.Choices[group.ID] = append(decision.Choices[group.ID], name)
			}
			if !leaving.Has(name) {
				decision.Targets = append(decision.Targets, Target{Slot: slot, Misplaced: fleet[name] == nil || !matches(fleet[name], wanted, dryRun)})
			}
		}
	}
	for i := range seen.Placements {
		if placement := &seen.Placements[i]; !groups.Has(placement.Spec.ID) {
			decision.Obsolete = append(decision.Obsolete, SlotOf(placement))
		}
	}
	return decision
}

// Bound gives the Destinations that a Work is bound to, and reports whether Plan needs no others.
func Bound(work *api.Work, seen Observed) (names sets.Set[string], settled bool) {
	names, settled = sets.New[string](), work.Spec.ResourceName != ""
	for i := 0; settled && i < len(work.Spec.WorkloadGroups); i++ {
		chosen, leaving := standing(work.Spec.WorkloadGroups[i].ID, seen)
		names, settled = names.Union(chosen), len(chosen)+len(leaving) > 0
	}
	return names, settled
}

// standing gives the Destinations that a group is bound to, and those that it is being removed from.
func standing(group string, seen Observed) (chosen, leaving sets.Set[string]) {
	chosen, leaving = sets.New(seen.Choices[group]...), sets.New[string]()
	for i := range seen.Placements {
		switch placement := &seen.Placements[i]; {
		case placement.Spec.ID != group:
		case placement.DeletionTimestamp != nil:
			leaving.Insert(placement.Spec.TargetDestinationName)
		default:
			chosen.Insert(placement.Spec.TargetDestinationName)
		}
	}
	return chosen, leaving
}

func matching(destinations []api.Destination, wanted labels.Set, dryRun bool, tenant string) (open []string, barred bool) {
	for i := range destinations {
		switch destination := &destinations[i]; {
		case !matches(destination, wanted, dryRun):
		case Admits(destination, tenant):
			open = append(open, destination.Name)
		default:
			barred = true
		}
	}
	return open, barred
}

// pick keeps a request's output together where it can, and otherwise spreads
// requests evenly by rendezvous hashing. It gives one name, or none.
func pick(work *api.Work, matches []string, siblings sets.Set[string]) []string {
	if slices.ContainsFunc(matches, siblings.Has) {
		matches = slices.DeleteFunc(matches, func(name string) bool { return !siblings.Has(name) })
	}
	var best []string
	var highest string
	for _, name := range matches {
		if score := names.ID(work.Spec.PromiseName, work.Namespace, work.Spec.ResourceName, name); score > highest {
			best, highest = []string{name}, score
		}
	}
	return best
}
