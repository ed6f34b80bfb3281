package schedule_test

import (
	"fmt"
	"math/rand/v2"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/schedule"
)

const group = "root"

func set(text string) labels.Set {
	parsed, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		panic(err)
	}
	return parsed
}

func selector(source, text string) api.SourcedSelector {
	return api.SourcedSelector{Source: source, Selector: api.Selector{MatchLabels: set(text)}}
}

func dest(name, text string) api.Destination {
	return api.Destination{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: set(text)}}
}

func strict(d api.Destination) api.Destination { d.Spec.StrictMatchLabels = true; return d }
func going(d api.Destination) api.Destination  { d.DeletionTimestamp = &metav1.Time{}; return d }

func workFor(request, wanted string) *api.Work {
	return &api.Work{Spec: api.WorkSpec{PromiseName: "p", ResourceName: request, WorkloadGroups: []api.WorkloadGroup{
		{ID: group, DestinationSelectors: []api.SourcedSelector{selector(api.SourcePromise, wanted)}},
	}}}
}

func placed(id, destination string, leaving bool) []api.WorkPlacement {
	placement := api.WorkPlacement{Spec: api.WorkPlacementSpec{ID: id, TargetDestinationName: destination}}
	if leaving {
		placement.DeletionTimestamp = &metav1.Time{}
	}
	return []api.WorkPlacement{placement}
}

// targets marks a misplaced one with !.
func targets(decision schedule.Decision) []string {
	var all []string
	for _, target := range decision.Targets {
		all = append(all, target.Destination+map[bool]string{true: "!"}[target.Misplaced])
	}
	return all
}

var _ = It("merges selectors by their source, and then by their order", func() {
	Expect(schedule.Wanted(&api.WorkloadGroup{DestinationSelectors: []api.SourcedSelector{
		selector(api.SourceResourceWorkflow, "a=resource,b=resource,c=resource"),
		selector(api.SourcePromiseWorkflow, "a=workflow,b=workflow"),
		selector(api.SourcePromise, "a=first"),
		selector(api.SourcePromise, "a=second"),
	}})).To(Equal(set("a=first,b=workflow,c=resource")))
})

var _ = DescribeTable("matching",
	func(destination api.Destination, wanted string, matches bool) {
		decision := schedule.Plan(workFor("r", wanted), schedule.Observed{Destinations: []api.Destination{destination}})
		placed := len(decision.Targets) == 1
		Expect(placed).To(Equal(matches))
	},
	Entry("no selectors", dest("a", "env=dev"), "", true),
	Entry("every pair", dest("a", "env=dev,zone=1"), "env=dev", true),
	Entry("a pair missing", dest("a", "env=dev"), "env=dev,zone=1", false),
	Entry("an empty value is not an absent label", dest("a", "env=dev"), "zone=", false),
	Entry("strict, with labels and no selectors", strict(dest("a", "env=dev")), "", false),
	Entry("strict, with no labels and no selectors", strict(dest("a", "")), "", true),
	Entry("strict, with extra labels", strict(dest("a", "env=dev,zone=1")), "env=dev", true),
	Entry("being deleted", going(dest("a", "env=dev")), "env=dev", false),
	Entry("kept for dry runs", dest("a", "env=dev,kratix.io/dry-run=true"), "env=dev", false),
)

var _ = DescribeTable("placing",
	func(request string, seen schedule.Observed, want, recorded []string, unplaced int) {
		seen.Destinations = append(seen.Destinations, dest("dev", "env=dev"))
		decision := schedule.Plan(workFor(request, "env=prod"), seen)
		Expect(targets(decision)).To(Equal(want))
		Expect(decision.Choices[group]).To(Equal(recorded))
		Expect(decision.Unplaced).To(HaveLen(unplaced))
	},
	Entry("a request picks a match", "r", schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}}, []string{"a"}, []string{"a"}, 0),
	Entry("a request waits when nothing matches", "r", schedule.Observed{}, nil, nil, 1),
	Entry("a request stays where it no longer matches", "r",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}, Placements: placed(group, "dev", false)}, []string{"dev!"}, []string{"dev"}, 0),
	Entry("a request whose placement is lost keeps its choice, though that Destination is missing too", "r",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}, Choices: schedule.Choices{group: {"b"}}}, []string{"b!"}, []string{"b"}, 0),
	Entry("a request waits for its placement to be finalized", "r",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}, Placements: placed(group, "dev", true), Choices: schedule.Choices{group: {"dev"}}}, nil, []string{"dev"}, 0),
	Entry("a cleared choice is not recorded again", "r",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}, Placements: placed(group, "dev", true)}, nil, nil, 0),
	Entry("a dependency goes to every match and stays on the rest", "",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod"), dest("b", "env=prod")}, Placements: placed(group, "dev", false)},
		[]string{"a", "b", "dev!"}, []string{"a", "b", "dev"}, 0),
	Entry("a dependency is not placed over one that is going", "",
		schedule.Observed{Destinations: []api.Destination{dest("a", "env=prod")}, Placements: placed(group, "a", true)}, nil, nil, 0),
)

var _ = It("removes the placements of a group that has left the Work", func() {
	decision := schedule.Plan(workFor("r", "env=prod"), schedule.Observed{Placements: placed("old", "a", false), Choices: schedule.Choices{"old": {"a"}}})
	Expect(decision.Obsolete).To(ConsistOf(schedule.Slot{Group: "old", Destination: "a"}))
	Expect(decision.Choices).To(BeEmpty())
})

var _ = It("spreads requests, keeps each one's output together, and never moves one", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	var fleet []api.Destination
	for i := range 5 {
		fleet = append(fleet, dest(fmt.Sprint("d", i), "env=prod"))
	}
	load := map[string]int{}
	for i := range 500 {
		work := workFor(fmt.Sprint("r", i), "env=prod")
		first := schedule.Plan(work, schedule.Observed{Destinations: fleet})
		load[first.Targets[0].Destination]++

		random.Shuffle(len(fleet), func(a, b int) { fleet[a], fleet[b] = fleet[b], fleet[a] })
		Expect(schedule.Plan(work, schedule.Observed{Destinations: fleet})).To(Equal(first))

		grown := append([]api.Destination{dest(fmt.Sprint("new", random.Int()), "env=prod")}, fleet...)
		first.Choices.Record(work)
		choices, err := schedule.ChoicesOf(work)
		Expect(err).NotTo(HaveOccurred())
		Expect(schedule.Plan(work, schedule.Observed{Destinations: grown, Choices: choices})).To(Equal(first))
		Expect(schedule.Plan(work, schedule.Observed{Destinations: grown, Siblings: sets.New(choices[group]...)})).To(Equal(first))
	}
	Expect(load).To(And(HaveLen(5), HaveEach(BeNumerically("~", 100, 35))))
})

var _ = It("sends a dry run to the Destination that is kept for it, whatever it selects", func() {
	work := workFor("r", "env=dev")
	work.Labels = set("kratix.io/dry-run=true")
	fleet := []api.Destination{dest("real", "env=dev"), dest("preview", "kratix.io/dry-run=true")}
	Expect(targets(schedule.Plan(work, schedule.Observed{Destinations: fleet}))).To(ConsistOf("preview"))
})

var _ = It("gives up no choice however the fleet changes, and marks exactly those that no longer match", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 1))
	for _, request := range []string{"", "r"} {
		work, seen := workFor(request, "env=dev"), schedule.Observed{}
		for range 100 {
			seen.Destinations = nil
			matching := sets.New[string]()
			for _, i := range random.Perm(8)[:random.IntN(5)] {
				name, environment := fmt.Sprint("d", i), []string{"dev", "prod"}[random.IntN(2)]
				if seen.Destinations = append(seen.Destinations, dest(name, "env="+environment)); environment == "dev" {
					matching.Insert(name)
				}
			}
			decision := schedule.Plan(work, seen)
			if bound, settled := schedule.Bound(work, seen); settled {
				few := seen
				few.Destinations = slices.DeleteFunc(slices.Clone(few.Destinations), func(d api.Destination) bool { return !bound.Has(d.Name) })
				Expect(schedule.Plan(work, few)).To(Equal(decision))
			} else {
				Expect(request == "" || len(seen.Choices) == 0).To(BeTrue())
			}
			before, after := sets.New(seen.Choices[group]...), sets.New(decision.Choices[group]...)
			if request == "" {
				Expect(after).To(Equal(before.Union(matching)))
			} else {
				Expect(after).To(HaveLen(min(1, len(before)+len(matching))))
				Expect(after.IsSuperset(before) && before.Union(matching).IsSuperset(after)).To(BeTrue())
			}
			for _, target := range decision.Targets {
				Expect(target.Misplaced).NotTo(Equal(matching.Has(target.Destination)))
			}
			if seen.Choices = decision.Choices; random.IntN(10) == 0 {
				seen.Choices = nil
			}
		}
	}
})
