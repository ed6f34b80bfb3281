package schedule

import (
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Move takes one copy of a group off a Destination.
type Move struct {
	From string `json:"from"`
	// To is empty if the copy has no successor.
	To string `json:"to,omitempty"`
	// Done is true once the copy on From may go.
	Done bool `json:"done,omitempty"`
}

// Moves maps a group's id to its one move.
type Moves map[string]Move

// Reasons maps a Destination to why it was chosen.
type Reasons map[string]string

// MovesOf reads a Work's moves. Without them both copies stay, so what cannot be read is no error.
func MovesOf(work *api.Work) (moves Moves) {
	_ = json.Unmarshal([]byte(work.Annotations[api.MovesAnnotation]), &moves)
	return moves
}

// ReasonsOf reads a Work's reasons, which decide nothing.
func ReasonsOf(work *api.Work) (reasons Reasons) {
	_ = json.Unmarshal([]byte(work.Annotations[api.ReasonsAnnotation]), &reasons)
	return reasons
}

// notMovable is why a drain leaves a request whose Promise does not let it move.
const notMovable = "It may not move, since its Promise does not set spec.placement.movable"

// followMove carries on a group's move, which ends when the old copy has gone.
func (p *planner) followMove(s *seat) {
	move, moving := p.Moves[s.id]
	stays := func(name string) bool { return s.chosen.Has(name) && !s.leaving.Has(name) }
	switch from := p.fleet[move.From]; {
	case !moving, !stays(move.From) && !s.leaving.Has(move.From):
		return
	case s.leaving.Has(move.From):
		move.Done = true
	case move.To != "" && !stays(move.To):
		// The new copy was taken away, so another is chosen.
		return
	case move.Done:
	case from != nil && from.DeletionTimestamp == nil && (from.Spec.Drain == nil || !p.Policy.Movable):
		if move.To == "" {
			return
		}
		// The drain was called off, so it is the new copy that goes.
		move = Move{From: move.To, To: move.From, Done: true}
	default:
		move.Done = p.arrived(move.From)
	}
	p.next.Moves[s.id] = move
}

// staying gives the Destinations that a group is on for good.
func (p *planner) staying(s *seat) sets.Set[string] {
	return s.chosen.Difference(s.leaving).Delete(p.next.Moves[s.id].From)
}

func (p *planner) removedByHand(s *seat) sets.Set[string] {
	move := p.next.Moves[s.id]
	if !move.Done && move.From != "" && move.To == "" {
		// It counts until it is known that the others can do without it.
		return s.leaving.Clone().Insert(move.From)
	}
	return s.leaving.Clone().Delete(move.From)
}

// arrived reports whether all that the request has on a Destination is ready elsewhere, so that a whole copy is ready at all times.
func (p *planner) arrived(from string) bool {
	for _, one := range p.all() {
		// A Work reports its own unreadable choices.
		choices, _ := ChoicesOf(one.Work)
		moves := MovesOf(one.Work)
		for _, group := range one.Work.Spec.WorkloadGroups {
			move := moves[group.ID]
			successor := func(placement api.WorkPlacement) bool {
				name := placement.Spec.TargetDestinationName
				return placement.Spec.ID == group.ID && isReady(one.Work, &placement) && (name == move.To || move.To == "" && name != from && !p.draining(name))
			}
			if chosen, _ := standing(group.ID, choices, one.Placements); chosen.Has(from) && (move.From != from || !slices.ContainsFunc(one.Placements, successor)) {
				return false
			}
		}
	}
	return true
}

func isReady(work *api.Work, placement *api.WorkPlacement) bool {
	return placement.DeletionTimestamp == nil && placement.Spec.Generation == work.Generation &&
		placement.Status.ObservedGeneration == placement.Generation && placement.Status.Delivery.Ready
}

func (p *planner) draining(name string) bool {
	return p.fleet[name] != nil && p.fleet[name].Spec.Drain != nil
}

// drain starts a group's move from a Destination that is being drained, if it may, can, and has its turn.
func (p *planner) drain(s *seat) {
	if move := p.next.Moves[s.id]; move.To != "" && !move.Done && p.stuck(move.From) != "" {
		// The rest of the request cannot follow, so it gives its turn up.
		p.next.Moves[s.id] = Move{From: move.To, To: move.From, Done: true}
	}
	leaving := p.Leaving.Clone()
	for _, move := range p.next.Moves {
		if !move.Done {
			leaving.Insert(move.From)
		}
	}
	for _, from := range sets.List(p.staying(s)) {
		if _, moving := p.next.Moves[s.id]; moving || !p.draining(from) {
			continue
		}
		if !p.Policy.Movable {
			s.stays[from] = notMovable
			continue
		}
		p.next.Restless = true
		// A request leaves one Destination at a time, or each of its groups could wait for another.
		if s.stays[from] = p.stuck(from); s.stays[from] != "" || len(leaving) > 0 && !leaving.Has(from) || !p.hasTurn(from) {
			continue
		}
		var to choice
		if !p.Policy.AllMatches {
			if to = p.choose(s, from); to.name == "" {
				continue
			}
			p.take(s, to)
		}
		p.next.Moves[s.id] = Move{From: from, To: to.name}
	}
}

// stuck says why some of what the request has on a Destination could not leave. It then takes no turn from those that can.
func (p *planner) stuck(from string) string {
	for _, one := range p.all() {
		choices, _ := ChoicesOf(one.Work)
		moves := MovesOf(one.Work)
		for i := range one.Work.Spec.WorkloadGroups {
			group := &one.Work.Spec.WorkloadGroups[i]
			s := &seat{id: group.ID, demand: demandOf(one.Work, group)}
			if s.chosen, s.leaving = standing(group.ID, choices, one.Placements); !s.chosen.Has(from) || moves[group.ID].From == from {
				continue
			}
			if p.Policy.AllMatches && slices.ContainsFunc(s.chosen.Difference(s.leaving).UnsortedList(), func(name string) bool { return !p.draining(name) }) {
				continue
			}
			switch to := p.choose(s, from); {
			case to.name != "":
			case to.refused != "":
				return "It cannot move, since no other Destination can take it (" + to.refused + ")"
			default:
				return "It cannot move, since no other Destination matches"
			}
		}
	}
	return ""
}

// hasTurn is true if the request is on the move already, or fewer others are than may be.
func (p *planner) hasTurn(from string) bool {
	leaves := func(moves Moves) bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(moves)), func(move Move) bool { return move.From == from })
	}
	if leaves(p.next.Moves) || slices.ContainsFunc(p.Others, func(other Other) bool { return leaves(MovesOf(other.Work)) }) {
		return true
	}
	// The CRD has checked its form.
	most, _ := intstr.GetScaledValueFromIntOrPercent(p.fleet[from].Spec.Drain.MaxUnavailable, p.Load[from], false)
	return p.Departing[from] < max(most, 1)
}
