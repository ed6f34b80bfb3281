package promise

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/request"
	"github.com/troth-platform/troth/controllers/rollout"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/workload"
)

// rollCall finds the members of a rollout in the manager's caches.
type rollCall struct {
	status  *api.RolloutStatus
	waves   []definition.Wave
	fleet   map[string]*api.Destination
	members []rollout.Member
	// needed has, for each Destination, the first wave with a request on it.
	needed map[string]int
	// strays are the Destinations of the requests that move first, and may need the target's dependencies to recover.
	strays sets.Set[string]
}

func (c *rollCall) call(ctx context.Context, cache client.Reader, promise string, kind *request.Kind, standing workflow.Standing) error {
	var destinations api.DestinationList
	var bindings api.ResourceBindingList
	if err := cmp.Or(cache.List(ctx, &destinations, client.UnsafeDisableDeepCopy), cache.List(ctx, &bindings, index.BindingsOf(promise), client.UnsafeDisableDeepCopy)); err != nil {
		return err
	}
	c.fleet, c.needed, c.strays = map[string]*api.Destination{}, map[string]int{}, sets.New[string]()
	for i := range destinations.Items {
		c.fleet[destinations.Items[i].Name] = &destinations.Items[i]
	}
	if kind != nil {
		c.addRequests(kind.Requests(), bindings.Items)
	}
	sites := map[string]*site{}
	for i := range standing.Works {
		work := &standing.Works[i]
		// What the target no longer makes is removed afterwards.
		if work.DeletionTimestamp != nil || standing.Done && work.Spec.Definition != c.status.Definition {
			continue
		}
		var placements api.WorkPlacementList
		if err := cache.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work)), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		c.survey(sites, work, placements.Items)
	}
	for name, at := range sites {
		c.addDestination(name, at, standing.Done)
	}
	return nil
}

func (c *rollCall) addRequests(requests []*request.Cached, bindings []api.ResourceBinding) {
	bound := make(map[client.ObjectKey]*api.ResourceBinding, len(bindings))
	for i := range bindings {
		owner := index.BoundBy(&bindings[i])
		bound[client.ObjectKey{Namespace: owner.Namespace, Name: owner.Name}] = &bindings[i]
	}
	for _, one := range requests {
		binding := bound[client.ObjectKeyFromObject(one)]
		if binding == nil || binding.Spec.Version != api.VersionLatest || one.DeletionTimestamp != nil {
			continue
		}
		member := requestMember(one, c.status, rollout.AdmissionOf(binding))
		member.Wave = c.waveOf(binding.Labels, one.Destinations)
		for _, name := range one.Destinations {
			if earlier, known := c.needed[name]; !known || member.Wave < earlier {
				c.needed[name] = member.Wave
			}
		}
		if c.members = append(c.members, member); member.Stray && !member.Blocked {
			c.strays.Insert(one.Destinations...)
		}
	}
}

func requestMember(one *request.Cached, status *api.RolloutStatus, admission rollout.Admission) rollout.Member {
	member := rollout.Member{
		Kind: rollout.Request, Name: one.Namespace + "/" + one.Name, Arrived: one.Version == status.Target,
		Stray: slices.Contains(status.Recalled, one.Version),
		Ready: loop.Unknown("", "The platform has not seen its last change yet"), Since: time.Now(),
	}
	admitted := admission.Rollout == status.ID
	if member.Ailing = admission.Ailing; admitted {
		member.Admitted = admission.At.Time
	}
	verdict := one.Verdict
	if verdict == nil || verdict.ObservedGeneration != one.Generation {
		return member
	}
	if verdict.Status == metav1.ConditionTrue && one.Ready != nil {
		// A pipeline may object.
		verdict = one.Ready
	}
	member.Ready, member.Since = loop.VerdictOf(verdict), verdict.LastTransitionTime.Time
	switch reason := verdict.Reason; {
	case reason == api.PromiseUnavailableReason, verdict.Message == workflow.PromisePausedMessage:
		// That is about the Promise, and has yet to pass.
		member.Ready.Status, member.Since = metav1.ConditionUnknown, time.Now()
	case slices.Contains([]string{api.PausedReason, api.AwaitingApprovalReason, api.InvalidAnnotationReason, api.RestoringReason}, reason):
		// Pausing what the target has broken must not end a halt.
		member.Blocked = !admitted || !member.Arrived || one.Sound
	default:
		member.Blocked = unreachable(member, status, admitted)
	}
	return member
}

// unreachable is true of a member whose worker or store was down before its turn. An undo moves it all the same, and does not wait for it.
func unreachable(member rollout.Member, status *api.RolloutStatus, admitted bool) bool {
	switch api.DeliveryState(member.Ready.Reason) {
	case api.DeliveryWorkerSilent:
		if status.Undoing() {
			return member.Arrived
		}
		return !admitted
	case api.DeliveryWriteFailed:
		// The version that a stray is at may be the cause.
		return !admitted && !member.Stray
	}
	return false
}

// waveOf gives the first wave that selects a request. Bindings have their requests' labels.
func (c *rollCall) waveOf(has labels.Set, destinations []string) int {
	for i, wave := range c.waves {
		outside := func(name string) bool { return !c.selects(wave, name) }
		if (wave.Requests == nil || wave.Requests.Matches(has)) && (wave.Destinations == nil || len(destinations) > 0 && !slices.ContainsFunc(destinations, outside)) {
			return i
		}
	}
	return len(c.waves)
}

func (c *rollCall) selects(wave definition.Wave, destination string) bool {
	return wave.Destinations != nil && c.fleet[destination] != nil && wave.Destinations.Matches(labels.Set(c.fleet[destination].Labels))
}

// site is a Promise's dependencies on one Destination.
type site struct {
	// behind is true if it lacks some of the latest output, and stray if it has some of a rollout that did not pass.
	behind, stray bool
	deliveries    []api.Delivery
}

func (c *rollCall) survey(sites map[string]*site, work *api.Work, placements []api.WorkPlacement) {
	at := func(name string) *site {
		sites[name] = cmp.Or(sites[name], &site{})
		return sites[name]
	}
	placed := sets.New[schedule.Slot]()
	for i := range placements {
		placement, name := &placements[i], placements[i].Spec.TargetDestinationName
		if placed.Insert(schedule.SlotOf(placement)); c.fleet[name] == nil || placement.DeletionTimestamp != nil {
			continue
		}
		state := delivery.Writing(name)
		if placement.Spec.Generation == work.Generation && placement.Status.ObservedGeneration == placement.Generation {
			state = placement.Status.Delivery
		}
		at(name).deliveries = append(at(name).deliveries, state)
		if earlier := workload.EarlierAt(work, placement.Spec.Definition); earlier != nil {
			at(name).behind, at(name).stray = true, at(name).stray || c.status.Previous == c.status.Target || earlier != &work.Spec.Earlier[0]
		}
	}
	for name, destination := range c.fleet {
		for i := range work.Spec.WorkloadGroups {
			if group := &work.Spec.WorkloadGroups[i]; !placed.Has(schedule.Slot{Group: group.ID, Destination: name}) && schedule.Fit(work, group, destination) == schedule.NoObstacle {
				at(name).behind = true
			}
		}
	}
}

// addDestination takes done to say whether the Promise's workflow has made all of the target's output.
func (c *rollCall) addDestination(name string, at *site, done bool) {
	member := rollout.Member{Kind: rollout.Destination, Name: name, Arrived: done && !at.behind, Stray: at.stray || c.strays.Has(name), Wave: len(c.waves)}
	if first := slices.IndexFunc(c.waves, func(wave definition.Wave) bool { return c.selects(wave, name) }); first >= 0 {
		member.Wave = first
	}
	if first, hosts := c.needed[name]; hosts {
		member.Wave = min(member.Wave, first)
	}
	// Caches list in any order, and the cause must not change with it.
	slices.SortFunc(at.deliveries, func(a, b api.Delivery) int { return cmp.Compare(a.Message, b.Message) })
	member.Ready = delivery.Verdict(at.deliveries)
	member.Ready.Message = strings.TrimPrefix(member.Ready.Message, name+": ")
	admitted := slices.IndexFunc(c.status.Admitted, func(one api.AdmittedDestination) bool { return one.Name == name })
	if member.Blocked = unreachable(member, c.status, admitted >= 0); admitted < 0 {
		member.Since = time.Now()
	} else {
		entry := &c.status.Admitted[admitted]
		// A placement's status has no time for its delivery, so the entry keeps it.
		if ready := member.Arrived && member.Ready.Holds(); ready != entry.Ready {
			entry.Ready, entry.Since = ready, metav1.Now().Rfc3339Copy()
		}
		member.Admitted, member.Ailing, member.Since = entry.Since.Time, entry.Ailing, entry.Since.Time
	}
	c.members = append(c.members, member)
}
