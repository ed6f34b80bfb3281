package loop

import (
	"fmt"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
