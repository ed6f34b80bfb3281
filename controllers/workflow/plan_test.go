package workflow

import (
	"fmt"
	"math/rand/v2"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

// world is one object with two pipelines, and the engine's part in following a plan.
type world struct {
	progress
	seen situation
	// log has an entry for each run that is launched or stopped.
	log []string
}

func newWorld() *world {
	return &world{
		progress: progress{WorkflowStatus: &api.WorkflowStatus{}, generation: 1, now: time.Now()},
		seen: situation{
			origin: origin{action: api.ActionConfigure, inputs: "v1", binding: "latest"}, pipelines: []string{"a", "b"}, interval: time.Hour,
			runID: func(run int64) string { return fmt.Sprint(run) },
		},
	}
}

func (w *world) reconcile() {
	next := plan(w.progress, w.seen)
	if next.stop && w.seen.run == pipelines.Active {
		w.log, w.seen.run = append(w.log, "stop"), pipelines.Absent
	}
	if next.stop || next.launch && w.seen.run == pipelines.Queued {
		w.seen.run = pipelines.Absent
	}
	if next.launch || next.restarted {
		w.seen.manual, w.seen.suspended = false, false
	}
	if next.launch {
		Expect(w.seen.run).To(Equal(pipelines.Absent), "two runs at once")
		Expect(w.seen.Paused || w.seen.Held).To(BeFalse(), "a run past the gate")
		w.log, w.seen.run = append(w.log, w.current().Name+"@"+w.Troth.Workflow.Inputs), pipelines.Active
	}
	if w.configuring() && w.current() == nil && w.Troth.Workflow.Inputs == w.seen.inputs {
		w.complete("")
	}
}

// end is an event that ends the run under way, if there is one.
func end(outcome func(*world)) func(*world) {
	return func(w *world) {
		if w.seen.run == pipelines.Active {
			w.seen.run = pipelines.Absent
			outcome(w)
		}
	}
}

func suspends(retry *time.Duration) func(*world) {
	return end(func(w *world) { w.suspend(&pipelines.Suspension{RetryAfter: retry}); w.seen.suspended = true })
}

var happenings = map[string]func(*world){
	"ok":      end(func(w *world) { w.succeed() }),
	"fail":    end(func(w *world) { w.fail("boom") }),
	"suspend": suspends(nil),
	"retry":   suspends(new(time.Minute)),
	"lost":    end(func(*world) {}),
	"queue":   end(func(w *world) { w.seen.run = pipelines.Queued }),
	"drain":   end(func(w *world) { w.seen.run = pipelines.Interrupted }),
	"trouble": func(w *world) {
		if w.seen.run == pipelines.Active {
			w.Troth.Workflow.Cause = "no image"
		}
	},
	"edit":    func(w *world) { w.generation++; w.seen.inputs = fmt.Sprint("v", w.generation) },
	"round":   func(w *world) { w.seen.round += "+" },
	"pin":     func(w *world) { w.seen.binding = "pinned" },
	"upgrade": func(w *world) { w.seen.version += "+"; w.seen.inputs += "+" },
	"rebind":  func(w *world) { w.seen.binding += "+"; w.seen.version += "+"; w.seen.inputs += "+" },
	"strict":  func(w *world) { w.seen.keepFailed = true },
	"manual":  func(w *world) { w.seen.manual = true },
	"resume":  func(w *world) { w.seen.suspended = false },
	"pause":   func(w *world) { w.seen.Paused = true },
	"unpause": func(w *world) { w.seen.Paused = false },
	"hold":    func(w *world) { w.seen.Held = true },
	"release": func(w *world) { w.seen.Held = false },
	"minutes": func(w *world) { w.now = w.now.Add(2 * time.Minute) },
	"hours":   func(w *world) { w.now = w.now.Add(2 * time.Hour) },
	"delete":  func(w *world) { w.seen.action, w.seen.pipelines = api.ActionDelete, []string{"drain"} },
}

func (w *world) play(history ...string) {
	w.reconcile()
	for _, event := range history {
		happenings[event](w)
		w.reconcile()
	}
}

var _ = DescribeTable("planning a workflow",
	func(history []string, want ...string) {
		w := newWorld()
		w.play(history...)
		Expect(w.log).To(Equal(want))
	},
	Entry("runs the pipelines in order, once", []string{"ok", "ok", "minutes"}, "a@v1", "b@v1"),
	Entry("lets a run finish through three edits, then takes the last", []string{"edit", "edit", "edit", "ok", "ok", "ok"}, "a@v1", "a@v4", "b@v4"),
	Entry("stops at a failure", []string{"fail", "minutes"}, "a@v1"),
	Entry("tries a failure again after the interval", []string{"fail", "hours"}, "a@v1", "a@v1"),
	Entry("keeps a failure if the settings say so", []string{"strict", "fail", "hours", "manual"}, "a@v1", "a@v1"),
	Entry("runs again for a new round, after the run under way", []string{"round", "ok", "ok", "ok"}, "a@v1", "a@v1", "b@v1"),
	Entry("stays suspended through a new round", []string{"suspend", "round", "minutes"}, "a@v1"),
	Entry("stops a run when its binding moves", []string{"rebind"}, "a@v1", "stop", "a@v1+"),
	Entry("lets a run finish through a new version", []string{"upgrade", "minutes", "ok"}, "a@v1", "a@v1+"),
	Entry("does nothing for a pin to the version in use", []string{"pin", "ok", "ok"}, "a@v1", "b@v1"),
	Entry("runs again after the interval", []string{"ok", "ok", "hours"}, "a@v1", "b@v1", "a@v1"),
	Entry("leaves a run that outlasts the interval alone", []string{"hours", "hours"}, "a@v1"),
	Entry("gives up on a troubled run once it is outdated", []string{"trouble", "minutes", "edit"}, "a@v1", "stop", "a@v2"),
	Entry("stops a run for the manual label", []string{"ok", "manual"}, "a@v1", "b@v1", "stop", "a@v1"),
	Entry("starts a run again whose Job was deleted", []string{"ok", "lost"}, "a@v1", "b@v1", "b@v1"),
	Entry("asks again for a run that waits for its turn", []string{"ok", "queue"}, "a@v1", "b@v1", "b@v1"),
	Entry("replaces an interrupted run, and keeps what came before", []string{"ok", "drain", "ok", "minutes"}, "a@v1", "b@v1", "b@v1"),
	Entry("replaces an interrupted run of an old spec with one of the new", []string{"ok", "edit", "drain"}, "a@v1", "b@v1", "a@v2"),
	Entry("resumes at the suspended pipeline", []string{"ok", "suspend", "hours", "resume"}, "a@v1", "b@v1", "b@v1"),
	Entry("retries a suspended pipeline when its time comes", []string{"ok", "retry", "minutes"}, "a@v1", "b@v1", "b@v1"),
	Entry("restarts a suspended workflow after an edit", []string{"ok", "suspend", "edit"}, "a@v1", "b@v1", "a@v2"),
	Entry("starts nothing while paused, and all again afterwards", []string{"pause", "ok", "manual", "unpause"}, "a@v1", "a@v1"),
	Entry("waits between pipelines while the Promise is unavailable", []string{"hold", "ok", "release"}, "a@v1", "b@v1"),
	Entry("deletes after the configure run ends", []string{"delete", "ok", "ok", "manual"}, "a@v1", "drain@v1"),
	Entry("does not retry a failed deletion unasked", []string{"ok", "ok", "delete", "fail", "hours", "manual"}, "a@v1", "b@v1", "drain@v1", "drain@v1"),
)

var _ = It("starts no run in a namespace that only the status names", func() {
	w := newWorld()
	w.play()
	w.Troth.Workflow.Namespace = "kube-system"
	w.play("lost")
	Expect(w.log).To(HaveLen(2))
	Expect(w.Troth.Workflow.Namespace).To(Equal(w.seen.namespace))
})

var _ = It("settles on the last spec within a bounded number of runs, whatever came before", func() {
	random := rand.New(rand.NewPCG(uint64(GinkgoRandomSeed()), 0))
	choices := []string{"ok", "ok", "suspend", "retry", "lost", "queue", "drain", "trouble", "edit", "round", "upgrade", "rebind", "manual", "resume", "pause", "unpause", "hold", "release", "minutes"}
	for range 2000 {
		var history []string
		for range random.IntN(25) {
			history = append(history, choices[random.IntN(len(choices))])
		}
		w := newWorld()
		w.play(append(history, "unpause", "release", "resume")...)
		before := len(w.log)
		w.play("ok", "ok", "ok", "ok", "ok", "ok")
		Expect(len(w.log)-before).To(BeNumerically("<=", 2), "%v", history)
		Expect(w.current()).To(BeNil(), "%v", history)
		Expect(w.ObservedGeneration).To(Equal(w.generation), "%v", history)
		Expect(w.WorkflowsSucceeded).To(BeEquivalentTo(2), "%v", history)
	}
})
