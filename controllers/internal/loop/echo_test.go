package loop

import (
	"context"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// cacheAt shows every object at one resource version.
type cacheAt struct {
	client.Reader
	version string
}

func (c *cacheAt) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.SetResourceVersion(c.version)
	return nil
}

var _ = It("reconciles again only once the cache shows what was written, or when it has waited long enough", func(ctx SpecContext) {
	cache, reconciles := &cacheAt{version: "9"}, 0
	of := &Of[*corev1.Pod]{Get: Cached(cache, &corev1.Pod{}), Exists: func(ctx context.Context, _ *corev1.Pod) (reconcile.Result, error) {
		reconciles++
		Wrote(ctx, cache, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "10"}})
		return reconcile.Result{}, nil
	}}
	Expect(of.Reconcile(ctx, reconcile.Request{})).To(BeZero())
	Expect(of.Reconcile(ctx, reconcile.Request{})).To(HaveField("RequeueAfter", BeNumerically(">", 0)))
	Expect(reconciles).To(Equal(1))
	last, _ := of.awaited.Load(reconcile.Request{})
	Expect(last.(*echoes).wait(ctx, time.Now().Add(echoPatience))).To(BeZero())

	cache.version = "10"
	Expect(of.Reconcile(ctx, reconcile.Request{})).To(BeZero())
	Expect(reconciles).To(Equal(2))
})
