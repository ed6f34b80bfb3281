package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/lib/programs"
	"github.com/troth-platform/troth/pipelines/container/local"
)

// SuperviseCommand is the subcommand of `troth sandbox` that must call Supervise.
const SuperviseCommand = "supervise"

// Up starts the sandbox in dir, making it if need be, and returns once it works.
// If it cannot, it leaves nothing running that it started.
func Up(ctx context.Context, dir string, out io.Writer) error {
	f, err := openFolder(dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("cannot make the sandbox's folder: %w", err)
	}
	turn, err := f.takeTurn(ctx, out)
	if err != nil {
		return err
	}
	defer turn.Close()
	if err := f.claim(); err != nil {
		return err
	}

	switch err := f.awaitRunning(ctx); {
	case err == nil:
		return f.printNextSteps(out, dir, "The sandbox is up already.")
	case !errors.Is(err, errNotRunning):
		return err
	}
	if err := f.prepare(ctx, out); err != nil {
		return err
	}
	if err := f.launch(ctx, out); err != nil {
		return err
	}
	return f.printNextSteps(out, dir, "The sandbox is up.")
}

// awaitRunning waits until a sandbox that is running is healthy, and otherwise returns errNotRunning.
func (f folder) awaitRunning(ctx context.Context) error {
	s, err := f.readState()
	if err != nil {
		return err
	}
	var stopped bool
	culprit := supervisorName
	err = eventually(ctx, stepTimeout, func(ctx context.Context) error {
		running, err := f.running()
		if stopped = !running; err != nil || stopped {
			return err
		}
		var report startReport
		if readJSON(f.reportFile(), &report) != nil || !report.Ready {
			return errors.New("it has not finished starting")
		}
		for _, culprit = range append([]string{supervisorName}, serverNames()...) {
			if err := f.checkHealth(ctx, s, culprit); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return f.withLog(culprit, fmt.Errorf("the sandbox is running, but %s is not ready (%s); try troth sandbox down, then up", culprit, err.Error()))
	case stopped:
		return errNotRunning
	default:
		return nil
	}
}

// prepare does all that needs no server: programs, ports, certificates and kubeconfigs.
func (f folder) prepare(ctx context.Context, progress io.Writer) error {
	s, err := f.readState()
	if err != nil {
		return err
	}
	s.Programs = map[string]string{}
	for _, program := range []programs.Program{programs.Etcd, programs.KubeAPIServer, programs.Git} {
		if s.Programs[program.Name()], err = programs.Find(ctx, program, progress); err != nil {
			return err
		}
	}
	if err := local.Prepare(ctx, progress); err != nil {
		return err
	}
	if s.Ports, err = choosePorts(s.Ports, portIsFree); err != nil {
		return err
	}
	if err := errors.Join(f.forgetProcesses(), f.ensureCredentials(), f.writeState(s)); err != nil {
		return err
	}
	for _, cluster := range clusters {
		if err := f.writeKubeconfig(f.kubeconfig(cluster), s, cluster, ""); err != nil {
			return err
		}
	}
	return nil
}

// launch starts the supervisor in a session of its own, and relays its progress until it is ready.
func (f folder) launch(ctx context.Context, progress io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cacheDir, err := programs.CacheDir()
	if err != nil {
		return err
	}
	output, err := openLog(f.logFile(supervisorName))
	if err != nil {
		return err
	}
	defer output.Close()
	cmd := exec.Command(self, "sandbox", SuperviseCommand, "--dir", string(f))
	cmd.Dir, cmd.Stdout, cmd.Stderr = string(f), output, output
	cmd.Env = append(cmd.Environ(), "TROTH_CACHE_DIR="+cacheDir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot start the supervisor: %w", err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()

	if err = f.relay(ctx, exited, progress); err == nil {
		return nil
	}
	// The supervisor may not have its lock yet, which stop goes by.
	_ = cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-exited:
	case <-time.After(stopTimeout):
		_ = cmd.Process.Kill()
	}
	return errors.Join(err, f.stop(context.WithoutCancel(ctx)))
}

func (f folder) relay(ctx context.Context, exited <-chan struct{}, progress io.Writer) error {
	shown := 0
	for gone := false; !gone; {
		select {
		case <-ctx.Done():
			return errors.New("interrupted; the sandbox is down")
		case <-exited:
			gone = true
		case <-time.After(pollInterval):
		}
		var report startReport
		if err := readJSON(f.reportFile(), &report); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for ; shown < len(report.Steps); shown++ {
			fmt.Fprintln(progress, report.Steps[shown])
		}
		if report.Failure != "" {
			return fmt.Errorf("the sandbox did not start: %s", report.Failure)
		}
		if report.Ready && !gone {
			return nil
		}
	}
	return f.withLog(supervisorName, errors.New("the sandbox did not start: its supervisor ended"))
}

// Kubeconfig is the administrator's for the platform of the sandbox in dir.
func Kubeconfig(dir string) string { return folder(dir).kubeconfig(platformName) }

func (f folder) printNextSteps(out io.Writer, dir, headline string) error {
	s, err := f.readState()
	if err != nil {
		return err
	}
	file := func(name string) string { return phrase.ShellWord(filepath.Join(dir, name)) }
	absolute, _ := filepath.Abs(Kubeconfig(dir))
	fmt.Fprintf(out, `%s Its API servers are real, and its pods are simulated.

Open the console:
  %s

Use the platform:
  export KUBECONFIG=%s
  kubectl get destinations --show-labels
Look at a worker, and at the state store:
  kubectl --kubeconfig %s get namespaces
  git -C %s log --stat
Stop it, and keep its state:
  troth sandbox down --dir %s
`, headline, s.consoleURL(), phrase.ShellWord(absolute), file(workers[0].name+".kubeconfig"), file("state.git"), phrase.ShellWord(dir))
	return nil
}
