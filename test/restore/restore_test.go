//go:build long

package restore_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/test/rig"
)

const (
	pause       = 200 * time.Millisecond
	writeFailed = string(api.DeliveryWriteFailed)
)

var _ = Describe("a platform that is restored with new UIDs and no status", Ordered, func() {
	var (
		lost             *platform
		taken            backup
		tip              string
		standing, worker map[string]string
		stopAgent        func()
	)
	BeforeAll(func() {
		lost, stopAgent = newPlatform()
		taken, tip, standing, worker = lost.backUp(), lost.git.Tip(), lost.standing(), onWorker()
		Expect(len(worker)).To(BeNumerically(">", 10))
	})

	rejoin := func(p *platform) {
		stopAgent()
		stopAgent = p.startAgent()
	}
	expectNoChange := func(p *platform) {
		GinkgoHelper()
		rejoin(p)
		Eventually(p.standing).Should(Equal(standing))
		Consistently(p.git.Tip).Should(Equal(tip), func() string { return p.git.Run("log", "--stat", tip+"..main") })
		Expect(onWorker()).To(Equal(worker))
	}

	It("changes nothing when it comes in Velero's order, through the admission of a running manager", func(ctx SpecContext) {
		p := lost.on(cluster.Another(ctx))
		options := p.rig.ManagerOptions()
		options.AdmissionAddress, options.AdmissionByURL = "127.0.0.1:0", true
		rig.StartManagerWith(p.rig.ManagerConfig(), options)
		Eventually(p.Client.Get).WithArguments(ctx, client.ObjectKey{Name: "troth"}, &admissionv1.ValidatingWebhookConfiguration{}).Should(Succeed())

		taken.without("Work").restore(p.Client, pause)
		Eventually(p.Ready(p.requests["secret"])).Should(And(HavePrefix("Unknown / Restoring"), ContainSubstring("its Works")))
		taken.only("Work").restore(p.Client, pause)
		expectNoChange(p)
	})

	It("changes nothing when it comes backwards with no WorkPlacements, to a manager that has made a key", func(ctx SpecContext) {
		p := lost.on(cluster.Another(ctx))
		p.rig.StartManager()
		Expect(seal.Ensure(ctx, p.Client)).To(HaveLen(1))
		backwards := taken.without("WorkPlacement", "PlacementReport").reordered(slices.Reverse[backup])
		// The store can be written from the start, and the key and the bindings come last.
		key := backup{taken.only("Secret")[0]}
		slices.Concat(backwards.only("CustomResourceDefinition", "Namespace", "GitStateStore", "Destination"), taken.only("Secret")[1:]).restore(p.Client, 0)
		backwards.without("Secret", "ResourceBinding").restore(p.Client, pause)
		Eventually(p.Ready(p.requests["pinned"])).Should(ContainSubstring("its ResourceBinding"))
		taken.only("ResourceBinding").restore(p.Client, pause)
		Eventually(p.Ready(p.requests["secret"])).Should(ContainSubstring("the platform key " + key[0].GetName()))
		key.restore(p.Client, pause)
		expectNoChange(p)
	})

	It("changes nothing when the manager starts afterwards, and then carries on where it was", func(ctx SpecContext) {
		p := lost.on(cluster.Another(ctx))
		random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
		taken.without("PlacementReport").reordered(func(b backup) { random.Shuffle(len(b), func(i, j int) { b[i], b[j] = b[j], b[i] }) }).restore(p.Client, 0)
		p.rig.StartManager()
		expectNoChange(p)

		By("resuming at the suspended pipeline, and giving the next run the status of the last")
		gated, paused := p.requests["gated"], p.requests["paused"]
		earlier := paused.Object["status"].(map[string]any)["token"]
		p.Patch(gated, `{"metadata": {"labels": {"kratix.io/workflow-suspended": null}}}`)
		p.AwaitReady(gated)
		Expect(onWorker()).To(Equal(worker))
		p.Patch(paused, `{"metadata": {"labels": {"kratix.io/paused": null}}}`)
		p.AwaitReady(paused)
		Expect(rig.Texts(p.git.Files)()).To(HaveKeyWithValue(p.Folder("dev", "paused", "render")+p.ID+"-paused.yaml", ContainSubstring("earlier: '%s'", earlier)))

		By("handing a flat path on, and taking new requests")
		p.Remove(p.requests["winner"])
		p.Patch(p.requests["mover"], `{"spec": {"file": "moved"}}`)
		later := p.request("", "", "later", "{environment: dev}")
		p.AwaitReady(p.requests["loser"], p.requests["mover"], later, p.request("", "", "part-3", "{environment: bundle}"))
		tip, worker = p.git.Tip(), onWorker()
		Expect(worker).To(HaveKey("Secret " + p.ID + "-paused"))
	})

	It("overwrites nothing from a backup that is older than the store, until it is told to", func(ctx SpecContext) {
		p := lost.on(cluster.Another(ctx))
		files := rig.Texts(p.git.Files)()
		taken.without("PlacementReport").restore(p.Client, 0)
		p.rig.StartManager()
		rejoin(p)
		paused, part, winner, mover := p.requests["paused"], p.requests["part-1"], p.requests["winner"], p.requests["mover"]
		p.AwaitReady(p.requests["secret"], p.requests["loser"])
		p.AwaitCause(part, writeFailed, `would replace or remove "aggregated.yaml"`)
		p.AwaitCause(winner, writeFailed, "same.yaml")
		Eventually(func() []api.Delivery { return p.Status(paused).Troth.Destinations }).Should(ContainElement(HaveField("Message", ContainSubstring("older than the store"))))

		By("holding back a new run of the backup's spec too")
		runs := p.Status(part).Troth.Workflow.Runs
		for _, request := range []client.Object{part, mover} {
			p.Patch(request, `{"metadata": {"labels": {"kratix.io/manual-reconciliation": "true"}}}`)
		}
		Eventually(func() api.TrothStatus { return p.Status(part).Troth }).Should(HaveField("Workflow.Runs", runs+2))
		p.AwaitCause(mover, writeFailed, "older than the store")
		Consistently(rig.Texts(p.git.Files), "3s").Should(Equal(files))
		Expect(onWorker()).To(Equal(worker))

		By("going forward with a new spec, which removes the flat file that only the store knew of")
		Expect(files).To(HaveKey("flat/moved.yaml"))
		p.Patch(mover, `{"spec": {"file": "last"}}`)
		p.AwaitReady(mover)
		Expect(p.git.Files()).To(And(HaveKey("flat/last.yaml"), Not(HaveKey("flat/moved.yaml"))))

		By("consenting for one Destination")
		dev := p.dev.DeepCopy()
		p.Status(dev)
		consent := api.OverwriteAnnotation + "=" + string(dev.UID)
		Expect(p.Status(paused).Troth.Destinations).To(ContainElement(HaveField("Message", ContainSubstring(consent))))
		p.Patch(dev, fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, api.OverwriteAnnotation, dev.UID))
		Eventually(onWorker).ShouldNot(HaveKey("Secret " + p.ID + "-paused"))
		Expect(onWorker()).To(HaveKey("ConfigMap "+p.ID+"-later"), "a request that the backup lacks keeps its objects")
		Expect(rig.Texts(p.git.Files)()).To(HaveKeyWithValue("bundle/aggregated.yaml", files["bundle/aggregated.yaml"]))

		By("not waiting for the Works of a request that was exported and applied again")
		exported := taken.only("Thing")[slices.IndexFunc(taken.only("Thing"), isNamed("pooled"))].DeepCopy()
		exported.SetLabels(nil)
		p.Remove(p.requests["pooled"])
		create(p.Client, exported)
		Eventually(p.Ready(exported)).Should(HavePrefix("Unknown / Restoring"))
		p.Patch(exported, `{"metadata": {"labels": {"kratix.io/manual-reconciliation": "true"}}}`)
		p.AwaitReady(exported)
	})
})
