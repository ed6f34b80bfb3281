package schedule

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Observed is the fleet, and what has become of a Work so far.
type Observed struct {
	Destinations []api.Destination
	// Placements are the Work's own.
	Placements []api.WorkPlacement
	Choices    Choices
	Moves      Moves
	Reasons    Reasons
	// Policy is that of a request's Promise.
	Policy api.PlacementPolicy
	// Siblings are the Destinations that hold other output of the same request, and are not about to lose it.
	Siblings sets.Set[string]
	// Others are the request's other Works. With no policy, nothing reads them.
	Others []Other
	// Beside is where the request that the Work's annotation names has its output.
	Beside sets.Set[string]
	// Leaving are the Destinations that its other Works have begun to leave, and still serve on.
	Leaving sets.Set[string]
	// Load counts the requests on each Destination, and Departing the other requests that are moving from it.
	Load, Departing map[string]int
}

// Other is one of a request's Works, with its placements.
type Other struct {
	Work       *api.Work
	Placements []api.WorkPlacement
}

// Target is a placement that should exist.
type Target struct {
	Slot
	// Misplaced is true when the Destination has gone or no longer matches. The files stay.
	Misplaced bool
	// Stays says why a drain leaves it where it is.
	Stays string
}

// Unplaced is a group that lacks a Destination, or some of its copies.
type Unplaced struct {
	Group  string
	Wanted labels.Set
	// Expressions must hold beside those labels.
	Expressions []metav1.LabelSelectorRequirement
	// Barred is true when some match, but do not allow the Work's namespace.
	Barred bool
	// Refused says what the policy has against those that match, if any do.
	Refused string
	// Placed and Copies count the copies that it has, and should have.
	Placed, Copies int
}

// Decision is where a Work's groups belong.
type Decision struct {
	// Choices, Moves and Reasons must be recorded before any placement is made or removed for them.
	Choices  Choices
	Moves    Moves
	Reasons  Reasons
	Targets  []Target
	Unplaced []Unplaced
	// Obsolete are placements whose group has left the Work.
	Obsolete []Slot
	// Retired are placements whose copy is no longer needed.
	Retired []Slot
	// Restless is true if a change to other requests or Destinations may change the decision.
	Restless bool
}

// Record writes on work what a later Plan reads.
func (d Decision) Record(work *api.Work) {
	d.Choices.Record(work)
	record(work, api.MovesAnnotation, d.Moves)
	record(work, api.ReasonsAnnotation, d.Reasons)
}

// planner is one Plan's work.
type planner struct {
	Observed
	work  *api.Work
	fleet map[string]*api.Destination
	// homes are Siblings, and the Destinations of this Work's groups.
	homes sets.Set[string]
	next  Decision
}

// seat is one group, and the Destinations that it is bound to and is being removed from.
type seat struct {
	id string
	demand
	chosen, leaving sets.Set[string]
	// stays has why a drain leaves it on a Destination.
	stays map[string]string
}

// Plan places a dependency on every match, and a request's output on as many as its policy says, where it stays until a drain.
func Plan(work *api.Work, seen Observed) Decision {
	p := &planner{
		Observed: seen, work: work, fleet: make(map[string]*api.Destination, len(seen.Destinations)), homes: seen.Siblings.Clone(),
		next: Decision{Choices: Choices{}, Moves: Moves{}, Reasons: Reasons{}},
	}
	if isDryRun(work) {
		p.Policy = api.PlacementPolicy{}
	}
	for i := range seen.Destinations {
		p.fleet[seen.Destinations[i].Name] = &seen.Destinations[i]
	}
	var seats []*seat
	groups := sets.New[string]()
	for i := range work.Spec.WorkloadGroups {
		if group := &work.Spec.WorkloadGroups[i]; !groups.Has(group.ID) {
			s := &seat{id: group.ID, demand: demandOf(work, group), stays: map[string]string{}}
			s.chosen, s.leaving = standing(group.ID, seen.Choices, seen.Placements)
			p.followMove(s)
			seats, p.homes = append(seats, s), p.homes.Union(p.staying(s))
			groups.Insert(group.ID)
		}
	}
	// A group that is renamed stays where it was.
	for group, chosen := range seen.Choices {
		if !groups.Has(group) {
			p.homes = p.homes.Union(sets.New(chosen...).Delete(seen.Moves[group].From))
		}
	}
	for i := range seen.Placements {
		if slot := SlotOf(&seen.Placements[i]); !groups.Has(slot.Group) && !p.draining(slot.Destination) {
			p.homes.Insert(slot.Destination)
		}
	}
	for _, s := range seats {
		if work.Spec.ResourceName == "" {
			p.placeEverywhere(s)
		} else {
			p.placeCopies(s)
			p.drain(s)
		}
		p.conclude(s)
	}
	for i := range seen.Placements {
		if placement := &seen.Placements[i]; !groups.Has(placement.Spec.ID) {
			p.next.Obsolete = append(p.next.Obsolete, SlotOf(placement))
		}
	}
	p.next.Restless = p.next.Restless || len(p.next.Unplaced)+len(p.next.Moves) > 0
	return p.next
}

func (p *planner) placeEverywhere(s *seat) {
	open, barred := p.matching(s.demand)
	for _, destination := range open {
		s.chosen.Insert(destination.Name)
	}
	if len(s.chosen)+len(s.leaving) == 0 {
		p.next.Unplaced = append(p.next.Unplaced, Unplaced{Group: s.id, Wanted: s.labels, Expressions: s.expressions, Barred: barred})
	}
}

// placeCopies adds the copies that a group lacks, and retires one that is too many.
func (p *planner) placeCopies(s *seat) {
	wanted := max(int(p.Policy.Copies), 1)
	// One that is being removed by hand still counts, so that its successor never runs beside it.
	count := func() int { return len(p.staying(s).Union(p.removedByHand(s))) }
	for p.Policy.AllMatches || count() < wanted {
		best := p.choose(s, "")
		if best.name == "" {
			if count() < wanted {
				p.next.Unplaced = append(p.next.Unplaced, Unplaced{s.id, s.labels, s.expressions, best.barred, best.refused, count(), wanted})
			}
			break
		}
		p.take(s, best)
	}
	p.next.Restless = p.next.Restless || p.Policy.AllMatches
	// A policy that was left out by mistake must not delete anything.
	if _, moving := p.next.Moves[s.id]; p.Policy.Copies > 0 && !moving && len(s.leaving) == 0 && len(s.chosen) > wanted {
		p.next.Moves[s.id] = Move{From: p.surplus(s), Done: true}
	}
}

func (p *planner) take(s *seat, best choice) {
	s.chosen.Insert(best.name)
	if !p.homes.Has(best.name) && best.reason != "" {
		p.next.Reasons[best.name] = best.reason
	}
	p.homes.Insert(best.name)
}

// conclude puts a group into the decision.
func (p *planner) conclude(s *seat) {
	move := p.next.Moves[s.id]
	for _, name := range sets.List(s.chosen) {
		slot := Slot{Group: s.id, Destination: name}
		// A placement that is being finalized clears its own choice.
		if !s.leaving.Has(name) || p.Choices.Has(slot) {
			p.next.Choices[s.id] = append(p.next.Choices[s.id], name)
		}
		if reason := cmp.Or(p.next.Reasons[name], p.Reasons[name]); reason != "" {
			p.next.Reasons[name] = reason
		}
		switch placed := slices.ContainsFunc(p.Placements, func(placement api.WorkPlacement) bool { return SlotOf(&placement) == slot }); {
		case s.leaving.Has(name):
		// One with no placement gets one first, since only its finalizer removes the files and the choice.
		case move.Done && move.From == name && placed:
			p.next.Retired = append(p.next.Retired, slot)
		default:
			p.next.Targets = append(p.next.Targets, Target{Slot: slot, Misplaced: s.misplaces(p.fleet[name]), Stays: s.stays[name]})
		}
	}
}

// Bound gives the Destinations that a Work is bound to, and reports whether Plan needs no others unless one of them is being drained.
func Bound(work *api.Work, seen Observed) (names sets.Set[string], settled bool) {
	names, settled = sets.New[string](), work.Spec.ResourceName != "" && !seen.Policy.AllMatches && len(seen.Moves) == 0
	for i := 0; settled && i < len(work.Spec.WorkloadGroups); i++ {
		chosen, leaving := standing(work.Spec.WorkloadGroups[i].ID, seen.Choices, seen.Placements)
		names, settled = names.Union(chosen), len(chosen.Union(leaving)) == max(int(seen.Policy.Copies), 1)
	}
	return names, settled
}

// standing gives the Destinations that a group is bound to, and those that it is being removed from.
func standing(group string, choices Choices, placements []api.WorkPlacement) (chosen, leaving sets.Set[string]) {
	chosen, leaving = sets.New(choices[group]...), sets.New[string]()
	for i := range placements {
		switch placement := &placements[i]; {
		case placement.Spec.ID != group:
		case placement.DeletionTimestamp != nil:
			leaving.Insert(placement.Spec.TargetDestinationName)
		default:
			chosen.Insert(placement.Spec.TargetDestinationName)
		}
	}
	return chosen, leaving
}

func (p *planner) matching(wanted demand) (open []*api.Destination, barred bool) {
	for i := range p.Destinations {
		obstacle := wanted.fit(&p.Destinations[i])
		if barred = barred || obstacle == NamespaceBarred; obstacle == NoObstacle {
			open = append(open, &p.Destinations[i])
		}
	}
	return open, barred
}
