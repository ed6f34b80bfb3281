package schedule_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/schedule"
)

// world plays the controllers: it plans Works, and makes, readies and finalizes their placements.
type world struct {
	fleet      []api.Destination
	policy     api.PlacementPolicy
	works      []*api.Work
	placements map[*api.Work][]api.WorkPlacement
	ledger     *schedule.Ledger
}

func newWorld(policy api.PlacementPolicy, fleet ...api.Destination) *world {
	return &world{fleet: fleet, policy: policy, placements: map[*api.Work][]api.WorkPlacement{}, ledger: schedule.NewLedger()}
}

func (w *world) add(request, wanted string) *api.Work {
	work := workFor(request, wanted)
	work.Name = fmt.Sprint(request, "-", len(w.works))
	w.works = append(w.works, work)
	return work
}

func (w *world) destination(name string) *api.Destination {
	return &w.fleet[slices.IndexFunc(w.fleet, func(d api.Destination) bool { return d.Name == name })]
}

func (w *world) plan(work *api.Work) schedule.Decision {
	choices, err := schedule.ChoicesOf(work)
	Expect(err).NotTo(HaveOccurred())
	seen := schedule.Observed{
		Destinations: w.fleet, Policy: w.policy, Placements: w.placements[work], Choices: choices, Moves: schedule.MovesOf(work), Reasons: schedule.ReasonsOf(work),
	}
	for _, other := range w.works {
		if other != work && other.Spec.ResourceName == work.Spec.ResourceName {
			seen.Others = append(seen.Others, schedule.Other{Work: other, Placements: w.placements[other]})
		}
	}
	w.ledger.Inform(&seen, work.Name, work.Spec.ResourceName, work.Annotations[api.BesideAnnotation])
	decision := schedule.Plan(work, seen)
	decision.Record(work)
	w.ledger.Set(work.Name, schedule.Entry{Request: work.Spec.ResourceName, Choices: decision.Choices, Moves: decision.Moves})
	for _, target := range decision.Targets {
		if !slices.Contains(w.on(work), target.Destination) {
			w.placements[work] = append(w.placements[work], placed(group, target.Destination, false)...)
		}
	}
	for i := range w.placements[work] {
		if placement := &w.placements[work][i]; slices.Contains(decision.Retired, schedule.SlotOf(placement)) {
			placement.DeletionTimestamp = &metav1.Time{}
		}
	}
	return decision
}

// deliver readies a Work's placements, and finalizes those that are going.
func (w *world) deliver(work *api.Work) {
	choices, _ := schedule.ChoicesOf(work)
	w.placements[work] = slices.DeleteFunc(w.placements[work], func(placement api.WorkPlacement) bool {
		if placement.DeletionTimestamp != nil {
			choices.Drop(schedule.SlotOf(&placement))
		}
		return placement.DeletionTimestamp != nil
	})
	choices.Record(work)
	for i := range w.placements[work] {
		w.placements[work][i].Status.Delivery.Ready = true
	}
}

func (w *world) on(work *api.Work) (names []string) {
	for _, placement := range w.placements[work] {
		names = append(names, placement.Spec.TargetDestinationName)
	}
	return slices.Sorted(slices.Values(names))
}

func (w *world) settle(check func()) {
	for before := ""; before != w.String(); {
		before = w.String()
		for _, work := range w.works {
			w.plan(work)
			check()
			w.deliver(work)
		}
	}
}

func (w *world) String() (text string) {
	for _, work := range w.works {
		text += fmt.Sprintln(work.Name, w.on(work), work.Annotations)
		for _, placement := range w.placements[work] {
			text += fmt.Sprintln("  ready:", placement.Status.Delivery.Ready)
		}
	}
	return text
}

func (w *world) requestsOn(name string) sets.Set[string] {
	requests := sets.New[string]()
	for _, work := range w.works {
		if slices.Contains(w.on(work), name) {
			requests.Insert(work.Spec.ResourceName)
		}
	}
	return requests
}

func holding(most int32, d api.Destination) api.Destination {
	d.Spec.Capacity = &api.Capacity{Requests: most}
	return d
}

func cordoned(d api.Destination) api.Destination { d.Spec.Unschedulable = true; return d }

func ready(d api.Destination) api.Destination {
	d.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: metav1.ConditionTrue}}
	return d
}

var _ = DescribeTable("an expression",
	func(operator metav1.LabelSelectorOperator, values []string, matching ...string) {
		work := workFor("", "")
		work.Spec.WorkloadGroups[0].DestinationSelectors[0].MatchExpressions = []metav1.LabelSelectorRequirement{{Key: "zone", Operator: operator, Values: values}}
		fleet := []api.Destination{strict(dest("a", "zone=a")), dest("b", "zone=b"), dest("none", "")}
		Expect(targets(schedule.Plan(work, schedule.Observed{Destinations: fleet}))).To(ConsistOf(matching))
	},
	Entry(nil, metav1.LabelSelectorOpIn, []string{"a", ""}, "a"),
	Entry(nil, metav1.LabelSelectorOpNotIn, []string{"a"}, "b", "none"),
	Entry(nil, metav1.LabelSelectorOpExists, nil, "a", "b"),
	Entry(nil, metav1.LabelSelectorOpDoesNotExist, nil, "none"),
	Entry(nil, metav1.LabelSelectorOperator("Near"), nil),
)

var _ = DescribeTable("a policy",
	func(policy api.PlacementPolicy, load map[string]int, want, why string, fleet ...api.Destination) {
		decision := schedule.Plan(workFor("r", ""), schedule.Observed{Destinations: fleet, Policy: policy, Load: load})
		Expect(strings.Join(targets(decision), ",")).To(Equal(want))
		Expect(fmt.Sprint(decision.Reasons, decision.Unplaced)).To(ContainSubstring(why))
	},
	Entry("passes over the full and the cordoned", api.PlacementPolicy{}, map[string]int{"a": 2}, "", "b: cordoned; a: full", holding(2, dest("a", "")), cordoned(dest("b", ""))),
	Entry("prefers the least loaded", api.PlacementPolicy{Prefer: []api.Preference{api.PreferLeastLoaded}}, map[string]int{"a": 2, "b": 1}, "b", "least load",
		holding(100, dest("a", "")), dest("b", "")),
	Entry("compares shares if all have a capacity", api.PlacementPolicy{Prefer: []api.Preference{api.PreferLeastLoaded}}, map[string]int{"a": 2, "b": 1}, "a", "least load",
		holding(100, dest("a", "")), holding(2, dest("b", ""))),
	Entry("puts health before load", api.PlacementPolicy{Prefer: []api.Preference{api.PreferHealthy, api.PreferLeastLoaded}}, map[string]int{"a": 9}, "a", "healthy",
		ready(dest("a", "")), dest("b", "")),
	Entry("takes an unhealthy one if there is no other", api.PlacementPolicy{Prefer: []api.Preference{api.PreferHealthy}}, nil, "b", "", dest("b", "")),
	Entry("needs the topology's label", api.PlacementPolicy{Copies: 2, TopologyKey: "zone"}, nil, "a", "b: without the label zone", dest("a", "zone=1"), dest("b", "")),
	Entry("takes all matches", api.PlacementPolicy{AllMatches: true}, nil, "a,b", "", dest("a", ""), dest("b", ""), cordoned(dest("c", ""))),
)

var _ = It("keeps output together where it is asked to, and otherwise lets it part", func() {
	for together, want := range map[bool][]string{false: {"b"}, true: nil} {
		w := newWorld(api.PlacementPolicy{KeepTogether: together}, dest("a", "disk=yes"), dest("b", "gpu=yes"))
		w.plan(w.add("r", "disk=yes"))
		later := w.add("r", "gpu=yes")
		w.plan(later)
		Expect(w.on(later)).To(Equal(want))
	}
})

var _ = It("removes no copy when the number is merely left out", func() {
	w := newWorld(api.PlacementPolicy{Copies: 2}, dest("a", ""), dest("b", ""))
	work := w.add("r", "")
	w.settle(func() {})
	w.policy = api.PlacementPolicy{}
	w.settle(func() {})
	Expect(w.on(work)).To(HaveLen(2))
})

var _ = It("drains a request that is beside another after that one, and to the same place", func() {
	w := newWorld(api.PlacementPolicy{Movable: true}, dest("a", ""))
	app, db := w.add("app", ""), w.add("db", "")
	app.Annotations = map[string]string{api.BesideAnnotation: "db"}
	w.settle(func() {})
	w.fleet = append(w.fleet, dest("b", ""), dest("c", ""), dest("d", ""))
	w.destination("a").Spec.Drain = &api.Drain{}
	w.settle(func() {})
	Expect(w.on(app)).To(And(Equal(w.on(db)), Not(ContainElement("a"))))
})

var _ = It("respects selectors, capacity and spread in any fleet, and moves nothing without cause", func() {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(api.PlacementPolicy{Copies: random.Int32N(4), Movable: true, KeepTogether: random.IntN(2) == 0, TopologyKey: "zone"})
		if random.IntN(2) == 0 {
			w.policy.Prefer = []api.Preference{api.PreferLeastLoaded}
		}
		grow := func() {
			d := dest(fmt.Sprint("d", len(w.fleet)), fmt.Sprintf("zone=%d,tier=%d", random.IntN(3), random.IntN(2)))
			if random.IntN(2) == 0 {
				d = holding(random.Int32N(5), d)
			}
			w.fleet = append(w.fleet, d)
		}
		for range 3 + random.IntN(6) {
			grow()
		}
		for request := range 2 + random.IntN(8) {
			wanted := []string{"", "tier=0", "tier=1"}[random.IntN(3)]
			for range 1 + random.IntN(2) {
				w.add(fmt.Sprint("r", request), wanted)
			}
		}
		random.Shuffle(len(w.works), func(a, b int) { w.works[a], w.works[b] = w.works[b], w.works[a] })
		told := func() string { return fmt.Sprintf("seed %d:\n%s", seed, w) }
		within := func() {
			for _, d := range w.fleet {
				if d.Spec.Capacity != nil && len(w.requestsOn(d.Name)) > int(d.Spec.Capacity.Requests) {
					Fail(d.Name + " is overfull, " + told())
				}
			}
		}
		w.settle(within)

		was := map[*api.Work][]string{}
		for _, work := range w.works {
			was[work] = w.on(work)
			wanted, copies := labels.SelectorFromSet(schedule.Wanted(&work.Spec.WorkloadGroups[0])), map[string]int{}
			for _, name := range was[work] {
				Expect(wanted.Matches(labels.Set(w.destination(name).Labels))).To(BeTrue(), told)
				copies[w.destination(name).Labels["zone"]]++
			}
			Expect(len(was[work])).To(BeNumerically("<=", max(w.policy.Copies, 1)), told)
			for _, d := range w.fleet {
				if slices.Contains(was[work], d.Name) || !wanted.Matches(labels.Set(d.Labels)) || d.Spec.Capacity != nil && len(w.requestsOn(d.Name)) == int(d.Spec.Capacity.Requests) {
					continue
				}
				// It had room for one more copy, which would not have been wanted, or better placed.
				Expect(was[work]).To(HaveLen(int(max(w.policy.Copies, 1))), told)
				Expect(slices.Max(slices.Collect(maps.Values(copies)))).To(BeNumerically("<=", copies[d.Labels["zone"]]+1), told)
			}
		}

		grow()
		random.Shuffle(len(w.fleet), func(a, b int) { w.fleet[a], w.fleet[b] = w.fleet[b], w.fleet[a] })
		w.fleet[0].Spec.Unschedulable = true
		w.settle(within)
		for _, work := range w.works {
			Expect(w.on(work)).To(ContainElements(was[work]), told)
			was[work] = w.on(work)
		}

		drained, most := w.fleet[1].Name, 1+random.Int32N(2)
		w.fleet[1].Spec.Drain = &api.Drain{MaxUnavailable: new(intstr.FromInt32(most))}
		w.settle(func() {
			within()
			moving := sets.New[string]()
			for _, work := range w.works {
				if len(schedule.MovesOf(work)) > 0 {
					moving.Insert(work.Spec.ResourceName)
				}
				serving := slices.DeleteFunc(slices.Clone(w.placements[work]), func(p api.WorkPlacement) bool { return p.DeletionTimestamp != nil || !p.Status.Delivery.Ready })
				if len(serving) < len(was[work]) || len(moving) > int(most) {
					Fail("too many are unavailable, " + told())
				}
			}
		})
		for _, work := range w.works {
			Expect(w.on(work)).To(ContainElements(slices.DeleteFunc(was[work], func(name string) bool { return name == drained })), told)
			Expect(schedule.MovesOf(work)).To(BeEmpty(), told)
			if slices.Contains(w.on(work), drained) {
				Expect(w.plan(work).Targets).To(ContainElement(HaveField("Stays", HavePrefix("It cannot move"))), told)
			}
		}
	}
})

var _ = It("keeps a renamed group where it was, whatever has become better since", func() {
	seen := schedule.Observed{Destinations: []api.Destination{cordoned(dest("a", "")), dest("b", "")}, Placements: placed("old", "a", false)}
	Expect(targets(schedule.Plan(workFor("r", ""), seen))).To(Equal([]string{"a"}))
})

var _ = It("gives up the copy that is not ready", func() {
	for sick := range 2 {
		w := newWorld(api.PlacementPolicy{Copies: 2}, dest("a", ""), dest("b", ""))
		work := w.add("r", "")
		w.settle(func() {})
		w.placements[work][sick].Status.Delivery.Ready, w.policy.Copies = false, 1
		Expect(w.plan(work).Retired).To(ConsistOf(schedule.SlotOf(&w.placements[work][sick])))
	}
})

var _ = It("takes a request off two Destinations one after the other", func() {
	w := newWorld(api.PlacementPolicy{Copies: 2, Movable: true}, dest("a", ""), dest("b", ""))
	first, second := w.add("r", ""), w.add("r", "")
	w.settle(func() {})
	w.fleet = append(w.fleet, dest("c", ""), dest("d", ""))
	w.destination("b").Spec.Drain = &api.Drain{}
	w.plan(first)
	w.destination("a").Spec.Drain = &api.Drain{}
	w.plan(second)
	w.settle(func() {})
	Expect([][]string{w.on(first), w.on(second)}).To(HaveEach([]string{"c", "d"}))
})

var _ = It("calls a move off when the rest of the request cannot follow", func() {
	w := newWorld(api.PlacementPolicy{Movable: true}, dest("a", "disk=yes,gpu=yes"))
	first, _ := w.add("r", "disk=yes"), w.add("r", "gpu=yes")
	w.settle(func() {})
	w.fleet = append(w.fleet, dest("b", "disk=yes"), dest("c", "gpu=yes"))
	w.destination("a").Spec.Drain = &api.Drain{}
	w.plan(first)
	w.destination("c").Spec.Unschedulable = true
	w.settle(func() {})
	Expect(w.on(first)).To(Equal([]string{"a"}))
	Expect(schedule.MovesOf(first)).To(BeEmpty())
})
