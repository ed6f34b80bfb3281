package work

import (
	"fmt"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
)

// sideCopies are the copies that a move adds or removes. They show only as a remark on the copy that serves, so a move leaves a request ready.
type sideCopies struct {
	moves   schedule.Moves
	remarks map[schedule.Slot]string
}

// setAside takes their placements out of bySlot.
func setAside(work *api.Work, moves schedule.Moves, bySlot map[schedule.Slot]*api.WorkPlacement) sideCopies {
	side := sideCopies{moves, map[schedule.Slot]string{}}
	for group, move := range moves {
		from, to := schedule.Slot{Group: group, Destination: move.From}, schedule.Slot{Group: group, Destination: move.To}
		switch {
		case move.Done:
			if old := bySlot[from]; old != nil {
				side.remarks[to] = fmt.Sprintf("The copy on %s is being removed: %s", move.From, removal(old).Message)
			}
			delete(bySlot, from)
		case move.To == "":
			side.remarks[from] = "It leaves once another copy is ready"
		default:
			state := delivery.Writing(move.To)
			if isCurrent(work, bySlot[to]) {
				state = bySlot[to].Status.Delivery
			}
			if state.Ready {
				state.Message = "Waiting for the request's other output"
			}
			side.remarks[from] = loop.Clip(fmt.Sprintf("Moving to %s: %s", move.To, state.Message))
			delete(bySlot, to)
		}
	}
	return side
}

func (s sideCopies) has(slot schedule.Slot) bool {
	move := s.moves[slot.Group]
	return move.Done && slot.Destination == move.From || !move.Done && slot.Destination == move.To
}
