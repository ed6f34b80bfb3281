package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

func TestSandbox(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	RunSpecs(t, "sandbox")
}

var dir folder

var _ = BeforeEach(func() { dir = folder(GinkgoT().TempDir()) })

var _ = Describe("a folder that is not a sandbox", func() {
	DescribeTable("is left as it is if a sandbox would overwrite its", func(ctx SpecContext, name, content string) {
		Expect(os.WriteFile(dir.path(name), []byte(content), 0o600)).To(Succeed())
		Expect(Up(ctx, string(dir), io.Discard)).To(MatchError(And(ContainSubstring(name), ContainSubstring("choose another --dir"))))
		Expect(os.ReadDir(string(dir))).To(HaveLen(1))
		Expect(os.ReadFile(dir.path(name))).To(BeEquivalentTo(content))
	},
		Entry(nil, "logs", "mine"),
		Entry(nil, "worker-2.kubeconfig", "mine"),
		Entry(nil, "state.git", "mine"),
		Entry(nil, "sandbox.json", `{"mine": true}`),
		Entry(nil, "sandbox.json", "mine"),
	)

	It("can become one beside other files", func() {
		Expect(os.WriteFile(dir.path("notes"), []byte("mine"), 0o600)).To(Succeed())
		Expect(dir.claim()).To(Succeed())
		Expect(os.ReadFile(dir.path("notes"))).To(BeEquivalentTo("mine"))
	})

	It("is not touched by Down", func(ctx SpecContext) {
		Expect(os.Mkdir(dir.run(""), 0o700)).To(Succeed())
		Expect(os.WriteFile(dir.run("mine"), nil, 0o600)).To(Succeed())
		Expect(Down(ctx, string(dir), io.Discard)).To(Succeed())
		Expect(dir.run("mine")).To(BeARegularFile())
	})
})

var _ = It("does not signal a process that has taken over the supervisor's pid", func(ctx SpecContext) {
	bystander := exec.Command("sleep", "600")
	Expect(bystander.Start()).To(Succeed())
	Expect(dir.claim()).To(Succeed())
	Expect(os.WriteFile(dir.supervisorLock(), nil, 0o600)).To(Succeed())
	Expect(dir.writePID(supervisorName, bystander.Process.Pid)).To(Succeed())

	err := Down(ctx, string(dir), io.Discard)
	Expect(bystander.Process.Signal(syscall.SIGUSR1)).To(Succeed())
	Expect(bystander.Wait()).To(MatchError(ContainSubstring("user defined signal 1")))
	Expect(err).NotTo(HaveOccurred())
	Expect(dir.pidFile(supervisorName)).NotTo(BeAnExistingFile())
})

var _ = Describe("choosing ports", func() {
	It("keeps those that are free, and gives each server a free one of its own", func() {
		random := rand.New(rand.NewPCG(1, 2))
		var previous map[string]int
		for range 200 {
			residue := random.IntN(3)
			free := func(port int) bool { return port%3 != residue }
			ports, err := choosePorts(previous, free)
			Expect(err).NotTo(HaveOccurred())
			Expect(slices.Compact(slices.Sorted(maps.Values(ports)))).To(And(HaveLen(10), HaveEach(Satisfy(free))))
			for name, port := range previous {
				if free(port) {
					Expect(ports).To(HaveKeyWithValue(name, port))
				}
			}
			previous = ports
		}
	})

	It("gives up when none is free", func() {
		Expect(choosePorts(nil, func(int) bool { return false })).Error().To(MatchError(ContainSubstring("cannot listen on 127.0.0.1")))
	})
})

var _ = It("keeps the end of a log, in two files of bounded size", func() {
	Expect(dir.claim()).To(Succeed())
	log := &boundedLog{path: dir.logFile("noisy"), limit: 1000}
	var all strings.Builder
	for i := range 1000 {
		fmt.Fprintln(io.MultiWriter(log, &all), "line", i)
	}
	var kept []byte
	for _, path := range []string{log.path + ".1", log.path} {
		data, err := os.ReadFile(path)
		Expect(len(data), err).To(BeNumerically("<=", log.limit))
		kept = append(kept, data...)
	}
	Expect(all.String()).To(HaveSuffix(string(kept)))
	Expect(dir.withLog("noisy", errors.New("it failed"))).To(MatchError(And(HavePrefix("it failed\n"), HaveSuffix("\n  line 999"))))
})

var _ = It("restarts a process that is killed, and stops it when told to", func(ctx SpecContext) {
	Expect(dir.claim()).To(Succeed())
	running, stop := context.WithCancel(ctx)
	defer stop()
	exits, done := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(done)
		process{name: "sleeper", path: "sleep", args: []string{"600"}}.keepRunning(running, dir, func(err error) { exits <- err })
	}()
	pid := func() int { return dir.pid("sleeper") }
	Eventually(pid).ShouldNot(BeZero())
	first := pid()
	Expect(syscall.Kill(first, syscall.SIGKILL)).To(Succeed())
	Eventually(exits).Should(Receive(MatchError("signal: killed")))
	Eventually(pid).ShouldNot(BeElementOf(0, first))

	second := pid()
	stop()
	Eventually(done).Should(BeClosed())
	Expect(syscall.Kill(second, 0)).To(MatchError(syscall.ESRCH))
	Expect(exits).NotTo(Receive())
})
