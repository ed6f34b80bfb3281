//go:build long

package conversion_test

import (
	"bytes"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/test/scene"
)

var _ = Describe("A request of an API with two versions", Ordered, ContinueOnFailure, func() {
	var p *platform
	BeforeAll(func() {
		p = newPlatform()
		p.install(p.release("two", "v2", "v1"))
	})

	It("is made at v1, and reads and updates at v2 and back", func(ctx SpecContext) {
		p.create("v1", "orders", `{size: large, team: shop, legacy: true}`)
		p.awaitSpecs("orders", `{size: large, team: shop, legacy: true}`, `{replicas: 3, team: shop, tier: standard}`)
		p.awaitOutput("orders", "3 standard")

		Expect(p.at("v2").Patch(ctx, "orders", types.MergePatchType, scene.Raw(`spec: {replicas: 5, zone: north}`).Raw, metav1.PatchOptions{})).Error().NotTo(HaveOccurred())
		p.awaitOutput("orders", "5 standard")

		replace := func(field, value string) {
			GinkgoHelper()
			Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
				request, err := p.at("v1").Get(ctx, "orders", metav1.GetOptions{})
				Expect(err).NotTo(HaveOccurred())
				Expect(unstructured.SetNestedField(request.Object, value, "spec", field)).To(Succeed())
				_, err = p.at("v1").Update(ctx, request, metav1.UpdateOptions{})
				return err
			})).To(Succeed())
		}
		replace("team", "web")
		p.awaitSpecs("orders", `{size: large, team: web, legacy: true}`, `{replicas: 5, team: web, zone: north, tier: standard}`)
		replace("size", "small")
		p.awaitSpecs("orders", `{size: small, team: web, legacy: true}`, `{replicas: 1, team: web, zone: north, tier: standard}`)
		p.awaitOutput("orders", "1 standard")
		p.AwaitReady(p.thing("v1", "orders", "{}"), p.thing("v2", "orders", "{}"))
	})

	It("is shared by those who apply it at different versions", func() {
		Eventually(p.apply).WithArguments("old", "v1", "shared", `{size: large, legacy: true}`).Should(Succeed())
		Expect(p.apply("new", "v2", "shared", `{zone: north}`)).To(Succeed())
		p.awaitSpecs("shared", `{size: large, legacy: true}`, `{replicas: 3, zone: north, tier: standard}`)
		Expect(p.apply("new", "v2", "shared", `{zone: north, replicas: 1}`)).To(MatchError(And(ContainSubstring(`conflict with "old"`), ContainSubstring(".spec.size"))))

		By("changing and dropping fields at each")
		Expect(p.apply("old", "v1", "shared", `{size: small, legacy: false}`)).To(Succeed())
		Expect(p.apply("new", "v2", "shared", `{zone: south, team: web}`)).To(Succeed())
		p.awaitSpecs("shared", `{size: small, legacy: false, team: web}`, `{replicas: 1, zone: south, team: web, tier: standard}`)
		Expect(p.apply("old", "v1", "shared", `{size: small}`)).To(Succeed())
		p.awaitSpecs("shared", `{size: small, team: web}`, `{replicas: 1, zone: south, team: web, tier: standard}`)
		Expect(p.apply("new", "v2", "shared", `{team: web}`)).To(Succeed())
		p.awaitSpecs("shared", `{size: small, team: web}`, `{replicas: 1, team: web, tier: standard}`)

		By("applying the same again, which writes nothing")
		request := p.thing("v2", "shared", "{}")
		p.AwaitReady(request)
		Expect(p.apply("old", "v1", "shared", `{size: small}`)).To(Succeed())
		Expect(p.apply("new", "v2", "shared", `{team: web}`)).To(Succeed())
		Expect(p.read("v2", "shared", "metadata", "resourceVersion")()).To(MatchJSON(`"` + request.GetResourceVersion() + `"`))
	})

	It("follows one applier from version to version", func() {
		Eventually(p.apply).WithArguments("ci", "v1", "moved", `{size: large, legacy: true}`).Should(Succeed())
		p.awaitOutput("moved", "3 standard")
		Expect(p.apply("ci", "v2", "moved", `{replicas: 5, zone: north}`)).To(Succeed())
		p.awaitSpecs("moved", `{size: large}`, `{replicas: 5, zone: north, tier: standard}`)
		Expect(p.apply("ci", "v1", "moved", `{size: small, legacy: true}`)).To(Succeed())
		p.awaitSpecs("moved", `{size: small, legacy: true}`, `{replicas: 1, tier: standard}`)
	})

	It("is refused if a rule fails on it", func(ctx SpecContext) {
		Expect(p.at("v1").Create(ctx, p.thing("v1", "odd", `{size: huge}`), metav1.CreateOptions{})).Error().
			To(MatchError(And(ContainSubstring("spec.conversions[0].set.spec.replicas"), ContainSubstring("no such key: huge"))))
	})

	It("belongs to a Promise that is refused if a rule has a typo", func() {
		mistyped := p.release("three", "v2", "v1")
		mistyped.Spec.Conversions[1].Set = new(scene.Raw(`spec: {size: "${string(request.spec.replcas)}"}`))
		Expect(p.upgrade(mistyped)).To(MatchError(And(ContainSubstring("spec.conversions[1].set.spec.size"), ContainSubstring("replcas"))))
	})

	It("belongs to a Promise that earns a warning if nothing converts", func(ctx SpecContext) {
		shown := &bytes.Buffer{}
		config := rest.CopyConfig(cluster.Config)
		config.WarningHandler = rest.NewWarningWriter(shown, rest.WarningWriterOptions{})
		listening, err := client.New(config, client.Options{Scheme: p.Client.Scheme(), DryRun: new(true)})
		Expect(err).NotTo(HaveOccurred())
		Expect(listening.Patch(ctx, p.NewPromise(), client.RawPatch(types.MergePatchType, []byte(`{"spec": {"conversions": null}}`)))).To(Succeed())
		Expect(shown.String()).To(ContainSubstring("declare spec.conversions"))
	})
})
