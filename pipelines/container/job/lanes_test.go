package job

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines"
)

var _ = Describe("lanes", func() {
	refTo := func(tenant string, request, run int) pipelines.Ref {
		return pipelines.Ref{Owner: pipelines.Owner{Promise: "db", Namespace: tenant, Name: fmt.Sprint(request)}, ID: fmt.Sprint(run)}
	}
	var now time.Time

	It("hold back a tenant's surplus, and nobody else's runs", func() {
		var woken []pipelines.Owner
		l := newLanes(2, func(owner pipelines.Owner) { woken = append(woken, owner) })
		var entered []bool
		for request := range 4 {
			entered = append(entered, l.enter(lane{"flood", "render"}, refTo("flood", request, 1), now))
		}
		Expect(entered).To(Equal([]bool{true, true, false, false}))
		Expect(l.enter(lane{"quiet", "render"}, refTo("quiet", 0, 1), now)).To(BeTrue())
		Expect(l.enter(lane{"flood", "delete"}, refTo("flood", 9, 1), now)).To(BeTrue())
		waits, first, _ := l.queued(refTo("flood", 3, 1))
		Expect(waits).To(BeTrue())
		Expect(first).To(HaveValue(Equal(refTo("flood", 0, 1))))

		woken = nil
		l.leave(refTo("flood", 0, 1))
		Expect(woken).To(Equal([]pipelines.Owner{refTo("flood", 2, 1).Owner}))
	})

	It("never exceed the limit, forget nobody, and end up empty", func() {
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		for range 200 {
			const limit = 3
			var woken []pipelines.Owner
			l := newLanes(limit, func(owner pipelines.Owner) { woken = append(woken, owner) })
			// wanted has each owner's run that has not been seen to start. starting are those that were let in.
			wanted, starting := map[pipelines.Owner]pipelines.Ref{}, []pipelines.Ref{}
			ask := func(ref pipelines.Ref) {
				if l.enter(lane{"a", "render"}, ref, now) && !slices.Contains(starting, ref) {
					starting = append(starting, ref)
				}
				Expect(len(starting)).To(BeNumerically("<=", limit))
			}
			end := func(owner pipelines.Owner) {
				starting = without(starting, wanted[owner])
				delete(wanted, owner)
			}
			answer := func() {
				for len(woken) > 0 {
					owner := woken[0]
					woken = woken[1:]
					if ref, found := wanted[owner]; found {
						ask(ref)
					}
				}
			}
			for run := range 60 {
				switch ref := refTo("a", random.IntN(12), run); random.IntN(6) {
				case 0:
					end(ref.Owner)
					l.forget(ref.Owner)
				case 1:
					if earlier, found := wanted[ref.Owner]; found {
						end(ref.Owner)
						l.leave(earlier)
					}
				case 2:
					answer()
				default:
					end(ref.Owner)
					wanted[ref.Owner] = ref
					ask(ref)
				}
			}
			for answer(); len(starting) > 0; answer() {
				ref := starting[0]
				end(ref.Owner)
				l.leave(ref)
			}
			Expect(wanted).To(BeEmpty(), "runs that were never woken")
			Expect(l.traffic).To(BeEmpty())
			Expect(l.places).To(BeEmpty())
		}
	})
})
