package engine

import (
	"io"
	"os/exec"
	"syscall"
)

// guard is a process that runs a clean-up command when its input closes. The
// kernel closes it if this process dies, so the clean-up survives even SIGKILL.
type guard struct {
	process *exec.Cmd
	input   io.Closer
}

func startGuard(cleanUp ...string) (*guard, error) {
	process := exec.Command("/bin/sh", append([]string{"-c", `read -r line; "$@"`, "troth-guard"}, cleanUp...)...)
	// A group of its own keeps Ctrl-C from it.
	process.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &guard{process, input}, process.Start()
}

// adopt makes command start in the guard's process group.
func (g *guard) adopt(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.process.Process.Pid}
}

// finish runs the clean-up now, and waits for it.
func (g *guard) finish() {
	_ = g.input.Close()
	_ = g.process.Wait()
}
