package work

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
)

const (
	pending           = "Pending"
	unscheduledReason = "UnscheduledWorkloads"
)

// tally sorts a Work's groups and placements by what is wrong with them.
type tally struct {
	deliveries                   []api.Delivery
	unplaced, failing, misplaced []string
	unwritten                    bool
}

func count(work *api.Work, placements []api.WorkPlacement, decision schedule.Decision) tally {
	var t tally
	bySlot := map[schedule.Slot]*api.WorkPlacement{}
	for i := range placements {
		bySlot[schedule.SlotOf(&placements[i])] = &placements[i]
	}
	side := setAside(work, decision.Moves, bySlot)
	for _, target := range decision.Targets {
		if side.has(target.Slot) {
			continue
		}
		placement, state := bySlot[target.Slot], delivery.Writing(target.Destination)
		delete(bySlot, target.Slot)
		if isCurrent(work, placement) {
			state = placement.Status.Delivery
		}
		state.Chosen, state.Move = decision.Reasons[target.Destination], cmp.Or(side.remarks[target.Slot], target.Stays)
		switch {
		case state.State == api.DeliveryWriteFailed:
			t.failing = append(t.failing, placement.Name)
		case !isWritten(work, placement):
			t.unwritten = true
		case target.Misplaced:
			t.misplaced = append(t.misplaced, target.Destination)
		}
		t.deliveries = append(t.deliveries, state)
	}
	for _, placement := range bySlot {
		// A placement that is kept on purpose goes only after the Work counts as written.
		t.unwritten = t.unwritten || !keepsDropped(work)
		t.deliveries = append(t.deliveries, removal(placement))
	}
	for _, group := range decision.Unplaced {
		t.unplaced = append(t.unplaced, group.Group)
		t.deliveries = append(t.deliveries, unplaced(work, group))
	}
	return t
}

func (t tally) merelyWriting() bool {
	return len(t.deliveries) > 0 && delivery.Worst(t.deliveries).State == api.DeliveryWriting
}

// isCurrent reports whether a placement, which may be nil, has a status about this generation of work.
func isCurrent(work *api.Work, placement *api.WorkPlacement) bool {
	return placement != nil && placement.Spec.Generation == work.Generation && placement.Status.ObservedGeneration == placement.Generation
}

// isWritten is also true of a placement whose Destination has gone, where nothing is left to write.
func isWritten(work *api.Work, placement *api.WorkPlacement) bool {
	return isCurrent(work, placement) && placement.Status.Delivery.State != api.DeliveryWriteFailed
}

func unplaced(work *api.Work, group schedule.Unplaced) api.Delivery {
	if group.Refused != "" || group.Placed > 0 {
		lack := "No Destination that matches can take it"
		if group.Copies > 1 {
			lack = fmt.Sprintf("It has %d of its %d copies, and no further Destination can take one", group.Placed, group.Copies)
		}
		return delivery.New("", api.DeliveryNoDestination, "%s (%s); make room, or register one", lack, cmp.Or(group.Refused, "no other matches"))
	}
	if group.Barred {
		return delivery.New("", api.DeliveryNoDestination, "No Destination that matches allows namespace %s; add it to one's spec.allowedNamespaces, or use another namespace", schedule.Tenant(work))
	}
	wanted := schedule.Describe(group.Wanted, group.Expressions...)
	if wanted == "" {
		return delivery.New("", api.DeliveryNoDestination, "No Destination accepts output that has no selectors; register one without strictMatchLabels, or give the Promise destinationSelectors")
	}
	return delivery.New("", api.DeliveryNoDestination, "No Destination has the labels %s; label or register one, or change the selectors", wanted)
}

func removal(placement *api.WorkPlacement) api.Delivery {
	if placement.DeletionTimestamp != nil && placement.Status.ObservedGeneration == placement.Generation {
		return placement.Status.Delivery
	}
	return delivery.Removing(placement.Spec.TargetDestinationName)
}

// summarize sets the status of a Work whose scheduling ended with err.
func summarize(work *api.Work, placements []api.WorkPlacement, decision schedule.Decision, err error) {
	t := count(work, placements, decision)
	if err == nil && work.Status.ObservedGeneration != work.Generation && t.merelyWriting() {
		// Until the writes end, the old observedGeneration says so at no cost.
		return
	}
	scheduled := loop.True("AllWorkplacementsScheduled", "All workplacements scheduled successfully")
	ready := loop.True(scheduled.Reason, "Ready")
	switch {
	case err != nil:
		scheduled = loop.False(api.FailedToScheduleReason, err.Error())
		ready = loop.False(scheduled.Reason, pending)
		t.deliveries = append(t.deliveries, delivery.New("", api.DeliveryWriteFailed, "Work %s cannot be scheduled: %v", work.Name, err))
	case len(t.failing) > 0:
		scheduled = loop.False(api.WorkplacementsFailingReason, fmt.Sprintf("Workplacements failed to write: %v", t.failing))
		ready = loop.False(scheduled.Reason, "Failing")
	case len(t.unplaced) > 0:
		scheduled = loop.False(unscheduledReason, fmt.Sprintf("No matching destination found for workloadGroups: %v", t.unplaced))
		ready = loop.False(scheduled.Reason, pending)
	case t.unwritten:
		ready = loop.False("WritePending", pending)
	case len(t.misplaced) > 0:
		scheduled = loop.False(api.DestinationSelectorMismatchReason, fmt.Sprintf("Destinations that no longer match: %v", t.misplaced))
		ready = loop.False(api.MisplacedReason, "Misplaced")
	}
	status := &work.Status
	scheduled.Set(&status.Conditions, api.ScheduleSucceededCondition, work.Generation)
	ready.Set(&status.Conditions, meta.ReadyCondition, work.Generation)
	status.WorkPlacements = len(work.Spec.WorkloadGroups)
	status.WorkPlacementsCreated = len(decision.Choices)
	record(work, t.deliveries)
}

func summarizeRemoval(work *api.Work, placements []api.WorkPlacement) {
	deliveries := make([]api.Delivery, len(placements))
	for i := range placements {
		deliveries[i] = removal(&placements[i])
	}
	loop.False(api.DeletingReason, "Deleting").Set(&work.Status.Conditions, meta.ReadyCondition, work.Generation)
	record(work, deliveries)
}

// record orders the deliveries fully, since caches list in any order and a status must not flap.
func record(work *api.Work, deliveries []api.Delivery) {
	slices.SortFunc(deliveries, func(a, b api.Delivery) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Message, b.Message), cmp.Compare(a.Revision, b.Revision), cmp.Compare(a.Move, b.Move))
	})
	work.Status.Destinations = delivery.ByDestination(deliveries)
	work.Status.ObservedGeneration = work.Generation
}
