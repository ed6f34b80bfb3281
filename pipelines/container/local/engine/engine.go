// Package engine runs one container to its end, on bubblewrap, Docker or
// Podman. A container never outlives this process, however that ends.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// choiceVariable names the one runtime to use.
const choiceVariable = "TROTH_RUNTIME"

const (
	probeTimeout = 30 * time.Second
	// pipeGrace bounds the wait for the output of a program that has ended.
	pipeGrace = 10 * time.Second
	// exitNotStarted is Kubernetes' exit code for a command that could not be executed.
	exitNotStarted = 128
)

// Engine is a container runtime.
type Engine interface {
	// Run returns the container's exit code. An error means that it did not start, or that ctx ended.
	Run(ctx context.Context, container *Container) (exitCode int, err error)
}

// Container says what to run. It shares the host's network.
type Container struct {
	Image *images.Image
	// Command is the program and its arguments. The image's entrypoint plays no further part.
	Command []string
	// Env replaces the image's variables of the same names.
	Env        map[string]string
	WorkingDir string
	// User is USER or USER:GROUP, by name or number. Empty is root.
	User         string
	Hostname     string
	ReadOnlyRoot bool
	Mounts       []Mount
	// Scratch is an empty folder for the engine's use. The caller removes it.
	Scratch string
	// Log receives both output streams.
	Log io.Writer
	// Started is called once the container exists.
	Started func()
}

// Mount shows a file or folder of the host in a container.
type Mount struct {
	Source, Target string
	ReadOnly       bool
}

// Find returns the first runtime that works here, installing bubblewrap if it can.
func Find(ctx context.Context, progress io.Writer) (Engine, error) {
	finders := map[string]func() (Engine, error){
		"bubblewrap": func() (Engine, error) { return findBubblewrap(ctx, progress) },
		"docker":     func() (Engine, error) { return findDocker(ctx, "docker") },
		"podman":     func() (Engine, error) { return findDocker(ctx, "podman") },
	}
	order := []string{"bubblewrap", "docker", "podman"}
	if runtime.GOOS != "linux" {
		order = order[1:]
	}
	if choice := os.Getenv(choiceVariable); choice != "" {
		if finders[choice] == nil {
			return nil, fmt.Errorf("%s is %q; set it to one of %s", choiceVariable, choice, strings.Join(order, ", "))
		}
		order = []string{choice}
	}
	var reasons []error
	for _, name := range order {
		found, err := finders[name]()
		if err == nil || ctx.Err() != nil {
			return found, err
		}
		reasons = append(reasons, fmt.Errorf("%s: %w", name, err))
	}
	return nil, fmt.Errorf("no container runtime works; install or repair one of these:\n%w", errors.Join(reasons...))
}

// execute runs a command, and on failure returns what it said.
func execute(command *exec.Cmd) error {
	var complaint strings.Builder
	command.Stderr, command.WaitDelay = &complaint, pipeGrace
	err := command.Run()
	if said := strings.TrimSpace(complaint.String()); err != nil && said != "" {
		err = errors.New(said)
	}
	return err
}
