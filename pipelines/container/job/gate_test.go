package job

import (
	"context"
	"fmt"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/troth-platform/troth/pipelines"
)

var _ = Describe("the gate for uploads", func() {
	var g gate
	BeforeEach(func() { g = newGate() })
	// upload gives up unless there is a place for it.
	upload := func(namespace string, size int64) (leave func(), err error) {
		ctx, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
		defer cancel()
		grow, leave, err := g.enter(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for _, step := range []int64{size / 2, size, size} {
			if err := grow(step); err != nil {
				leave()
				return nil, err
			}
		}
		return leave, nil
	}
	admitted := func(namespace string, size int64) (leave func()) {
		GinkgoHelper()
		Eventually(func() (err error) { leave, err = upload(namespace, size); return err }).WithTimeout(time.Minute).Should(Succeed())
		return leave
	}

	It("takes two large ones, of different namespaces, and small ones beside them", func() {
		const large = largeUploadBytes + 1
		first := admitted("a", large)
		Expect(upload("a", large)).Error().To(MatchError(errBusy))
		second := admitted("b", large)
		Expect(upload("c", large)).Error().To(MatchError(ContainSubstring("2 above 1 MiB")))
		admitted("a", largeUploadBytes)()
		first()
		admitted("c", large)()
		second()
		Expect(g.all.shares).To(BeEmpty())
		Expect(g.large.shares).To(BeEmpty())
	})

	It("leaves places for others when one namespace floods it, and bounds them all", func() {
		for namespace := range maxUploads / maxUploadsOfNamespace {
			for range maxUploadsOfNamespace {
				admitted(fmt.Sprint(namespace), 1)
			}
			Expect(upload(fmt.Sprint(namespace), 1)).Error().To(MatchError(errBusy))
		}
		Expect(upload("late", 1)).Error().To(MatchError(errBusy))
	})
})

var _ = It("counts an upload against its request's namespace only once that request has asked about the run", func() {
	e := &Executor{followed: cache.NewExpiring()}
	ref := pipelines.Ref{ID: "run", Namespace: "jobs", Owner: pipelines.Owner{Promise: "db", Namespace: "shop", Name: "orders"}}
	Expect(e.tenantOf(ref)).To(Equal("jobs"))
	e.followed.Set(ref, true, time.Hour)
	Expect(e.tenantOf(ref)).To(Equal("shop"))
})
