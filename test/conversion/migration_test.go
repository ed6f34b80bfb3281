//go:build long

package conversion_test

import (
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("Changing the storage version", func() {
	It("migrates the requests, serves a pinned one its old version, and lets that be dropped at last", func(ctx SpecContext) {
		p := newPlatform()
		p.install(p.release("one", "v1"))
		Eventually(p.apply).WithArguments("ci", "v1", "moving", `{size: large, legacy: true}`).Should(Succeed())
		p.create("v1", "pinned", `{size: small}`)
		p.awaitOutput("moving", "size large")
		p.awaitOutput("pinned", "size small")
		p.pin("one")
		Expect(p.upgrade(p.release("three", "v2"))).To(MatchError(ContainSubstring("must keep v1 while requests may be stored at it")))

		Expect(p.upgrade(p.release("two", "v2", "v1"))).To(Succeed())
		Eventually(p.migration()).Should(Equal("True / Migrated / Every request is stored at v2"))
		Expect(p.crd().Status.StoredVersions).To(Equal([]string{"v2"}))
		p.awaitSpecs("moving", `{size: large, legacy: true}`, `{replicas: 3, tier: standard}`)
		p.awaitOutput("moving", "3 standard")

		By("updating the pinned request at v2")
		p.Patch(p.thing("v2", "pinned", "{}"), `{"spec": {"replicas": 4}}`)
		p.awaitOutput("pinned", "size large")
		Eventually(p.read("v2", "pinned", "status", "endpoint")).Should(MatchYAML("large.example.com"))
		Expect(p.read("v2", "pinned", "status", "url")()).To(MatchJSON("null"))
		Expect(p.read("v1", "pinned", "status", "url")()).To(MatchYAML("large.example.com"))

		By("dropping the conversions alone")
		bare := p.release("three", "v2", "v1")
		bare.Spec.Conversions = nil
		Expect(p.upgrade(bare)).To(MatchError(And(ContainSubstring(`is needed for v1, which the pipelines of version "one" read`), ContainSubstring(p.ID+"/pinned"))))

		By("dropping v1")
		Expect(p.upgrade(p.release("three", "v2"))).To(MatchError(And(ContainSubstring(`must keep v1, which the pipelines of version "one" read`), ContainSubstring(p.ID+"/pinned"))))
		p.pin(api.VersionLatest)
		p.awaitOutput("pinned", "4 standard")
		Expect(p.upgrade(p.release("three", "v2"))).To(Succeed())
		Eventually(p.crd).Should(HaveField("Spec.Versions", HaveLen(1)))
		Eventually(p.read("v2", "moving", "metadata", "managedFields")).ShouldNot(ContainSubstring("example.com/v1"))
		Eventually(p.migration()).Should(Equal("absent"))
		Expect(p.apply("ci", "v2", "moving", `{replicas: 3, zone: north}`)).To(Succeed())
		Expect(p.read("v2", "moving", "spec")()).To(MatchYAML(`{replicas: 3, zone: north, tier: standard}`))

		p.pin("one")
		p.AwaitCause(p.thing("v2", "pinned", "{}"), api.VersionUnavailableReason, "the API does not have v1")
		Expect(p.at("v2").Delete(ctx, "pinned", metav1.DeleteOptions{})).To(Succeed())
		p.AwaitGone(p.thing("v2", "pinned", "{}"))
	})

	It("gives a pinned composition the version that it was written for, and then settles", func() {
		p := newPlatform()
		old := p.release("one", "v1")
		old.Spec.Workflows.Resource.Configure[0] = scene.Raw(`
apiVersion: platform.kratix.io/v1alpha1
kind: Pipeline
metadata: {name: render}
spec:
  compose:
    resources: [{id: config, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: config, namespace: default}, data: {size: "${request.spec.size}"}}}]
    status: {url: "${request.spec.size}.example.com"}`)
		p.install(old)
		p.AwaitReady(p.create("v1", "pinned", `{size: small}`))
		p.pin("one")
		Expect(p.upgrade(p.release("two", "v2", "v1"))).To(Succeed())
		Eventually(p.migration()).Should(HavePrefix("True"))

		request := p.thing("v2", "pinned", "{}")
		p.Patch(request, `{"spec": {"replicas": 4}}`)
		p.AwaitReady(request)
		Expect(p.git.Files()).To(HaveKeyWithValue(p.Folder("dev", "pinned", "render")+"config.yaml", ContainSubstring("size: large")))
		Expect(p.read("v2", "pinned", "status", "endpoint")()).To(MatchYAML("large.example.com"))
		Consistently(p.read("v2", "pinned", "metadata", "resourceVersion")).Should(MatchJSON(`"` + request.GetResourceVersion() + `"`))
	})

	It("goes on around a request that cannot be converted, until the rules are mended", func(ctx SpecContext) {
		p := newPlatform()
		p.install(p.release("one", "v1"))
		p.AwaitReady(p.create("v1", "good", `{size: large}`), p.create("v1", "odd", `{size: huge}`), p.create("v1", "other", `{size: tiny}`))
		Expect(p.upgrade(p.release("two", "v2", "v1"))).To(Succeed())

		Eventually(p.migration()).Should(And(HavePrefix("False / MigrationBlocked / "), ContainSubstring(p.ID+"/odd"), ContainSubstring("no such key: huge")))
		p.AwaitCause(p.thing("v2", "odd", "{}"), api.ConversionFailedReason, "spec.conversions[0].set.spec.replicas")
		p.awaitOutput("good", "3 standard")
		p.awaitOutput("odd", "size huge")
		for _, version := range []string{"v1", "v2"} {
			Expect(p.at(version).List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(3)))
		}
		Expect(p.read("v1", "odd", "spec")()).To(MatchYAML(`{size: huge}`))

		By("correcting one request at the new version")
		p.Patch(p.thing("v2", "other", "{}"), `{"spec": {"replicas": 2}}`)
		p.awaitOutput("other", "2 standard")
		Eventually(p.read("v2", "other", "metadata", "annotations")).ShouldNot(ContainSubstring("not-converted"))

		mended := p.release("two", "v2", "v1")
		mended.Spec.Conversions[0].Set = new(scene.Raw(`spec: {replicas: "${{'small': 1, 'large': 3, 'huge': 9}[request.spec.size]}"}`))
		Expect(p.upgrade(mended)).To(Succeed())
		Eventually(p.migration()).Should(HavePrefix("True"))
		p.awaitSpecs("odd", `{size: huge}`, `{replicas: 9, tier: standard}`)
		p.awaitOutput("odd", "9 standard")
	})

	It("leaves a request as it is while too much of it would be lost", func(ctx SpecContext) {
		p := newPlatform()
		p.install(p.release("one", "v1"))
		note := strings.Repeat("x", 300<<10)
		big := p.create("v1", "big", `{size: large, note: `+note+`}`)
		p.AwaitReady(big)
		Expect(p.upgrade(p.release("two", "v2", "v1"))).To(Succeed())

		Eventually(p.migration()).Should(And(HavePrefix("False / MigrationBlocked / "), ContainSubstring(p.ID+"/big"), ContainSubstring("256 KiB")))
		Expect(p.at("v2").List(ctx, metav1.ListOptions{})).To(HaveField("Items", HaveLen(1)))
		Expect(p.read("v1", "big", "spec", "note")()).To(HaveLen(len(note) + len(`""`)))

		p.Patch(big, `{"spec": {"note": "short"}}`)
		Eventually(p.migration()).Should(HavePrefix("True"))
		p.awaitSpecs("big", `{size: large, note: short}`, `{replicas: 3, tier: standard}`)
		p.awaitOutput("big", "3 standard")
	})
})
