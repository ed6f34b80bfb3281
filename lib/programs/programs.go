// Package programs finds the programs that Troth runs, and installs those that
// are missing into the user's cache. Any number of processes may use it at once.
package programs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"strings"
)

// ErrUnavailable means that a program was neither found nor installed.
var ErrUnavailable = errors.New("not available")

// source is somewhere to install a program from.
type source struct {
	// name is shown to the user.
	name string
	// key names the installation in the cache.
	key string
	// install fills prefix, which does not exist yet, so that the program is in its bin.
	// It is nil if the source cannot be used on this machine.
	install func(ctx context.Context, prefix string) error
}

// Find returns the absolute path of a program: from PATH if its version will do,
// else from the cache, installing it there if need be. It writes to progress,
// which may be nil, only when it has to install or wait.
func Find(ctx context.Context, program Program, progress io.Writer) (string, error) {
	if program.linuxOnly && runtime.GOOS != "linux" {
		return "", fmt.Errorf("%s is %w: it runs only on Linux", program.name, ErrUnavailable)
	}
	if progress == nil {
		progress = io.Discard
	}
	path, notOnPath := fromPath(ctx, program)
	if notOnPath == nil {
		return path, nil
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}

	cache, err := openCache()
	if err != nil {
		return "", unavailable(program, notOnPath, err)
	}
	sources := []source{condaForge(program)}
	if len(program.debianPackages) > 0 {
		sources = []source{debian(program)}
	}
	if program.inEnvtest {
		sources = append(sources, envtestRelease())
	}
	for _, from := range sources {
		if path, ok := cache.lookup(from, program); ok {
			return path, nil
		}
	}

	causes := []error{notOnPath}
	for _, from := range sources {
		if from.install == nil {
			continue
		}
		path, err := cache.install(ctx, from, program, progress)
		if err == nil {
			return path, nil
		}
		if ctx.Err() != nil {
			return "", fmt.Errorf("installing %s: %w", program.name, ctx.Err())
		}
		causes = append(causes, fmt.Errorf("installing it from %s failed: %w", from.name, err))
	}
	return "", unavailable(program, causes...)
}

func fromPath(ctx context.Context, program Program) (string, error) {
	path, err := exec.LookPath(program.name)
	if err != nil {
		return "", errors.New("it is not on PATH")
	}
	return path, checkVersion(ctx, program, path)
}

func unavailable(program Program, causes ...error) error {
	var advice strings.Builder
	fmt.Fprintf(&advice, "Put %s on PATH", program.wanted())
	if condaInstaller() == "" && program.condaPackage != "" {
		advice.WriteString(", or install micromamba, mamba or conda so that Troth can fetch it")
	}
	return fmt.Errorf("%s is %w: %w\n%s", program.name, ErrUnavailable, errors.Join(causes...), advice.String())
}
