//go:build long

package fleet_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/rig"
	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("a deletion", func() {
	It("is refused for what is protected, with no manager too, and for a Promise warns with its requests' count", func() {
		s := newStage()
		s.Destination("dev")
		promise := s.promise("{}", echo("render", "one"))
		requests := s.requests(3)
		listening, warnings := withWarnings()
		Expect(listening.Delete(ctx, promise, client.DryRunAll)).To(Succeed())
		Expect(warnings.String()).To(ContainSubstring("the 3 requests"))

		s.annotate(requests[0], api.ProtectedAnnotation, "true")
		Expect(s.Client.Delete(ctx, promise)).To(MatchError(scene.Mentions("protected", s.ID+"/r00")))
		for _, kind := range []client.Object{&api.Work{}, &api.WorkPlacement{}} {
			Eventually(s.Client.DeleteAllOf).WithArguments(ctx, kind, client.InNamespace(s.ID), client.DryRunAll).Should(MatchError(ContainSubstring("output of a protected request")))
		}
		stopManager()
		Expect(s.Client.Delete(ctx, requests[0])).To(MatchError(ContainSubstring(api.ProtectedAnnotation)))
		s.annotate(promise, api.ProtectedAnnotation, "yes")
		Expect(s.Client.Delete(ctx, promise)).To(MatchError(ContainSubstring(api.ProtectedAnnotation)))
		s.annotate(promise, api.ProtectedAnnotation, nil)
		s.Delete(promise)

		startManager()
		s.AwaitCause(promise, api.DeletingReason, s.ID+"/r00", "protected")
		Expect(s.git.Files()).To(HaveLen(3))
		s.annotate(requests[0], api.ProtectedAnnotation, nil)
		s.AwaitGone(promise)
	})

	It("leaves the kinds to keep on the worker, with their Namespace, and marks them for Flux and Argo CD", func() {
		s := newStage()
		s.worker("dev", second)
		shared := s.ID + "-shared"
		s.promise("{}", scene.PipelineOf("render", fmt.Sprintf(`
compose:
  resources:
    - {id: home, template: {apiVersion: v1, kind: Namespace, metadata: {name: %s}}}
    - {id: data, template: {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: "${home.metadata.name}", name: "${request.metadata.name}"}}}
    - {id: app, template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "${data.metadata.namespace}", name: "${request.metadata.name}"}}}`, shared)))
		requests := s.requests(3)
		exists := func(object client.Object, name string) bool {
			err := second.Client.Get(ctx, client.ObjectKey{Namespace: shared, Name: name}, object)
			Expect(client.IgnoreNotFound(err)).To(Succeed())
			return err == nil && object.GetDeletionTimestamp() == nil
		}

		s.annotate(requests[0], api.KeepAnnotation, "all")
		Eventually(rig.Texts(s.git.Files)).Should(HaveKeyWithValue(s.Folder("dev", "r00", "render")+"app.yaml", scene.Mentions("prune: disabled", "Prune=false")))
		s.AwaitReady(requests...)
		s.Remove(requests[0])

		stopManager()
		s.annotate(requests[1], api.KeepAnnotation, "sa")
		s.Delete(requests[1])
		startManager()
		s.AwaitCause(requests[1], api.DeletingReason, `"sa"`)
		s.annotate(requests[1], api.KeepAnnotation, "ServiceAccount")
		s.AwaitGone(requests[1])
		s.Remove(requests[2])

		Expect([]bool{exists(&corev1.ServiceAccount{}, "r00"), exists(&corev1.ServiceAccount{}, "r01"), exists(&corev1.ServiceAccount{}, "r02")}).To(Equal([]bool{true, true, false}))
		Expect([]bool{exists(&corev1.ConfigMap{}, "r00"), exists(&corev1.ConfigMap{}, "r01"), exists(&corev1.ConfigMap{}, "r02")}).To(Equal([]bool{true, false, false}))
		Expect(exists(&corev1.Namespace{}, shared)).To(BeTrue())
		s.AwaitReady(s.Request("r01", "{}"))
	})

	Describe("of a request that another depends on", func() {
		var s *stage
		var promise *api.Promise
		var db, app client.Object
		var held *corev1.ConfigMap
		BeforeEach(func() {
			s = newStage()
			s.worker("dev", second)
			promise = s.promise("{}", echo("render", "one"))
			db, app = s.Request("db", "{}"), s.annotated("app", api.DependsOnAnnotation, s.ID+"/db")
			s.AwaitReady(db, app)
			held = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.ID, Name: "app-render"}}
			Expect(second.Client.Patch(ctx, held, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": ["example.com/slow"]}}`)))).To(Succeed())
		})
		goesLast := func() {
			GinkgoHelper()
			Eventually(s.Ready(app)).Should(ContainSubstring("example.com/slow"))
			restartManager()
			Consistently(s.configMaps(second)).Should(ContainElement("db-render"))
			Expect(s.explain(db).Text).To(scene.Mentions("Dependant "+s.ID+"/app", "troth explain "+s.ID+"/app"))
			Expect(second.Client.Patch(ctx, held, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))).To(Succeed())
			s.AwaitGone(db)
			Expect(s.configMaps(second)()).To(BeEmpty())
		}

		It("waits until that has gone from its worker", func() {
			s.Delete(db)
			Eventually(s.Ready(db)).Should(ContainSubstring(s.ID + "/app, which depends on it"))
			s.Delete(app)
			goesLast()
		})

		It("keeps the order when their Promise goes", func() {
			s.Delete(promise)
			goesLast()
		})

		It("keeps the order when their namespace goes, and takes their Works and bindings at once", func() {
			s.Delete(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.ID}})
			stopManager()
			for _, kind := range []client.Object{&api.WorkPlacement{}, &api.ResourceBinding{}, &api.Work{}, s.NewRequest("any", "{}")} {
				Expect(s.Client.DeleteAllOf(ctx, kind, client.InNamespace(s.ID))).To(Succeed())
			}
			startManager()
			goesLast()
		})

		It("does not wait in a circle", func() {
			Expect(second.Client.Patch(ctx, held, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`)))).To(Succeed())
			s.annotate(db, api.DependsOnAnnotation, s.ID+"/app")
			s.Delete(db)
			s.Delete(app)
			s.AwaitGone(db)
			s.AwaitGone(app)
		})
	})
})
