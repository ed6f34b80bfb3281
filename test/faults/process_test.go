package faults

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

// asTroth, in its environment, makes the test binary the troth command. The programs then need no
// build of their own, and have the race detector and any planted bug that the campaign has.
const asTroth = "TROTH_FAULTS_PROGRAM"

// process runs troth, and starts it again whenever it ends, as a kubelet would.
type process struct {
	stop func()

	mu      sync.Mutex
	running *os.Process
}

// run starts a process that lasts until stop, or the end of the calling Ginkgo node.
func (p *process) run(log *journal, crashed func(error), args ...string) {
	program := must(os.Executable())
	ctx, cancel := context.WithCancel(context.Background())
	var ended sync.WaitGroup
	ended.Go(func() {
		// The death signal follows the thread that started the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		for ctx.Err() == nil {
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Env = []string{asTroth + "=1", "GORACE=halt_on_error=1", "GOGC=" + gcPercent}
			cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
			err := cmd.Start()
			if err == nil {
				p.set(cmd.Process)
				err = cmd.Wait()
				p.set(nil)
			}
			log.note("troth %s ended: %v", args[0], err)
			// A kill gives -1, and a call that fails during the start 1. A panic or a data race gives more.
			if ctx.Err() == nil && (cmd.ProcessState == nil || cmd.ProcessState.ExitCode() > 1) {
				crashed(fmt.Errorf("troth %s: %w", args[0], err))
				time.Sleep(time.Second)
			}
		}
	})
	p.stop = func() {
		cancel()
		ended.Wait()
	}
	DeferCleanup(p.stop)
}

func (p *process) set(running *os.Process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running = running
}

// kill sends SIGKILL, and tells whether there was a process to get it.
func (p *process) kill() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	hit := p.running != nil && p.running.Kill() == nil
	p.running = nil
	return hit
}

// journal is the steps, faults, writes and logs of one history, in the order in which they happened.
type journal struct {
	mu    sync.Mutex
	lines bytes.Buffer
}

func (j *journal) Write(text []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.lines.Write(text)
}

func (j *journal) note(format string, args ...any) {
	fmt.Fprintf(j, "%s %s\n", time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// take empties the journal.
func (j *journal) take() []byte {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := j.lines.Bytes()
	j.lines = bytes.Buffer{}
	return taken
}
