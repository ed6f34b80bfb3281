//go:build long

package fleet_test

import (
	"fmt"
	"slices"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

func (s *stage) destination(name, zone, spec string) *api.Destination {
	GinkgoHelper()
	destination := s.NewDestination(name)
	destination.Labels["zone"] = zone
	Expect(yaml.UnmarshalStrict([]byte(spec), &destination.Spec)).To(Succeed())
	s.Create(destination)
	s.AwaitReady(destination)
	return destination
}

func (s *stage) annotated(name, key, value string) client.Object {
	GinkgoHelper()
	request := s.NewRequest(name, "{}")
	request.SetAnnotations(map[string]string{key: value})
	s.Create(request)
	return request
}

func (s *stage) placementUIDs() (uids []types.UID) {
	GinkgoHelper()
	var placements api.WorkPlacementList
	Expect(s.Client.List(ctx, &placements, client.InNamespace(s.ID))).To(Succeed())
	for _, placement := range placements.Items {
		Expect(placement.Labels).NotTo(HaveKey(api.MisplacedLabel))
		uids = append(uids, placement.UID)
	}
	return uids
}

var _ = Describe("placement", func() {
	DescribeTable("among five equal Destinations never moves a request or flags it", func(policies string) {
		s := newStage()
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			s.destination(name, name, "{}")
		}
		promise := s.promise(policies, echo("first", "one"), echo("second", "one"))
		requests := s.requests(10)
		placed, tip := s.placementUIDs(), s.git.Tip()
		restartManager()
		s.destination("f", "f", "{}")
		s.Patch(promise, fmt.Sprintf(`{"metadata": {"labels": {%q: "true"}}}`, api.ReconcileResourcesLabel))
		Eventually(s.tally(byRuns)).Should(Equal(map[string]int{"v1, 4 runs, ready True": len(requests)}))
		Expect(s.placementUIDs()).To(ConsistOf(placed))
		Expect(s.git.Tip()).To(Equal(tip))
	},
		Entry("with no policy", "{}"),
		Entry("with one", "placement: {prefer: [Healthy, LeastLoaded], keepTogether: true, movable: true, copies: 2, topologyKey: zone}"),
	)

	It("fills no Destination beyond its capacity, and places what waits once there is room", func() {
		s := newStage()
		a, b := s.destination("a", "x", "capacity: {requests: 3}"), s.destination("b", "x", "capacity: {requests: 2}")
		s.promise("{}", echo("first", "one"), echo("second", "one"))
		var requests []client.Object
		for i := range 6 {
			requests = append(requests, s.Request(fmt.Sprint("r", i), "{}"))
		}
		Eventually(s.tally(byPlace)).Should(Equal(map[string]int{a.Name: 3, b.Name: 2, "": 1}))
		at := slices.IndexFunc(requests, func(request client.Object) bool { return s.placeOf(request)() == "" })
		s.AwaitCause(requests[at], "NoDestination", a.Name+", "+b.Name+": full")
		Expect(s.explain(requests[at]).Text).To(scene.Mentions("takes at most 3 requests", "raise its capacity"))
		restartManager()
		s.Remove(requests[(at+1)%len(requests)])
		s.AwaitReady(requests[at])
		Expect(s.tally(byPlace)()).To(Equal(map[string]int{a.Name: 3, b.Name: 2}))
	})

	It("spreads copies over zones that the expressions allow, says why, and follows the number", func() {
		s := newStage()
		for name, zone := range map[string]string{"a1": "a", "a2": "a", "b1": "b", "c1": "c"} {
			s.destination(name, zone, "{}")
		}
		promise := s.promise("placement: {copies: 2, topologyKey: zone}", scene.PipelineOf("render", `
compose:
  destinationSelectors: [{matchExpressions: [{key: zone, operator: NotIn, values: ["${string(request.spec.avoid)}"]}]}]
  resources: [{id: echo, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: echo}}}]`))
		request := s.Request("db", "{avoid: c}")
		s.AwaitReady(request)
		Expect(s.placeOf(request)()).To(MatchRegexp("^a[12],b1$"))
		Expect(s.explain(request).Text).To(scene.Mentions("does not meet zone notin (c)"))

		s.Patch(promise, `{"spec": {"placement": {"copies": 4}}}`)
		s.AwaitCause(request, "NoDestination", "3 of its 4 copies")
		s.Patch(promise, `{"spec": {"placement": {"copies": 2}}}`)
		Eventually(s.placeOf(request)).Should(MatchRegexp("^a[12],b1$"))
		Eventually(s.git.Files).Should(HaveLen(2))
		s.Patch(promise, `{"spec": {"placement": {"copies": null, "allMatches": true}}}`)
		s.destination("d1", "d", "{}")
		Eventually(s.placeOf(request)).Should(Equal("a1,a2,b1,d1"))
		Expect(s.Runs(request)()).To(BeEquivalentTo(1))
	})

	It("puts a request beside another, once that is placed", func() {
		s := newStage()
		for _, name := range []string{"a", "b", "c", "d"} {
			s.destination(name, "x", "{}")
		}
		s.promise("placement: {prefer: [LeastLoaded]}", echo("render", "one"))
		app := s.annotated("app", api.BesideAnnotation, "db")
		s.AwaitCause(app, api.InvalidAnnotationReason, "PROMISE/NAME")
		s.annotate(app, api.BesideAnnotation, s.ID+"/db")
		s.AwaitCause(app, "NoDestination", "without "+s.ID+"/db")
		db := s.Request("db", "{}")
		s.AwaitReady(db, app)
		Expect(s.placeOf(app)()).To(Equal(s.placeOf(db)()))
		Expect(s.explain(app).Text).To(scene.Mentions("Chosen since " + s.ID + "/db is there"))
	})
})

var _ = Describe("a drain", func() {
	It("moves 20 requests within maxUnavailable, each with a whole ready copy at all times", func() {
		s := newStage()
		from, _ := s.worker("from", cluster.Cluster)
		to, _ := s.worker("to", second)
		Expect(troth("worker", "cordon", to.Name)).To(says(0, "cordoned"))
		s.promise("placement: {movable: true}", echo("first", "one"), echo("second", "one"))
		s.requests(20)
		Expect(troth("worker", "list").Text).To(ContainSubstring(",Cordoned"))
		Expect(troth("worker", "uncordon", to.Name)).To(says(0))

		drained := make(chan outcome, 1)
		go func() {
			defer GinkgoRecover()
			drained <- troth("worker", "drain", from.Name, "--max-unavailable", "3")
		}()
		for restarted := false; len(drained) == 0; {
			// Objects only ever arrive on the second, so reading that last cannot miss one, and reading it first cannot count one twice.
			early, old, late := sets.New(s.configMaps(second)()...), sets.New(s.configMaps(cluster.Cluster)()...), sets.New(s.configMaps(second)()...)
			var moving int
			for i := range 20 {
				objects := []string{fmt.Sprintf("r%02d-first", i), fmt.Sprintf("r%02d-second", i)}
				Expect(old.HasAll(objects...) || late.HasAll(objects...)).To(BeTrue(), "no worker has all of %v", objects)
				if old.HasAny(objects...) && early.HasAny(objects...) {
					moving++
				}
			}
			Expect(moving).To(BeNumerically("<=", 3))
			Expect(s.tally(byRuns)()).To(Equal(map[string]int{"v1, 2 runs, ready True": 20}))
			if !restarted && len(late) >= 10 {
				restartManager()
				restarted = true
			}
		}
		Expect(<-drained).To(says(0, "is drained"))
		Expect(s.configMaps(cluster.Cluster)()).To(BeEmpty())
		Eventually(s.tally(byPlace)).Should(Equal(map[string]int{to.Name: 20}))
	})

	It("lists what may not move or has nowhere to go, and moves it once it can", func() {
		s := newStage()
		from := s.destination("from", "x", "{}")
		promise := s.promise("{}", echo("render", "one"))
		request := s.requests(1)[0]
		Expect(troth("worker", "drain", from.Name)).To(says(1, "keeps 1 request", s.ID+"/r00", "spec.placement.movable"))
		s.Patch(promise, `{"spec": {"placement": {"movable": true}}}`)
		Eventually(s.Condition(from, api.DrainedCondition)).Should(scene.Mentions("False", "no other Destination matches"))
		Expect(s.explain(request).Text).To(ContainSubstring("It cannot move"))
		s.destination("to", "x", "{}")
		Eventually(s.Condition(from, api.DrainedCondition)).Should(HavePrefix("True"))
		Eventually(s.placeOf(request)).Should(Equal("to"))
	})

	It("keeps the old copy while the new one is not ready, and takes that away when it is called off", func() {
		s := newStage()
		from := s.destination("from", "x", "{}")
		s.promise("placement: {movable: true}", echo("render", "one"))
		request := s.requests(1)[0]
		to := s.destination("to", "x", "agent: {}")
		s.annotate(to, api.AbandonAnnotation, "true")
		Expect(troth("worker", "drain", from.Name, "--timeout", "3s")).To(says(1, "Moving to "+to.Name, "The drain goes on"))
		Expect(s.Ready(request)()).To(HavePrefix("True"))
		Expect(troth("worker", "uncordon", from.Name)).To(says(0, "has ended"))
		Eventually(s.placementUIDs).Should(HaveLen(1))
		Expect(s.placeOf(request)()).To(Equal("from"))
		Expect(s.git.Files()).To(HaveKey(HavePrefix(s.Folder("from", "r00", "render"))))
	})

	It("waits for a silent worker, unless that is lost", func() {
		s := newStage()
		from, stopAgent := s.worker("from", second)
		s.promise("placement: {movable: true}", echo("render", "one"))
		s.requests(3)
		stopAgent()
		to := s.destination("to", "x", "{}")
		Expect(troth("worker", "drain", from.Name, "--timeout", "3s")).To(says(1, "1 moving, 2 waiting", "--lost"))
		Expect(troth("worker", "drain", from.Name, "--lost")).To(says(0, "is drained"))
		Eventually(s.tally(byPlace)).Should(Equal(map[string]int{to.Name: 3}))
	})
})
