package destination

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

// maxDrainedListed bounds the requests that a Destination's status names.
const maxDrainedListed = 100

// resident is one of a request's placements on a Destination that is being drained.
type resident struct {
	placement *api.WorkPlacement
	// work is blank if there is none.
	work *api.Work
}

// workUpdated wakes the Destinations that a Work is moving from, or stays on in spite of a drain.
func (r *Reconciler) workUpdated(_ context.Context, update event.UpdateEvent, _ loop.Queue) {
	for _, work := range []*api.Work{update.ObjectOld.(*api.Work), update.ObjectNew.(*api.Work)} {
		for _, move := range schedule.MovesOf(work) {
			r.waker.Wake(client.ObjectKey{Name: move.From})
		}
		for _, placed := range work.Status.Destinations {
			if placed.Move != "" {
				r.waker.Wake(client.ObjectKey{Name: placed.Name})
			}
		}
	}
}

// placementCreated is for one that was chosen just before its Destination's drain began.
func (r *Reconciler) placementCreated(ctx context.Context, created event.CreateEvent, _ loop.Queue) {
	var destination api.Destination
	key := client.ObjectKey{Name: created.Object.(*api.WorkPlacement).Spec.TargetDestinationName}
	if r.clients.Get(ctx, key, &destination, client.UnsafeDisableDeepCopy) == nil && destination.Spec.Drain != nil {
		r.waker.Wake(key)
	}
}

// residents gives none unless the Destination is being drained.
func (r *Reconciler) residents(ctx context.Context, destination *api.Destination) (found []resident, _ error) {
	if destination.Spec.Drain == nil {
		return nil, nil
	}
	var placements api.WorkPlacementList
	if err := r.clients.List(ctx, &placements, index.PlacementsOn(destination.Name), client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	for i := range placements.Items {
		one := resident{&placements.Items[i], &api.Work{}}
		if one.placement.Spec.ResourceName == "" {
			continue
		}
		if err := r.clients.Get(ctx, index.WorkOf(one.placement), one.work, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		found = append(found, one)
	}
	return found, nil
}

// fate has no message while the request waits for its turn.
func (r resident) fate() api.DrainedRequest {
	spec := r.placement.Spec
	fate := api.DrainedRequest{Promise: spec.PromiseName, Name: cmp.Or(schedule.Tenant(r.work), r.placement.Namespace) + "/" + spec.ResourceName}
	for _, placed := range r.work.Status.Destinations {
		if placed.Name == spec.TargetDestinationName {
			fate.Message = placed.Move
		}
	}
	switch scheduled := loop.VerdictOf(apimeta.FindStatusCondition(r.work.Status.Conditions, api.ScheduleSucceededCondition)); {
	case r.placement.DeletionTimestamp != nil:
		fate.Moving, fate.Message = true, "It is being removed"
		if state := r.placement.Status.Delivery; r.placement.Status.ObservedGeneration == r.placement.Generation {
			fate.Message = cmp.Or(state.Message, fate.Message)
		}
	case r.work.Name == "":
		fate.Message = "It has no Work that could move it; delete WorkPlacement " + r.placement.Name
	case workload.GroupAt(r.work, "", spec.ID) == nil:
		fate.Message = "It has earlier output here, which goes once the rest of its output is placed and written; see the request's status"
	case scheduled.Reason == api.FailedToScheduleReason:
		fate.Message = scheduled.Message
	case schedule.MovesOf(r.work)[spec.ID].From == spec.TargetDestinationName:
		fate.Moving, fate.Message = true, cmp.Or(fate.Message, "It is on the move")
	case slices.ContainsFunc(slices.Collect(maps.Values(schedule.MovesOf(r.work))), func(move schedule.Move) bool { return move.To == spec.TargetDestinationName }):
		// The remark is about the move that brought it here, which has to end first.
		fate.Message = ""
	}
	return fate
}

// recordDrain sets the status of a drain, and reports whether its condition has another reason now.
func recordDrain(destination *api.Destination, residents []resident) (verdict loop.Verdict, news bool) {
	status := &destination.Status
	if status.Drain = nil; destination.Spec.Drain == nil {
		apimeta.RemoveStatusCondition(&status.Conditions, api.DrainedCondition)
		return verdict, false
	}
	fates := make([]api.DrainedRequest, len(residents))
	for i, one := range residents {
		fates[i] = one.fate()
	}
	// Of a request's placements, one that moves speaks for all, and else one that stays.
	slices.SortFunc(fates, func(a, b api.DrainedRequest) int {
		return cmp.Or(cmp.Compare(a.Promise, b.Promise), cmp.Compare(a.Name, b.Name), cmp.Compare(strconv.FormatBool(b.Moving), strconv.FormatBool(a.Moving)), cmp.Compare(b.Message, a.Message))
	})
	var moving, staying []api.DrainedRequest
	status.Drain = &api.DrainStatus{}
	for _, fate := range slices.CompactFunc(fates, func(a, b api.DrainedRequest) bool { return a.Promise == b.Promise && a.Name == b.Name }) {
		switch {
		case fate.Moving:
			moving = append(moving, fate)
		case fate.Message != "":
			staying = append(staying, fate)
		default:
			status.Drain.Waiting++
		}
	}
	listed := slices.Concat(moving, staying)
	status.Drain.Moving, status.Drain.Staying = loop.Count(moving), loop.Count(staying)
	status.Drain.Requests = listed[:min(len(listed), maxDrainedListed)]
	switch counts := fmt.Sprintf("%d moving, %d waiting, %d staying", len(moving), status.Drain.Waiting, len(staying)); {
	case len(moving) > 0:
		verdict = loop.Unknown("Moving", fmt.Sprintf("%s. %s %s: %s", counts, moving[0].Promise, moving[0].Name, moving[0].Message))
	case status.Drain.Waiting > 0:
		verdict = loop.Unknown("Moving", counts)
	case len(staying) > 0:
		verdict = loop.False("RequestsStay", fmt.Sprintf("%d staying. %s %s: %s", len(staying), staying[0].Promise, staying[0].Name, staying[0].Message))
	default:
		verdict = loop.True("Empty", "It has no requests")
	}
	news = loop.VerdictOf(apimeta.FindStatusCondition(status.Conditions, api.DrainedCondition)).Reason != verdict.Reason
	verdict.Set(&status.Conditions, api.DrainedCondition, destination.Generation)
	return verdict, news
}
