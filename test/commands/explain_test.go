package commands_test

import (
	"errors"
	"fmt"
	"math/rand"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
	"github.com/troth-platform/troth/lib/schedule"
)

const (
	deleted      = `deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [troth.dev/cleanup]`
	suspended    = `labels: {kratix.io/workflow-suspended: "true"}`
	rerun        = `labels: {kratix.io/manual-reconciliation: "true"}`
	abandonHint  = "; if the worker is lost for good, annotate its Destination troth.dev/abandon=true"
	crashedCause = "container \"main\" exited with code 3: first\nlast"
)

func pipelineIn(action, phase, reason, cause string) string {
	message := fmt.Sprintf("The %s pipeline \"render\" failed: %s\nChange the spec or the Promise, or label the object to run it again", action, cause)
	return pipelinesIn("render "+phase) + fmt.Sprintf(", troth: {workflow: {action: %s, cause: %q}, %s}", action, cause, verdictOf("False", reason, message))
}

func removedAs(state api.DeliveryState, message string) string {
	return "troth: {workflow: {action: delete}, " + verdictOf("Unknown", "Deleting", "edge: "+message) + fmt.Sprintf(", destinations: [{name: edge, state: %s, message: %q}]}", state, message)
}

func onlyReady(status, reason, message string) string {
	return "troth: {" + verdictOf(status, reason, message) + "}"
}

// asRequester has seen only the request.
func asRequester(subject *request.Subject) *trace.Seen {
	seen := &trace.Seen{Subject: subject}
	for _, part := range []caller.Part{trace.RunsPart, trace.WorksPart, trace.DestinationsPart} {
		seen.LeftOut.Note(part, apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no")))
	}
	return seen
}

// asOperator has seen one Work, which wants environment=dev, its placement if it has one, and two Destinations.
func asOperator(subject *request.Subject) *trace.Seen {
	store := api.StateStoreReference{Kind: "GitStateStore", Name: "default"}
	seen := &trace.Seen{
		Subject: subject, Parts: []request.Address{{Kind: schema.GroupVersionKind{Kind: "Cache"}, Word: "cache", ObjectKey: client.ObjectKey{Namespace: "shop", Name: "hot"}}},
		Works: decoded[[]api.Work](`[{metadata: {namespace: shop, name: w, labels: {kratix.io/pipeline-name: render}}, spec: {promiseName: db, resourceName: orders,
  workloadGroups: [{id: abcdef, directory: ., destinationSelectors: [{source: resource-workflow, matchLabels: {environment: dev}}]}]}}]`),
		Destinations: decoded[[]api.Destination](`[{metadata: {name: edge, labels: {environment: dev}}, spec: {path: edge, stateStoreRef: {kind: GitStateStore, name: default}}},
  {metadata: {name: core, labels: {environment: prod}}, spec: {path: core, stateStoreRef: {kind: GitStateStore, name: default}}}]`),
		Stores: map[api.StateStoreReference]trace.SeenStore{store: {}},
		Objects: map[trace.Group][]trace.Object{
			{Work: client.ObjectKey{Namespace: "shop", Name: "w"}, ID: "abcdef"}: {{Kind: "Service", Namespace: "db", Name: "orders"}, {Kind: "StatefulSet", Name: "orders"}},
		},
	}
	for _, delivery := range subject.Status.Troth.Destinations {
		if delivery.Name != "" {
			placement := decoded[api.WorkPlacement](`{metadata: {namespace: shop, name: p, labels: {kratix.io/work: w, kratix.io/pipeline-name: render}},
  spec: {id: abcdef, promiseName: db, resourceName: orders}}`)
			placement.Spec.TargetDestinationName, placement.Status.Delivery = delivery.Name, delivery
			seen.Placements = append(seen.Placements, placement)
		}
		if delivery.State == api.DeliveryWriteFailed {
			seen.Stores[store] = trace.SeenStore{Trouble: delivery.Message}
		}
	}
	return seen
}

func drawnAs(screen terminal.Screen, seen *trace.Seen) string {
	var drawn strings.Builder
	screen.Writer = &drawn
	draw.Explainer{Screen: screen, Now: time.Now()}.Explain(new(trace.Explain(seen)))
	return drawn.String()
}

var _ = DescribeTable("the verdict on a request",
	func(metadata, status, reason string, halted bool) {
		subject := ordersWith(metadata, status)
		Expect(subject.Verdict().Reason).To(Equal(reason))
		Expect(subject.Verdict().Holds()).To(Equal(reason == "Healthy"))
		Expect(subject.Halted()).To(Equal(halted))
	},
	Entry("is the status's", "", onlyReady("True", "Healthy", ""), "Healthy", false),
	Entry("waits for the first status", "", "", "Pending", false),
	Entry("believes no success of an earlier generation", "", strings.Replace(onlyReady("True", "Healthy", ""), ": 2", ": 1", 1), "Pending", false),
	Entry("believes no failure from before a rerun", `labels: {kratix.io/manual-reconciliation: "true"}`, onlyReady("False", "PipelineFailed", ""), "Pending", false),
	Entry("says what holds a rerun back", `labels: {kratix.io/manual-reconciliation: "true"}`, onlyReady("Unknown", "Paused", ""), "Paused", true),
	Entry(nil, rerun, onlyReady("False", "ConversionFailed", ""), "ConversionFailed", false),
	Entry(nil, rerun, onlyReady("Unknown", "Installing", ""), "Installing", false),
	Entry("knows that a rerun ends the wait for a backup", rerun, onlyReady("Unknown", "Restoring", ""), "Pending", false),
	Entry("believes no pause whose label has gone", "", onlyReady("Unknown", "Paused", workflow.PausedMessage), "Pending", false),
	Entry("believes in its Promise's pause", "", onlyReady("Unknown", "Paused", workflow.PromisePausedMessage), "Paused", true),
	Entry("believes no suspension whose label has gone", "", pipelinesIn("a Suspended")+", "+onlyReady("Unknown", "Suspended", ""), "Pending", false),
	Entry("heeds a pipeline's own Ready", "", onlyReady("True", "Healthy", "")+`, conditions: [{type: Ready, status: "False"}]`, "PipelineNotReady", false),
	Entry("believes no status once the platform has let go", `deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [a/b]`, onlyReady("True", "Healthy", ""), "Deleting", false),
	Entry("halts at a suspension", suspended, pipelinesIn("a Suspended")+", "+onlyReady("Unknown", "Suspended", ""), "Suspended", true),
	Entry("goes on if the suspension has a retry", suspended, pipelinesIn(`a Suspended, nextRetryAt: "2026-01-01T00:00:00Z"`)+", "+onlyReady("Unknown", "Suspended", ""), "Suspended", false),
)

var _ = DescribeTable("the stages",
	func(status, states string) {
		var got []string
		for _, stage := range trace.Stages(ordersWith("", status)) {
			got = append(got, string(stage.State))
		}
		Expect(strings.Join(got, " ")).To(Equal(states))
	},
	Entry("of a new request", "", "Pending Pending Pending Pending"),
	Entry("do not pass earlier output off as that of a run under way",
		pipelinesIn("a Running")+", troth: {destinations: [{name: edge, state: Healthy}], "+verdictOf("Unknown", "PipelineRunning", "")+"}", "Active Pending Pending Pending"),
	Entry("show the output of a composition that waits for its worker", pipelinesIn("a Running")+
		", troth: {steps: [{name: a, reason: StepWaiting}], destinations: [{name: edge, state: Progressing}], "+verdictOf("Unknown", "Progressing", "")+"}", "Active Done Done Active"),
	Entry("of a run that is being retried", pipelineIn("configure", "Running", "PipelineFailing", crashedCause), "Failed Pending Pending Pending"),
	Entry("of an unavailable Promise's request", onlyReady("False", "PromiseUnavailable", ""), "Failed Pending Pending Pending"),
	Entry("of a request that cannot be converted", pipelinesIn("a Succeeded")+", "+onlyReady("False", "ConversionFailed", ""), "Failed Pending Pending Pending"),
	Entry("with no Destination", deliveredAs("False", "", api.DeliveryNoDestination, "none"), "Done Failed Pending Pending"),
	Entry("while a Destination is chosen", deliveredAs("Unknown", "", api.DeliveryWriting, ""), "Done Active Active Pending"),
	Entry("with a store that is down", deliveredAs("False", "edge", api.DeliveryWriteFailed, "503"), "Done Done Failed Pending"),
	Entry("with no agent", deliveredAs("True", "edge", api.DeliveryDelivered, ""), "Done Done Done Unknown"),
	Entry("take the worst of several", "troth: {destinations: [{name: a, state: Unhealthy}, {name: b, state: Healthy}], "+verdictOf("False", "Unhealthy", "")+"}", "Done Done Done Failed"),
	Entry("with no output", onlyReady("True", "Delivered", ""), "Done Done Done Done"),
)

var _ = DescribeTable("the cause and the next step",
	func(metadata, status, cause, command string) {
		view := trace.Explain(asOperator(ordersWith(metadata, status)))
		Expect(view.Cause.Message).To(Equal(cause))
		Expect(view.Next).To(ContainElement(HaveField("Command", command)))
		// A requester is sent to no command that would be refused.
		for _, advice := range trace.Explain(asRequester(ordersWith(metadata, status))).Next {
			Expect(advice.Command).To(Or(BeEmpty(), HaveSuffix(" -n shop")))
		}
	},
	Entry("with no manager", "", "", "The platform has not seen it yet", "troth doctor"),
	Entry("of a failed run", "", pipelineIn("configure", "Failed", "PipelineFailed", crashedCause),
		`The configure pipeline "render" failed: container "main" exited with code 3`, "troth rerun db/orders -n shop"),
	Entry("of a failed delete pipeline", deleted, pipelineIn("delete", "Failed", "PipelineFailed", "no image"),
		`The delete pipeline "render" failed: no image`, "kubectl annotate database.example.com/orders troth.dev/skip-delete-workflow=true -n shop"),
	Entry("of its own pause", `labels: {kratix.io/paused: "true"}`, onlyReady("Unknown", "Paused", "Paused; remove the label kratix.io/paused to go on"), "It is paused", "troth resume db/orders -n shop"),
	Entry("of its Promise's pause", "", onlyReady("Unknown", "Paused", "Paused"), "Its Promise is paused", "troth resume promise/db"),
	Entry("of an unavailable Promise", "", onlyReady("False", "PromiseUnavailable", "Promise db is unavailable"), "Promise db is unavailable", "troth explain promise/db"),
	Entry("with no Destination", "", deliveredAs("False", "", api.DeliveryNoDestination, "No Destination has the labels a=b; label or register one, or change the selectors"),
		"No Destination has the labels a=b", "troth worker list"),
	Entry("with a store that is down", "", deliveredAs("False", "edge", api.DeliveryWriteFailed, "503"), "edge: 503", "kubectl describe gitstatestore default"),
	Entry("with a silent worker", "", deliveredAs("Unknown", "edge", api.DeliveryWorkerSilent, "silent"), "edge: silent", "troth worker list"),
	Entry("of a compound request", "", deliveredAs("False", "edge", api.DeliveryUnhealthy, "Cache shop/hot: broken"), "edge: Cache shop/hot: broken", "troth explain cache/hot -n shop"),
	Entry("of a pipeline that waits for a part which has failed", suspended, pipelinesIn("a Succeeded", "b Suspended")+
		`, troth: {destinations: [{name: edge, state: Unhealthy, message: "Cache shop/hot: broken"}], `+verdictOf("Unknown", "Suspended", "b waits")+"}",
		"b waits\nMeanwhile, earlier output is stuck: edge: Cache shop/hot: broken", "troth explain cache/hot -n shop"),
	Entry("of a lost worker", deleted, removedAs(api.DeliveryRemoving, "silent"+abandonHint), "edge: silent", "troth worker remove edge --lost"),
	Entry("quotes a name that a pipeline has forged", deleted, strings.Replace(removedAs(api.DeliveryRemoving, "silent"+abandonHint), "name: edge", `name: "a'; b"`, 1),
		"edge: silent", `troth worker remove 'a'\''; b' --lost`),
)

var _ = It("takes nobody for a requester because a read has failed", func() {
	seen := &trace.Seen{Subject: ordersWith("", "")}
	seen.LeftOut.Note(trace.DestinationsPart, errors.New("connection refused"))
	Expect(trace.Explain(seen).Next).To(ConsistOf(HaveField("Command", "troth doctor")))
})

var _ = It("parts a failed container's log from the cause", func() {
	Expect(trace.CauseOf(ordersWith("", pipelineIn("configure", "Failed", "PipelineFailed", crashedCause))).Log).To(Equal([]string{"first", "last"}))
	Expect(trace.Gist(ordersWith("", pipelineIn("configure", "Failed", "PipelineFailed", crashedCause)).Verdict().Message)).To(HaveSuffix("exited with code 3: last"))
	Expect(trace.CauseOf(ordersWith("", onlyReady("True", "Healthy", "")))).To(BeNil())
})

var _ = DescribeTable("what a deletion waits for",
	func(metadata, status string, want ...string) {
		got := []string{}
		for _, wait := range trace.Waits(ordersWith(metadata, status)) {
			got = append(got, fmt.Sprint(wait.For, " ", wait.Name, " ", wait.State))
		}
		Expect(got).To(HaveExactElements(want))
	},
	Entry("nothing, if it is not deleted", "finalizers: [a/b]", ""),
	Entry("a manager that has not seen it", deleted, "", "Platform  Active"),
	Entry("a pause", deleted, onlyReady("Unknown", "Paused", ""), "Pause  Active"),
	Entry("its pipeline, and then its output", deleted, strings.Replace(pipelineIn("delete", "Failed", "PipelineFailed", "x"), "troth: {", "troth: {destinations: [{name: edge, state: Healthy}], ", 1),
		"Pipeline render Failed", "Worker edge Pending"),
	Entry("not a pipeline that was skipped", deleted, pipelinesIn("render Failed")+", "+removedAs(api.DeliveryRemoving, "Removing the files"), "Store edge Active"),
	Entry("a finalize hook", deleted, onlyReady("Unknown", "Deleting", "hook\nTo delete without waiting for this pipeline, annotate the object troth.dev/skip-delete-workflow=true"), "Pipeline  Active"),
	Entry("a store that is down", deleted, removedAs(api.DeliveryWriteFailed, "The files cannot be removed: 503"), "Store edge Failed"),
	Entry("a worker, and another's finalizer", strings.Replace(deleted, "]", ", a/b]", 1), removedAs(api.DeliveryRemoving, "waiting"+abandonHint), "Worker edge Active", "Finalizer a/b Active"),
	Entry("only the finalizer once the platform is done", strings.Replace(deleted, "troth.dev/cleanup", "a/b", 1), removedAs(api.DeliveryRemoving, "waiting"+abandonHint), "Finalizer a/b Active"),
)

var _ = Describe("why a Destination matches", func() {
	DescribeTable("is put in words", func(selectors, destination, message string) {
		work := decoded[api.Work](`{metadata: {namespace: shop}, spec: {resourceName: orders, workloadGroups: [{destinationSelectors: [` + selectors + `]}]}}`)
		Expect(trace.Judge(&work, &work.Spec.WorkloadGroups[0], new(decoded[api.Destination](destination))).Message).To(Equal(message))
	},
		Entry(nil, "{matchLabels: {a: b}}", "{metadata: {labels: {a: b, c: d}}}", "has a=b"),
		Entry(nil, "{matchLabels: {a: b, zone: x}}", "{metadata: {labels: {a: c}}}", "has a=c, not b; has no label zone"),
		Entry(nil, "{matchLabels: {a: b}}, {source: promise, matchLabels: {a: c}}", "{metadata: {labels: {a: b}}}", "has a=b, not c"),
		Entry(nil, "", "{metadata: {labels: {a: b}}}", "takes output that has no selectors"),
		Entry(nil, "", "{metadata: {labels: {a: b}}, spec: {strictMatchLabels: true}}", "takes only output that selects it (spec.strictMatchLabels)"),
		Entry(nil, "", "{spec: {allowedNamespaces: [bank]}}", "does not allow namespace shop (spec.allowedNamespaces)"),
		Entry(nil, "", `{metadata: {labels: {kratix.io/dry-run: "true"}}}`, "is only for dry runs"),
		Entry(nil, "", `{metadata: {deletionTimestamp: "2026-01-01T00:00:00Z"}}`, "is being deleted"),
	)

	It("agrees with where the scheduler puts the output", func() {
		random := rand.New(rand.NewSource(GinkgoRandomSeed()))
		some := func() map[string]string {
			labels := map[string]string{}
			for key, odds := range []int{2, 3, 8} {
				if random.Intn(odds) == 0 {
					labels[[]string{"a", "b", api.DryRunLabel}[key]] = []string{"true", "false"}[random.Intn(2)]
				}
			}
			return labels
		}
		for range 3000 {
			group := api.WorkloadGroup{DestinationSelectors: []api.SourcedSelector{{Selector: api.Selector{MatchLabels: some()}}}}
			work := &api.Work{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Labels: some()}, Spec: api.WorkSpec{ResourceName: "orders", WorkloadGroups: []api.WorkloadGroup{group}}}
			destination := api.Destination{ObjectMeta: metav1.ObjectMeta{Name: "edge", Labels: some()}, Spec: api.DestinationSpec{
				StrictMatchLabels: random.Intn(2) == 0, AllowedNamespaces: []string{"bank", "shop"}[:random.Intn(3)],
			}}
			placed := len(schedule.Plan(work, schedule.Observed{Destinations: []api.Destination{destination}}).Targets) > 0
			Expect(trace.Judge(work, &group, &destination)).To(And(HaveField("Matches", placed), HaveField("Message", Not(BeEmpty()))))
		}
	})
})

var _ = Describe("drawing a view", func() {
	It("puts the cause and the advice above the tree", func() {
		Expect(drawnAs(terminal.Screen{Width: 80}, asOperator(ordersWith("", deliveredAs("False", "edge", api.DeliveryUnhealthy, "StatefulSet default/orders: no room"))))).To(Equal(
			`✗ Database shop/orders is not ready (Unhealthy)

Cause  edge: StatefulSet default/orders: no room

Next   If the object is wrong, correct the request or its Promise.
       If it is right, remove the cause on edge, whose agent keeps trying.

✗ Database shop/orders: Promise db
└─✓ Pipeline render: Succeeded
  └─✗ Output: for environment=dev (from the pipeline)
    │ Work shop/w
    ├─✗ Destination edge: it has environment=dev
    │ ├─✓ GitStateStore/default: Written at 0123456789ab
    │ │   edge/resources/shop/db/orders/render/abcde
    │ └─✗ Worker: StatefulSet default/orders: no room
    │   │ 1 of 2 objects healthy
    │   ├─✗ StatefulSet orders
    │   └─✓ Service db/orders
    └─· Not on core: it has environment=prod, not dev
`))
	})

	It("keeps both on the first screen, however long the log is", func() {
		cause := `container "main" exited with code 3: ` + strings.Repeat(strings.Repeat("word ", 50)+"\n", 19) + strings.Repeat("the end ", 50)
		lines := strings.Split(drawnAs(terminal.Screen{Width: 80}, asOperator(ordersWith(deleted, pipelineIn("delete", "Failed", "PipelineFailed", cause)))), "\n")
		Expect(strings.Join(lines[:22], "\n")).To(And(ContainSubstring("the end"), ContainSubstring("skip-delete-workflow")))
	})

	It("counts what it leaves out of a large fleet, and lists the nearest first", func() {
		seen := asOperator(ordersWith("", deliveredAs("False", "", api.DeliveryNoDestination, "none")))
		seen.Destinations = make([]api.Destination, 1000)
		for i := range seen.Destinations {
			seen.Destinations[i].Name = fmt.Sprint("far-", i)
		}
		seen.Destinations[700] = decoded[api.Destination](`{metadata: {name: near, labels: {environment: dev}}, spec: {allowedNamespaces: [bank]}}`)
		Expect(drawnAs(terminal.Screen{}, seen)).To(MatchRegexp(`Work shop/w\n.*Not on near: it does not allow(.*\n){5}.*and 995 more Destinations`))
	})

	It("lets no text of a status drive the terminal", func() {
		const attack = "\x1b]0;x\a\r\u009b"
		for _, status := range []string{
			deliveredAs("False", attack, api.DeliveryUnhealthy, attack),
			pipelineIn("configure", "Failed", "PipelineFailed", `container "main" exited with code 3: `+attack),
			removedAs(api.DeliveryRemoving, attack+abandonHint),
		} {
			for _, metadata := range []string{"", deleted} {
				subject := ordersWith(metadata, status+fmt.Sprintf(", %[1]q: %[1]q", attack))
				subject.Status.Troth.Workflow.Version, subject.Status.Troth.Steps = attack, []api.StepStatus{{ConnectionSecret: attack}}
				var others strings.Builder
				draw.Requests(terminal.Screen{Writer: &others}, []request.Summary{subject.Summary()}, true, time.Now())
				(&draw.Progress{Screen: terminal.Screen{Writer: &others}}).Show(trace.Stages(subject), 0)
				drawn := drawnAs(terminal.Screen{Width: 80}, asOperator(subject)) + drawnAs(terminal.Screen{}, asRequester(subject)) + others.String()
				Expect(drawn).To(And(ContainSubstring(`\x1b]0;x`), Not(MatchRegexp("[\x1b\a\r\u009b]"))))
			}
		}
	})

	It("redraws progress in place on a terminal, and elsewhere prints only what has changed", func() {
		var live, piped strings.Builder
		for _, progress := range []*draw.Progress{{Screen: terminal.Screen{Writer: &live, Live: true, Width: 40}}, {Screen: terminal.Screen{Writer: &piped}}} {
			progress.Show(trace.Stages(ordersWith("", deliveredAs("Unknown", "edge", api.DeliveryWriting, ""))), time.Second)
			progress.Show(trace.Stages(ordersWith("", deliveredAs("False", "edge", api.DeliveryWriteFailed, "the server answered 503"))), 2*time.Second)
		}
		Expect(piped.String()).To(Equal("✓ Pipeline      1.0s  render\n✓ Destination   1.0s  edge\n● Store         1.0s  Writing\n✗ Store         2.0s  the server answered 503\n"))
		Expect(live.String()).To(HaveSuffix("\x1b[4A\x1b[J✓ Pipeline      1.0s  render\n✓ Destination   1.0s  edge\n✗ Store         2.0s  the server answe…\n○ Worker\n"))
	})
})
