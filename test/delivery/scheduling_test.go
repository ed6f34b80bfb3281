//go:build long

package delivery_test

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/test/scene"
)

func (w *world) conditions(object client.Object) (all []string) {
	GinkgoHelper()
	for _, condition := range w.Status(object).Conditions {
		all = append(all, fmt.Sprintf("%s: %s / %s / %s", condition.Type, condition.Status, condition.Reason, condition.Message))
	}
	return all
}

var _ = Describe("scheduling", func() {
	var w *world
	BeforeEach(func() { w = newWorld(api.GitStateStoreKind) })

	It("words the conditions and events of output that is written", scene.Scenario(2), func() {
		one, two := w.Destination("one"), w.Destination("two")
		promise := w.NewPromise()
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("setup", "echo 1 >a.yaml"))
		w.Create(promise)
		w.AwaitReady(promise)
		Eventually(w.paths).Should(ConsistOf("one/dependencies/"+w.ID+"/setup/5058f/a.yaml", "two/dependencies/"+w.ID+"/setup/5058f/a.yaml"))
		work := &w.works()[0]
		Eventually(w.conditions).WithArguments(work).Should(ConsistOf(
			"ScheduleSucceeded: True / AllWorkplacementsScheduled / All workplacements scheduled successfully",
			"Ready: True / AllWorkplacementsScheduled / Ready"))
		Expect(placementsOf(work)).To(ConsistOf(on(one), on(two)))
		for _, placement := range placementsOf(work) {
			Eventually(w.conditions).WithArguments(&placement).Should(ConsistOf(
				"ScheduleSucceeded: True / ScheduledToDestination / Scheduled to correct Destination",
				"WriteSucceeded: True / WorkloadsWrittenToStateStore / Workloads written to State Store",
				"Ready: True / WorkloadsWrittenToTargetDestination / Ready"))
			destination := placement.Spec.TargetDestinationName
			Expect(placement.Name).To(Equal(work.Name + "." + destination + "-5058f"))
			Expect(placement.Labels).To(Equal(map[string]string{
				api.WorkLabel: work.Name, api.WorkloadGroupLabel: names.MD5("."), api.TargetDestinationLabel: destination, api.PipelineNameLabel: "setup",
			}))
			Expect(w.git.Run("log", "-1", "--format=%B", placement.Status.VersionID)).To(ContainSubstring("Update from: " + placement.Name))
		}
	})

	It("words those of a write that fails", func() {
		w.Destination("dev")
		w.SetDown(true)
		work := w.work("one", "one", texts{"a": "1"})
		w.awaitRefusal(work, w.Store.String())
		placement := placementOf(work)
		Expect(w.conditions(work)).To(ConsistOf("Ready: False / WorkplacementsFailing / Failing",
			"ScheduleSucceeded: False / WorkplacementsFailing / Workplacements failed to write: ["+placement.Name+"]"))
		Expect(w.conditions(placement)).To(ContainElements("Ready: False / WorkloadsFailedWrite / Failing", HavePrefix("WriteSucceeded: False / WorkloadsFailedWrite / ")))
		Eventually(w.Events(work)).Should(ContainElement(HavePrefix("Warning / WorkplacementsFailing")))
		Eventually(w.Events(placement)).Should(ContainElement(HavePrefix("Warning / FailedWriteToDestination")))
		w.SetDown(false)
		w.AwaitReady(work, placement)
		Eventually(w.Events(work)).Should(ContainElement(HavePrefix("Normal / AllWorkplacementsScheduled")))
		Eventually(w.Events(placement)).Should(ContainElement(HavePrefix("Normal / WorkloadsWrittenToStateStore")))
	})

	It("makes a Work for each pipeline, and a placement for each directory", scene.Scenario(5), func() {
		dev, left, right := w.Destination("dev"), w.Destination("left"), w.Destination("right")
		promise := w.NewPromise(scene.Pipeline("plain", "echo 1 >a"), scene.Pipeline("split", `mkdir l r; echo 1 >l/a; echo 1 >r/a
			echo "[{directory: l, matchLabels: {environment: left}}, {directory: r, matchLabels: {environment: right}}]" >/kratix/metadata/destination-selectors.yaml`))
		promise.Spec.DestinationSelectors[0].MatchLabels["environment"] = "dev"
		w.Create(promise)
		w.AwaitReady(w.Request("one", "{}"))
		placed := map[string][]api.WorkPlacement{}
		for _, work := range w.works() {
			placed[work.Labels[api.PipelineNameLabel]] = placementsOf(&work)
		}
		Expect(w.works()).To(HaveLen(2))
		Expect(placed["plain"]).To(ConsistOf(on(dev)))
		Expect(placed["split"]).To(ConsistOf(And(on(left), HaveField("Spec.ID", names.MD5("l"))), And(on(right), HaveField("Spec.ID", names.MD5("r")))))
	})

	It("keeps output with no selectors from a strict Destination", scene.Scenario(52), func() {
		strict := w.Destination("dev")
		promise := w.NewPromise()
		promise.Spec.Dependencies, promise.Spec.DestinationSelectors = dependencies(), nil
		w.Create(promise)
		w.AwaitCause(promise, "NoDestination", "strictMatchLabels")
		Expect(placementsOf(&w.works()[0])).To(BeEmpty())
		promise.Spec.DestinationSelectors = []api.Selector{{MatchLabels: map[string]string{"environment": "dev"}}}
		w.Respec(promise)
		w.AwaitReady(promise)
		Expect(placementsOf(&w.works()[0])).To(ConsistOf(on(strict)))
	})

	It("gives a late Destination the dependencies alone, and runs no pipeline", scene.Scenario(53), func() {
		w.Destination("first")
		promise := w.NewPromise(scene.Pipeline("render", "echo 1 >a"))
		promise.Spec.Workflows.Promise.Configure = scene.Steps(scene.Pipeline("setup", "echo 1 >a"))
		w.Create(promise)
		request := w.Request("one", "{}")
		w.AwaitReady(promise, request)
		w.Destination("late")
		wanted := ConsistOf("first/dependencies/"+w.ID+"/setup/5058f/a", "late/dependencies/"+w.ID+"/setup/5058f/a", w.Folder("first", "one", "render")+"a")
		Eventually(w.paths).Should(wanted)
		Consistently(w.paths).Should(wanted)
		Expect([]api.WorkflowStatus{w.Status(promise), w.Status(request)}).To(HaveEach(HaveField("Troth.Workflow.Runs", int64(1))))
	})

	It("keeps apart namesakes from two namespaces that share a pipelineNamespace", func() {
		w.Destination("dev")
		other := w.ID + "-other"
		w.Namespace(other)
		promise := w.NewPromise(scene.Pipeline("render", "field size >a"))
		promise.Spec.Workflows.Config.PipelineNamespace = w.ID
		w.Create(promise)
		first, second := w.Request("one", "{size: small}"), w.NewRequest("one", "{size: large}")
		w.AwaitReady(first)
		second.SetNamespace(other)
		w.Create(second)
		w.AwaitReady(second)
		apart := w.Folder("dev", "one-"+names.Hash5(other), "render") + "a"
		Expect(w.texts()).To(Equal(texts{w.Folder("dev", "one", "render") + "a": "small\n", apart: "large\n"}))
		w.Remove(first)
		w.Patch(second, `{"spec": {"size": "huge"}}`)
		w.AwaitReady(second)
		Expect(w.texts()).To(Equal(texts{apart: "huge\n"}))
	})
})

var _ = DescribeTable("the layout nestedByMetadata has Kratix's paths", scene.Scenario(50), func(kind string) {
	w := newWorld(kind)
	w.Patch(w.store, `{"spec": {"path": "s"}}`)
	w.AwaitReady(w.store)
	w.Destination("d")
	promise := w.NewPromise(scene.Pipeline("c", "echo 1 >a.yaml"))
	promise.Spec.Dependencies = dependencies()
	w.Create(promise)
	request := w.NewRequest("r", "{}")
	request.SetNamespace(w.ID + "-n")
	w.Namespace(request.GetNamespace())
	w.Create(request)
	w.AwaitReady(promise, request)
	Expect(w.paths()).To(ConsistOf(
		fmt.Sprintf("s/d/dependencies/%[1]s/5058f/static/%[1]s-dependencies.yaml", w.ID),
		fmt.Sprintf("s/d/resources/%[1]s-n/%[1]s/r/c/5058f/a.yaml", w.ID)))
}, storeKinds)
