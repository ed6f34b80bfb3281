package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	trothProgram      = "bin/troth"
	sandboxKubeconfig = "platform.kubeconfig"
	sandboxState      = "sandbox.json"
)

func isSandbox(kubeconfig string) bool {
	_, err := os.Stat(filepath.Join(filepath.Dir(kubeconfig), sandboxState))
	return err == nil && filepath.Base(kubeconfig) == sandboxKubeconfig
}

// startSandbox starts one that lasts until the run ends.
func (b *bench) startSandbox(ctx context.Context) (*platform, error) {
	if _, err := os.Stat(trothProgram); err != nil {
		return nil, fmt.Errorf("%w; make bench builds it", err)
	}
	var profileAddress string
	if b.profiles != "" {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		profileAddress = free.Addr().String()
		_ = free.Close()
	}
	dir, err := os.MkdirTemp("", "troth-bench-")
	if err != nil {
		return nil, err
	}
	say("Starting a sandbox in %s", dir)
	up := exec.CommandContext(ctx, trothProgram, "sandbox", "up", "--dir", dir)
	up.Env = append(os.Environ(), profileVariable+"="+profileAddress)
	// Interrupted, it stops what it has started.
	up.Cancel = func() error { return up.Process.Signal(os.Interrupt) }
	if _, err := output(up); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	b.undo = append(b.undo, func(ctx context.Context) error {
		_, err := output(exec.CommandContext(ctx, trothProgram, "sandbox", "down", "--dir", dir))
		return errors.Join(err, os.RemoveAll(dir))
	})
	p, err := openSandbox(dir, profileAddress)
	if err == nil {
		p.temporary = true
	}
	return p, err
}

func openSandbox(dir, profileAddress string) (*platform, error) {
	var state struct{ Ports map[string]int }
	text, err := os.ReadFile(filepath.Join(dir, sandboxState))
	if err == nil {
		err = json.Unmarshal(text, &state)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the sandbox in %s: %w", dir, err)
	}
	if state.Ports["metrics"] == 0 {
		return nil, fmt.Errorf("the sandbox in %s serves no metrics; stop it, and start it with this build", dir)
	}
	p, err := connect(filepath.Join(dir, sandboxKubeconfig))
	if err != nil {
		return nil, err
	}
	p.address, p.sandbox = "127.0.0.1", true
	p.manager = processManager{dir: dir, metricsPort: state.Ports["metrics"], profileAddress: profileAddress}
	return p, nil
}

// processManager is a sandbox's manager, which its supervisor restarts.
type processManager struct {
	dir, profileAddress string
	metricsPort         int
}

func (m processManager) metrics(ctx context.Context) ([]byte, error) {
	return fetch(ctx, fmt.Sprintf("http://127.0.0.1:%d/metrics", m.metricsPort))
}

func (m processManager) profiles(context.Context) (string, error) {
	if m.profileAddress == "" {
		return "", fmt.Errorf("for --profiles, set %s to the same address for troth sandbox up and for the benchmark", profileVariable)
	}
	return m.profileAddress, nil
}

func (m processManager) stop(ctx context.Context) error {
	text, err := os.ReadFile(filepath.Join(m.dir, "run", "manager.pid"))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 1 {
		return fmt.Errorf("the sandbox in %s gives %q as its manager's pid", m.dir, text)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("stopping the sandbox's manager: %w", err)
	}
	for syscall.Kill(pid, 0) == nil {
		if err := pause(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
	return nil
}
