package loop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestLoop(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "loop")
}

var _ = It("lets namespaces take turns in a controller's queue, each in its own order", func() {
	options := Options()
	queue := options.NewQueue("test", options.RateLimiter)
	DeferCleanup(queue.ShutDown)
	add := func(namespace string, count int) {
		for i := range count {
			queue.Add(reconcile.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: fmt.Sprint(i)}})
		}
	}
	take := func(count int) (taken []string) {
		for range count {
			item, _ := queue.Get()
			queue.Done(item)
			taken = append(taken, item.String())
		}
		return taken
	}
	add("flood", 1000)
	add("flood", 1000)
	add("quiet", 2)
	Expect(take(5)).To(Equal([]string{"flood/0", "quiet/0", "flood/1", "quiet/1", "flood/2"}))
	add("quiet", 1)
	Expect(take(2)).To(Equal([]string{"flood/3", "quiet/0"}))
	Expect(take(996)).To(HaveEach(HavePrefix("flood/")))
	Expect(queue.Len()).To(BeZero())
})

var _ = It("hands out each item once, and news before all but one of a backlog", func() {
	random, options := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0)), Options()
	queue := options.NewQueue("test", options.RateLimiter).(*fairQueue)
	DeferCleanup(queue.ShutDown)
	// waiting tells of each item whether it has news.
	waiting, passedOver := map[reconcile.Request]bool{}, 0
	for range 5000 {
		item := reconcile.Request{NamespacedName: client.ObjectKey{Namespace: "shop", Name: fmt.Sprint(random.IntN(50))}}
		switch step := random.IntN(5); {
		case step == 0:
			queue.Add(item)
			waiting[item] = true
		case step < 3:
			queue.AddWithOpts(priorityqueue.AddOpts{Priority: new(handler.LowPriority)}, item)
			if !waiting[item] {
				waiting[item] = false
			}
		case len(waiting) > 0:
			item, _, _ = queue.GetWithPriority()
			queue.Done(item)
			Expect(waiting).To(HaveKey(item))
			if passedOver++; waiting[item] || !slices.Contains(slices.Collect(maps.Values(waiting)), true) {
				passedOver = 0
			}
			Expect(passedOver).To(BeNumerically("<=", 1))
			delete(waiting, item)
		}
		Expect(queue.Len()).To(Equal(len(waiting)))
	}
})
