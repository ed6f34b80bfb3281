//go:build long && linux

package limits_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// A capped process is this suite again, told by its environment what to run and in how many MiB.
const (
	taskVariable   = "TROTH_LIMITS_TASK"
	memoryVariable = "TROTH_LIMITS_MIB"
	// deadline is a guard against what would take hours, and no measure of speed.
	deadline = 3 * time.Minute
)

// tasks are what a capped process can run. It prints the error, if there is one.
var tasks = map[string]func() error{}

func TestMain(m *testing.M) {
	if task := os.Getenv(taskVariable); task != "" {
		mebibytes, _ := strconv.ParseUint(os.Getenv(memoryVariable), 10, 32)
		if err := capMemory(mebibytes << 20); err != nil {
			panic(err)
		}
		if err := tasks[task](); err != nil {
			fmt.Print(err)
		}
		return
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	m.Run()
}

// capMemory has the kernel refuse this process more address space than it has now, and size. It aims the collector as the manager's pod does.
func capMemory(size uint64) error {
	now, err := memoryOf(os.Getpid(), "VmSize")
	if err != nil {
		return err
	}
	debug.SetMemoryLimit(int64(size / 4 * 3)) //nolint:gosec // It is a few GiB at most.
	return syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: now + size, Max: now + size})
}

func memoryOf(pid int, measure string) (bytes uint64, _ error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	found := regexp.MustCompile(measure + `:\s*(\d+) kB`).FindSubmatch(status)
	if found == nil {
		return 0, fmt.Errorf("process %d has no %s: %w", pid, measure, err)
	}
	kibibytes, err := strconv.ParseUint(string(found[1]), 10, 64)
	return kibibytes << 10, err
}

var scratch string

// plainSuite is this suite without the race detector, whose own memory would hide the program's.
var plainSuite = sync.OnceValues(func() (_ string, err error) {
	if scratch, err = os.MkdirTemp("", "troth-limits-"); err != nil {
		return "", err
	}
	program := filepath.Join(scratch, "suite")
	build := exec.Command("go", "test", "-c", "-race=false", "-vet=off", "-tags", "long", "-ldflags", "-s -w", "-o", program, ".")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return program, nil
})

func capped(ctx context.Context, task string, mebibytes int, env ...string) (*exec.Cmd, error) {
	program, err := plainSuite()
	command := exec.CommandContext(ctx, program)
	command.Env = append(append(os.Environ(), taskVariable+"="+task, fmt.Sprint(memoryVariable, "=", mebibytes)), env...)
	return command, err
}

// runCapped gives what the task prints, and an error if it ran out of memory or time.
func runCapped(task string, mebibytes int, env ...string) (string, error) {
	must(plainSuite())
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	var complaint strings.Builder
	command := must(capped(ctx, task, mebibytes, env...))
	command.Stderr = io.MultiWriter(&complaint, GinkgoWriter)
	output, err := command.Output()
	if err != nil {
		err = fmt.Errorf("%w: %.200s", err, &complaint)
	}
	return string(output), err
}

// slow skips a spec that takes long, unless all are asked for.
func slow() {
	if os.Getenv("TROTH_LIMITS_ALL") == "" {
		Skip("it runs with TROTH_LIMITS_ALL=1")
	}
}

func init() {
	tasks["hog"] = func() error { return fmt.Errorf("%d", len(strings.Repeat("x", 512<<20))) }
}

var _ = It("stops a process that passes its cap on memory", func() {
	Expect(runCapped("hog", 1024)).To(Equal("536870912"))
	Expect(runCapped("hog", 256)).Error().To(MatchError(ContainSubstring("out of memory")))
})
