package imagebuild

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const (
	// runtimeVariable is the local executor's choice of a runtime, which holds for builds too.
	runtimeVariable = "TROTH_RUNTIME"
	probeTimeout    = 30 * time.Second
)

// findEngine gives "" if there is none, and none was asked for.
func findEngine(ctx context.Context) (string, error) {
	choice := os.Getenv(runtimeVariable)
	for _, engine := range []string{"docker", "podman"} {
		if choice != "" && choice != engine {
			continue
		}
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		_, err := output(exec.CommandContext(probe, engine, "info"))
		cancel()
		switch {
		case err == nil:
			return engine, nil
		case choice != "":
			return "", fmt.Errorf("%s is %s, which does not work: %w", runtimeVariable, choice, err)
		}
	}
	return "", ctx.Err()
}

func (b build) withEngine(ctx context.Context, engine string) error {
	b.announce("with " + engine)
	folder, err := filepath.Abs(b.Folder)
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, engine, "build", "--label", sourceLabel+"="+b.source, "--tag", b.Image, folder)
	command.Stdout, command.Stderr, command.WaitDelay = b.progress, b.progress, time.Second
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s build failed: %w", engine, err)
	}
	_, err = output(exec.CommandContext(ctx, engine, "save", "--output", b.archive, b.Image))
	return err
}

// output fails with what the command said, if it said anything.
func output(command *exec.Cmd) ([]byte, error) {
	var complaint strings.Builder
	command.Stderr, command.WaitDelay = &complaint, time.Second
	printed, err := command.Output()
	if said := strings.TrimSpace(complaint.String()); err != nil && said != "" {
		err = errors.New(said)
	}
	return printed, err
}
