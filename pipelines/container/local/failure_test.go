package local_test

import (
	"context"
	"io"
	"os"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local"
)

var _ = Describe("a failing run", func() {
	var executor *rig
	BeforeEach(func() { executor = newRig(local.Options{MaxConcurrent: 1}) })

	It("shows its cause while it retries, and fails past the limit", func() {
		run := executor.start(with(newRun("echo ran", "echo no such size >&2; exit 3"), "jobOptions: {backoffLimit: 1}", ""))
		const cause = `container "second" exited with code 3: no such size`
		Eventually(executor.stateOf(run)).Should(Equal(pipelines.State{Phase: pipelines.Active, Cause: cause}))
		Eventually(executor.stateOf(run)).Should(Equal(pipelines.State{Phase: pipelines.Failed, Cause: cause}))
		Expect(executor.log("first")()).To(Equal("ran\n"))
		Expect(executor.log("second")()).To(Equal("no such size\nno such size\n"))
		executor.stop()
		Expect(executor.delivered).To(BeEmpty())
	})

	const failsOnce = "test -e tried || { touch tried; exit 1; }"

	It("keeps its volumes under OnFailure, and clears its cause when it succeeds", func() {
		run := executor.start(with(newRun("echo once >>first", failsOnce), "jobOptions: {backoffLimit: 1}", ""))
		Expect(executor.output(run)).To(HaveKeyWithValue("first", "once"))
		Expect(executor.stateOf(run)()).To(Equal(pipelines.State{Phase: pipelines.Active}))
	})

	It("starts from the top on new volumes under Never", func() {
		run := executor.start(with(newRun("echo ran", failsOnce), "{restartPolicy: Never, jobOptions: {backoffLimit: 1}}", ""))
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Failed, "logged nothing"))
		Expect(executor.log("first")()).To(Equal("ran\nran\n"))
	})

	DescribeTable("says what happened",
		func(container string, causes ...string) {
			Eventually(executor.stateOf(executor.start(with(newRun(""), "", container)))).Should(haveState(pipelines.Failed, causes...))
		},
		Entry("to a command that is not there", "command: [absent]", "code 128", "absent: No such file"),
		Entry("to one that was killed", "command: [sh, -c, 'kill -9 $$$$']", "code 137"),
		Entry("in its termination message", "command: [sh, -c, 'echo noise; echo the reason >/dev/termination-log; exit 1']", "code 1: the reason"),
	)

	It("keeps the end of a long log, within the limit", func() {
		run := executor.start(newRun("seq 1000000; echo the end; exit 1"))
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Failed, "1000000\nthe end"))
		logs, err := executor.files("*/logs/*")()
		Expect(logs, err).To(HaveLen(2))
		for _, log := range logs {
			Expect(os.Stat(log)).To(HaveField("Size()", BeNumerically("<=", 2<<20)))
		}
		Expect(executor.log("first")()).To(HaveSuffix("the end\n"))
	})

	It("waits for its image without holding a slot, and uses each one that is loaded", func() {
		const tag = "troth.local/late:1"
		waiting := executor.start(with(newRun("echo $BUILD >build"), "", "image: "+tag))
		Eventually(executor.stateOf(waiting)).Should(haveState(pipelines.Active, `container "first" cannot start`, tag, "troth image load"))
		executor.result(executor.start(newRun("true")))

		loadVariant(tag, v1.Config{Env: []string{"BUILD=1"}})
		Expect(executor.output(waiting)).To(HaveKeyWithValue("build", "1"))
		Expect(executor.stateOf(waiting)().Cause).To(BeEmpty())

		loadVariant(tag, v1.Config{Env: []string{"BUILD=2"}})
		Expect(executor.output(executor.start(with(newRun("echo $BUILD >build"), "", "image: "+tag)))).To(HaveKeyWithValue("build", "2"))
	})

	It("does not start as root against runAsNonRoot", func() {
		run := executor.start(with(newRun("true"), "", "securityContext: {runAsNonRoot: true, runAsUser: 0}"))
		Eventually(executor.stateOf(run)).Should(haveState(pipelines.Active, "cannot start: runAsNonRoot"))
	})

	It("says what to install where no runtime works", func(ctx context.Context) {
		GinkgoT().Setenv("TROTH_RUNTIME", "")
		GinkgoT().Setenv("PATH", GinkgoT().TempDir())
		GinkgoT().Setenv("TROTH_CACHE_DIR", GinkgoT().TempDir())
		err := local.Prepare(ctx, io.Discard)
		Expect(err).To(HaveOccurred())
		Expect(strings.Split(err.Error(), "\n")).To(ContainElements(HavePrefix("bubblewrap: "), "docker: it is not on PATH", "podman: it is not on PATH"))
		Eventually(executor.stateOf(executor.start(newRun("true")))).Should(haveState(pipelines.Active, "no container runtime works"))
	})
})
