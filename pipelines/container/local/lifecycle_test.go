package local_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/container/local"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// managerVariable turns the test binary into a process that runs an executor, for a test to kill.
const managerVariable = "TROTH_TEST_MANAGER"

type managerOrders struct {
	Dir, Images string
	Runs        []*pipelines.Run
}

// deafSink never takes a result.
type deafSink struct{}

func (deafSink) Wake(pipelines.Owner) {}

func (deafSink) Deliver(ctx context.Context, _ pipelines.Ref, _ *bundle.Bundle) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestMain(m *testing.M) {
	encoded := os.Getenv(managerVariable)
	if encoded == "" {
		os.Exit(m.Run())
	}
	expect := NewGomega(func(message string, _ ...int) { panic(message) }).Expect
	var orders managerOrders
	expect(json.Unmarshal([]byte(encoded), &orders)).To(Succeed())
	shared, err := images.Open(orders.Images)
	expect(err).NotTo(HaveOccurred())
	executor, err := local.New(local.Options{Dir: orders.Dir, Images: shared, Sink: deafSink{}})
	expect(err).NotTo(HaveOccurred())
	for _, run := range orders.Runs {
		expect(executor.Start(context.Background(), run)).To(Succeed())
	}
	time.Sleep(5 * time.Minute)
}

var _ = Describe("the executor", func() {
	It("loses and repeats no outcome when its process is killed", func(ctx context.Context) {
		finished, failed := newRun("echo the first time >file"), newRun("echo broken; exit 2")
		cutShort, marker := sleeper()
		cutShort = with(cutShort, "", "name: hanging")
		cutShort.Pipeline.Spec.Containers[0].Command[2] = "touch /kratix/output/stale; " + cutShort.Pipeline.Spec.Containers[0].Command[2]
		before := &rig{dir: GinkgoT().TempDir()}
		orders, err := json.Marshal(managerOrders{before.dir, storeDir, []*pipelines.Run{finished, failed, cutShort}})
		Expect(err).NotTo(HaveOccurred())
		manager := exec.Command(os.Args[0])
		manager.Env, manager.Stderr = append(os.Environ(), managerVariable+"="+string(orders)), GinkgoWriter
		Expect(manager.Start()).To(Succeed())
		DeferCleanup(func() { _ = manager.Process.Kill() })

		Eventually(before.files("*/result.tar.gz")).Should(HaveLen(1))
		Eventually(before.files("*/failure.txt")).Should(HaveLen(1))
		Eventually(before.log("hanging")).Should(Equal("started\n"))
		Expect(processesWith(marker)()).NotTo(BeEmpty())
		Expect(manager.Process.Kill()).To(Succeed())
		Expect(manager.Wait()).To(MatchError("signal: killed"))
		Eventually(processesWith(marker)).Should(BeEmpty())

		after := newRig(local.Options{Dir: before.dir})
		Expect(after.State(ctx, finished.Ref)).To(haveState(pipelines.Absent))
		Expect(after.State(ctx, cutShort.Ref)).To(haveState(pipelines.Absent))
		// If a container ran again, it would now do something else.
		for _, run := range []*pipelines.Run{finished, failed, cutShort} {
			after.start(with(run, "", "command: [touch, /kratix/output/again]"))
		}
		Expect(after.output(finished)).To(Equal(map[string]string{"file": "the first time"}))
		Expect(after.output(cutShort)).To(Equal(map[string]string{"again": ""}))
		Expect(after.State(ctx, failed.Ref)).To(Equal(pipelines.State{Phase: pipelines.Failed, Cause: `container "first" exited with code 2: broken`}))
	})

	It("ends its containers when it stops, and counts that as no failure", func(ctx context.Context) {
		executor := newRig(local.Options{})
		run, marker := sleeper()
		executor.start(run)
		Eventually(executor.log("first")).Should(Equal("started\n"))
		executor.stop()
		Eventually(processesWith(marker)).Should(BeEmpty())
		Expect(executor.Start(ctx, newRun("true"))).To(MatchError(ContainSubstring("stopped")))
		Expect(newRig(local.Options{Dir: executor.dir}).State(ctx, run.Ref)).To(haveState(pipelines.Absent))
	})

	It("delivers until the sink accepts, and runs once however often it is started", func() {
		executor := newRig(local.Options{})
		executor.refusals = 2
		run := executor.start(executor.start(newRun("echo ran")))
		executor.result(run)
		executor.start(run)
		executor.stop()
		Expect(executor.deliveries).To(Equal(3))
		Expect(executor.log("first")()).To(Equal("ran\n"))
	})

	It("queues runs beyond its limit, and stops one that can then start afresh", func(ctx context.Context) {
		executor := newRig(local.Options{MaxConcurrent: 1})
		hanging, marker := sleeper()
		executor.start(hanging)
		Eventually(executor.log("first")).Should(Equal("started\n"))
		queued := executor.start(with(newRun("echo ran"), "", "name: queued"))
		Consistently(executor.log("queued"), "300ms").Should(BeEmpty())

		Expect(executor.Stop(ctx, hanging.Ref)).To(Succeed())
		Expect(executor.Stop(ctx, hanging.Ref)).To(Succeed())
		Eventually(executor.stateOf(hanging)).Should(haveState(pipelines.Absent))
		Eventually(processesWith(marker)).Should(BeEmpty())
		executor.result(queued)
		Expect(executor.output(executor.start(with(hanging, "", "command: [touch, /kratix/output/again]")))).To(HaveKey("again"))
	})

	It("leaves no process of a run that is stopped as it starts", func(ctx context.Context) {
		// The search for a runtime starts processes too, and their command lines name a temporary folder.
		temporary := GinkgoT().TempDir()
		executor := newRig(local.Options{})
		GinkgoT().Setenv("TMPDIR", temporary)
		run, marker := sleeper()
		for delay := range 40 {
			executor.start(run)
			time.Sleep(time.Duration(delay) * time.Millisecond / 2)
			Expect(executor.Stop(ctx, run.Ref)).To(Succeed())
		}
		executor.stop()
		Eventually(processesWith(marker)).Should(BeEmpty())
		Eventually(processesWith(temporary)).Should(BeEmpty())
	})

	It("keeps the newest runs of each pipeline of an owner, also after a restart", func(ctx context.Context) {
		executor := newRig(local.Options{})
		otherPipeline, otherOwner := newRun("false"), newRun("false")
		otherPipeline.Pipeline.Metadata.Name, otherOwner.Owner.Namespace = "other", "other"
		runs := []*pipelines.Run{otherPipeline, otherOwner, newRun("false"), newRun("false"), newRun("false"), newRun("false")}
		for _, run := range runs {
			Eventually(executor.stateOf(executor.start(run))).Should(haveState(pipelines.Failed))
		}
		executor.stop()

		executor = newRig(local.Options{Dir: executor.dir})
		Expect(executor.Prune(ctx, owner, 2)).To(Succeed())
		const kept, gone = pipelines.Failed, pipelines.Absent
		for i, phase := range []pipelines.Phase{kept, kept, gone, gone, kept, kept} {
			Expect(executor.State(ctx, runs[i].Ref)).To(haveState(phase), "run %d", i)
		}
		Eventually(executor.files("*")).Should(HaveLen(4))
	})

	It("ends and removes all of an owner's runs, closed folders too, following no link", func(ctx context.Context) {
		outside := filepath.Join(GinkgoT().TempDir(), "outside")
		Expect(os.MkdirAll(filepath.Join(outside, "kept"), 0o750)).To(Succeed())
		executor := newRig(local.Options{})
		run, marker := sleeper()
		script := &run.Pipeline.Spec.Containers[0].Command[2]
		*script = "cd /kratix/output; mkdir -p a/b; touch a/b/c; ln -s " + outside + " a/b/link; chmod 500 a/b; chmod 0 a; " + *script
		executor.start(run)
		Eventually(executor.log("first")).Should(Equal("started\n"))

		Expect(executor.Prune(ctx, owner, 0)).To(Succeed())
		Expect(executor.State(ctx, run.Ref)).To(haveState(pipelines.Absent))
		Eventually(processesWith(marker)).Should(BeEmpty())
		Eventually(executor.files("*")).Should(BeEmpty())
		Expect(filepath.Join(outside, "kept")).To(BeADirectory())
		Expect(os.Stat(outside)).To(HaveField("Mode()", os.ModeDir|0o750))
	})
})
