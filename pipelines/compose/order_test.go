package compose_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/sets"
)

// graph has the ids that each one refers to, which all come before it.
type graph struct {
	ids   []string
	needs map[string][]string
}

func randomGraph(random *rand.Rand) graph {
	g := graph{needs: map[string][]string{}}
	for i := range 2 + random.IntN(5) {
		id := fmt.Sprint("r", i)
		g.needs[id], g.ids = some(random, g.ids, 0.4), append(g.ids, id)
	}
	return g
}

func some(random *rand.Rand, of []string, share float64) []string {
	return slices.DeleteFunc(slices.Clone(of), func(string) bool { return random.Float64() > share })
}

func (g graph) composition() string {
	var resources []string
	for _, id := range slices.Backward(g.ids) {
		var data []string
		for _, need := range g.needs[id] {
			data = append(data, fmt.Sprintf(`%[1]s: "${%[1]s.metadata.uid}"`, need))
		}
		resources = append(resources, configMap(id, strings.Join(data, ", "), fmt.Sprintf(`includeWhen: ["${'%s' in request.spec.wanted}"]`, id)))
	}
	return "resources:" + strings.Join(resources, "")
}

// included are the wanted ids whose needs are all included.
func (g graph) included(wanted []string) sets.Set[string] {
	included := sets.New[string]()
	for _, id := range g.ids {
		if slices.Contains(wanted, id) && included.HasAll(g.needs[id]...) {
			included.Insert(id)
		}
	}
	return included
}

var _ = It("whatever a worker and a request do, objects come and go in order, and end as wanted", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	for range 10 {
		g := randomGraph(random)
		w, wanted := newWorld(g.composition(), "{wanted: []}"), []string{}
		for range 60 {
			switch random.IntN(8) {
			case 0:
				wanted = some(random, g.ids, 0.8)
				w.respec("{wanted: [" + strings.Join(wanted, ", ") + "]}")
			case 1:
				w.sick, w.stuck, w.silent = sets.New(some(random, g.ids, 0.15)...), sets.New(some(random, g.ids, 0.3)...), random.IntN(4) == 0
				w.work()
			case 2, 3, 4:
				w.work()
			}
			before := sets.KeySet(w.published())
			w.evaluate()
			after := sets.KeySet(w.published())
			for id := range after.Difference(before) {
				for _, need := range g.needs[id] {
					Expect(w.live[need] != nil && !w.sick.Has(need) && after.Has(need)).To(BeTrue(), "%s came before %s was ready, in %v", id, need, g)
				}
			}
			for id := range before.Difference(after) {
				Expect(g.included(wanted)).NotTo(HaveKey(id), "%s was withdrawn though wanted, in %v", id, g)
				for other := range after.Union(w.own) {
					Expect(g.needs[other]).NotTo(ContainElement(id), "%s was withdrawn before %s had gone, in %v", id, other, g)
				}
			}
		}
		w.sick, w.stuck, w.silent = nil, nil, false
		Expect(sets.KeySet(w.settle().live)).To(Equal(g.included(wanted)), "in %v", g)
		Expect(w.last).To(beAtRest())
		w.input.Deleting = true
		Expect(w.settle().last.Finalized).To(BeTrue(), "in %v", g)
	}
})
