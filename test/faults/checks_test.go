package faults

import (
	"encoding/json"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
)

var _ = Describe("a history", func() {
	It("follows from its seed alone", func() {
		for seed := range int64(200) {
			Expect(newHistory(seed).String()).To(Equal(newHistory(seed).String()))
			Expect(newHistory(seed).steps).NotTo(Equal(newHistory(seed + 1).steps))
		}
	})

	It("uses Promises that admission accepts", func() {
		for _, name := range promiseNames {
			var promise api.Promise
			succeed(json.Unmarshal(must(promiseAt(name, 1, 1, true).MarshalJSON()), &promise))
			must(admission.Offline(&promise))
		}
	})
})

var _ = Describe("the judge", func() {
	var j *judge
	key, other := requestKey{chain, "red", "db"}, requestKey{chain, "red", "web"}
	first, second := stamp{1, 0, 1, "x"}, stamp{2, 0, 1, "x"}
	ask := func(what verb, rev int, early, late []string) {
		j.ask(step{verb: what, request: key, spec: spec{Rev: rev, Zone: "east", Early: early, Late: late}})
	}
	stored := func(stamps ...stamp) {
		files := map[string][]byte{}
		for _, s := range stamps {
			name, content := fileOf(key, s)
			files["a/"+name] = content
		}
		j.storeHolds(files, true)
	}
	applied := func(uid types.UID, s stamp) { j.workerHolds("a", map[string]workerObject{"x": {uid, s, true}}) }
	vanish := func() {
		stored()
		j.workerHolds("a", nil)
	}
	BeforeEach(func() {
		j = newJudge(newModel(map[string]int{}), &journal{})
		j.ask(step{verb: addDestination, destination: destination{name: "a", zone: "east", cluster: workerCluster}})
		ask(create, 1, []string{"x"}, nil)
		stored(first)
		applied("one", first)
	})

	DescribeTable("finds what happened", func(happen func(), broken ...invariant) {
		happen()
		var found []invariant
		for _, b := range j.breaches {
			found = append(found, b.invariant)
		}
		Expect(found).To(Equal(append([]invariant(nil), broken...)))
	},
		Entry("a wanted object vanishes", vanish, noDroppedFile, noRecreatedObject),
		Entry("it is replaced", func() { applied("two", first) }, noRecreatedObject),
		Entry("it goes with its request", func() { j.ask(step{verb: remove, request: key}); vanish() }),
		Entry("it goes with its Destination", func() { j.ask(step{verb: removeDestination, destination: destination{name: "a"}}); vanish() }),
		Entry("a spec in between left it out", func() { ask(update, 2, nil, nil); ask(update, 3, []string{"x"}, nil); vanish() }),
		Entry("it changes pipelines, which only its file may show", func() { ask(update, 2, nil, []string{"x"}); vanish() }, noRecreatedObject),
		Entry("it is updated", func() { ask(update, 2, []string{"x"}, nil); stored(second); applied("one", second) }),
		Entry("the update is undone", func() { ask(update, 2, []string{"x"}, nil); applied("one", second); applied("one", first) }, noRecreatedObject),
		Entry("two Jobs do the same", func() { j.started("one", run{1, 0, 1}); j.started("two", run{1, 0, 1}) }, noRepeatedRun),
		Entry("a drain removes it before there is another copy", func() {
			j.policies = true
			j.ask(step{verb: drain, destination: destination{name: "a"}})
			vanish()
		}, noDroppedFile, noRecreatedObject),
		Entry("it goes before its dependant", func() {
			j.ask(step{verb: create, request: other, spec: spec{Rev: 2}})
			j.ask(step{verb: depend, request: other, other: key})
			j.ask(step{verb: remove, request: key})
			vanish()
		}, noDroppedFile, noRecreatedObject),
		Entry("a Job starts before its approval", func() {
			j.policies = true
			j.ask(step{verb: create, request: requestKey{pool, "red", "db"}, spec: spec{Rev: 2}})
			j.started("one", run{2, 0, 1})
		}, noUnapprovedRun),
		Entry("a rollout moves two at once", func() {
			j.policies = true
			j.ask(step{verb: create, request: other, spec: spec{Rev: 2}})
			j.claimed(readiness{ready: true, rev: 1, destinations: []string{"a"}})
			j.claimed(readiness{ready: true, rev: 2})
			j.ask(step{verb: upgrade, promise: chain})
			j.claimed(readiness{rev: 1, version: 1})
			j.claimed(readiness{rev: 2, version: 1})
		}, noHastyRollout),
		Entry("Ready follows the worker", func() { j.claimed(readiness{ready: true, rev: 1, destinations: []string{"a"}}) }),
		Entry("Ready follows the store alone", func() {
			ask(update, 2, []string{"x"}, nil)
			stored(second)
			j.claimed(readiness{ready: true, rev: 2, destinations: []string{"a"}})
		}, noUntrueReady),
	)
})
