package schedule

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/phrase"
)

// choice is the best Destination for one more copy of a group, or why there is none.
type choice struct {
	name, reason string
	// barred and refused are those of Unplaced.
	barred  bool
	refused string
}

// choose finds a further Destination for a group. from is the one that the copy is to replace, if any.
func (p *planner) choose(s *seat, from string) choice {
	matches, barred := p.matching(s.demand)
	refusals, homes := map[string][]string{}, p.homes.Clone().Delete(from)
	open := slices.DeleteFunc(matches, func(destination *api.Destination) bool {
		if s.chosen.Has(destination.Name) || s.leaving.Has(destination.Name) {
			return true
		}
		refusal := p.refusal(destination, homes, from != "")
		if refusal != "" {
			refusals[refusal] = append(refusals[refusal], destination.Name)
		}
		return refusal != ""
	})
	if len(open) == 0 {
		return choice{barred: barred, refused: describeRefusals(refusals)}
	}

	var reasons []string
	if from != "" {
		reasons = append(reasons, "it takes over from "+from)
	}
	if beside := p.beside(); beside != "" {
		reasons = append(reasons, beside+" is there")
	}
	// Each criterion decides only among those that the earlier ones leave.
	narrow := func(reason string, score func(*api.Destination) float64) {
		best, before := math.Inf(1), len(open)
		for _, destination := range open {
			best = min(best, score(destination))
		}
		if open = slices.DeleteFunc(open, func(destination *api.Destination) bool { return score(destination) > best }); len(open) < before && reason != "" {
			reasons = append(reasons, reason)
		}
	}
	if key := p.Policy.TopologyKey; key != "" {
		copies := p.spread(p.staying(s).Delete(from))
		narrow("its "+key+" had the fewest copies", func(destination *api.Destination) float64 { return float64(copies[destination.Labels[key]]) })
	}
	narrow("", func(destination *api.Destination) float64 { return unless(homes.Has(destination.Name)) })
	for _, preference := range p.Policy.Prefer {
		if preference == api.PreferHealthy {
			narrow("it was healthy, and others were not", func(destination *api.Destination) float64 { return unless(isHealthy(destination)) })
		} else {
			narrow("it had the least load", p.loadAmong(open))
		}
	}
	if len(open) > 1 && len(p.Policy.Prefer) > 0 {
		reasons = append(reasons, fmt.Sprintf("the request's name picks it among %d equals", len(open)))
	}
	return choice{name: p.draw(open), reason: strings.Join(reasons, "; ")}
}

func unless(good bool) float64 {
	if good {
		return 0
	}
	return 1
}

func (p *planner) beside() string {
	if isDryRun(p.work) {
		return ""
	}
	return p.work.Annotations[api.BesideAnnotation]
}

// refusal says why a Destination that matches may not be chosen. homes have the request already, and so need no room for it.
func (p *planner) refusal(destination *api.Destination, homes sets.Set[string], moving bool) string {
	name, spec := destination.Name, &destination.Spec
	_, inTopology := destination.Labels[p.Policy.TopologyKey]
	switch {
	case p.beside() != "" && !p.Beside.Has(name):
		return "without " + p.beside() + ", which the request is to be beside"
	case p.Policy.TopologyKey != "" && !inTopology:
		return "without the label " + p.Policy.TopologyKey
	case Cordoned(destination) && (!homes.Has(name) || moving && spec.Drain != nil):
		return "cordoned"
	case homes.Has(name):
	case spec.Capacity != nil && p.Load[name] >= int(spec.Capacity.Requests):
		return "full"
	case p.Policy.KeepTogether && !p.Policy.AllMatches && len(homes) >= max(int(p.Policy.Copies), 1):
		return "without the request's other output, which is to be kept together"
	case p.Policy.KeepTogether && !p.fitsAll(destination):
		return "no match for the request's other output, which is to be kept together"
	}
	return ""
}

func (p *planner) fitsAll(destination *api.Destination) bool {
	return !slices.ContainsFunc(p.all(), func(one Other) bool {
		return slices.ContainsFunc(one.Work.Spec.WorkloadGroups, func(group api.WorkloadGroup) bool { return Fit(one.Work, &group, destination) != NoObstacle })
	})
}

// all gives every Work of the request.
func (p *planner) all() []Other { return append(slices.Clone(p.Others), Other{p.work, p.Placements}) }

func describeRefusals(refusals map[string][]string) string {
	const named = 5
	var parts []string
	for _, refusal := range slices.Sorted(maps.Keys(refusals)) {
		names := phrase.Abridge(slices.Sorted(slices.Values(refusals[refusal])), named)
		parts = append(parts, strings.Join(names, ", ")+": "+refusal)
	}
	return strings.Join(parts, "; ")
}

// spread counts Destinations by their value of the topology key.
func (p *planner) spread(names sets.Set[string]) map[string]int {
	copies := map[string]int{}
	for name := range names {
		if destination := p.fleet[name]; destination != nil {
			copies[destination.Labels[p.Policy.TopologyKey]]++
		}
	}
	return copies
}

func isHealthy(destination *api.Destination) bool {
	conditions := destination.Status.Conditions
	return apimeta.IsStatusConditionTrue(conditions, meta.ReadyCondition) &&
		(destination.Spec.Agent == nil || apimeta.IsStatusConditionTrue(conditions, api.AgentConnectedCondition))
}

// loadAmong compares shares of capacity if all have one, and otherwise numbers of requests.
func (p *planner) loadAmong(open []*api.Destination) func(*api.Destination) float64 {
	unbounded := slices.ContainsFunc(open, func(destination *api.Destination) bool { return destination.Spec.Capacity == nil })
	return func(destination *api.Destination) float64 {
		if unbounded {
			return float64(p.Load[destination.Name])
		}
		return float64(p.Load[destination.Name]) / float64(max(destination.Spec.Capacity.Requests, 1))
	}
}

// draw spreads requests evenly over equals, by rendezvous hashing.
func (p *planner) draw(equals []*api.Destination) (best string) {
	var highest string
	for _, destination := range equals {
		if score := p.lot(destination.Name); score > highest {
			best, highest = destination.Name, score
		}
	}
	return best
}

func (p *planner) lot(destination string) string {
	return names.ID(p.work.Spec.PromiseName, p.work.Namespace, p.work.Spec.ResourceName, destination)
}

// surplus is the copy that is missed least. All of a request's groups that are on the same Destinations give up the same.
func (p *planner) surplus(s *seat) string {
	copies := p.spread(s.chosen)
	worth := func(name string) (usable, crowding int) {
		destination := p.fleet[name]
		var given, unready bool
		for _, one := range p.all() {
			for _, move := range MovesOf(one.Work) {
				given = given || move.Done && move.From == name
			}
			unready = unready || slices.ContainsFunc(one.Placements, func(placement api.WorkPlacement) bool {
				return placement.Spec.TargetDestinationName == name && !placement.Status.Delivery.Ready
			})
		}
		switch {
		case given:
			return 0, 0
		case unready || !slices.ContainsFunc(p.Placements, func(placement api.WorkPlacement) bool { return SlotOf(&placement) == Slot{s.id, name} }):
			return 1, 0
		case s.misplaces(destination) || destination.Spec.Drain != nil:
			return 2, 0
		}
		return 3, copies[destination.Labels[p.Policy.TopologyKey]]
	}
	return slices.MinFunc(sets.List(s.chosen), func(a, b string) int {
		usableA, crowdingA := worth(a)
		usableB, crowdingB := worth(b)
		return cmp.Or(cmp.Compare(usableA, usableB), cmp.Compare(crowdingB, crowdingA), cmp.Compare(p.lot(a), p.lot(b)))
	})
}
