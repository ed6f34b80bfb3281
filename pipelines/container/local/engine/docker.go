package engine

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/csv"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode/utf8"
)

const (
	// maxEnvLine is below the 64 KiB at which Docker stops reading a line of an env file.
	maxEnvLine = 60 << 10
	// reclaimTimeout applies after a run is stopped too.
	reclaimTimeout = 30 * time.Second
)

// clientSettings matches the variables that would steer the docker or podman program itself.
var clientSettings = regexp.MustCompile(`^(PATH$|HOME$|DOCKER_|CONTAINERS?_|XDG_|LD_|DYLD_)`)

// docker drives Docker or Podman, which take the same commands.
type docker struct{ program string }

func findDocker(ctx context.Context, name string) (Engine, error) {
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, errors.New("it is not on PATH")
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	found := &docker{program}
	// Unlike `version`, `info` needs the engine as well as the client in both.
	if err := execute(found.command(ctx, "info")); err != nil {
		return nil, err
	}
	return found, nil
}

func (d *docker) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, d.program, args...)
	// Ctrl-C would otherwise reach the container, and pass for its own failure.
	command.SysProcAttr, command.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, pipeGrace
	return command
}

func (d *docker) Run(ctx context.Context, container *Container) (int, error) {
	archive, image := container.Image.Archive()
	if err := execute(d.command(ctx, "image", "inspect", image)); err != nil {
		if err := execute(d.command(ctx, "load", "--input", archive)); err != nil {
			return 0, fmt.Errorf("%s cannot load the image: %w", filepath.Base(d.program), err)
		}
	}
	name := "troth-" + strings.ToLower(rand.Text())
	guard, err := startGuard(d.program, "rm", "--force", "--volumes", name)
	if err != nil {
		return 0, err
	}
	defer guard.finish()
	if err := d.create(ctx, name, image, container); err != nil {
		return 0, fmt.Errorf("%s cannot create it: %w", filepath.Base(d.program), err)
	}
	container.Started()
	defer d.reclaim(ctx, name, container.Mounts)

	attached := d.command(ctx, "start", "--attach", name)
	attached.Stdout, attached.Stderr = container.Log, container.Log
	err = attached.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), ctx.Err()
	}
	return 0, err
}

func (d *docker) create(ctx context.Context, name, image string, container *Container) error {
	envFile := filepath.Join(container.Scratch, "env")
	args := []string{
		"create", "--name=" + name, "--pull=never", "--network=host", "--hostname=" + container.Hostname,
		// SELinux would keep the container out of its volumes.
		"--security-opt=label=disable",
		"--env-file=" + envFile, "--workdir=" + container.WorkingDir, "--entrypoint=" + container.Command[0],
	}
	if container.User != "" {
		args = append(args, "--user="+container.User)
	}
	if container.ReadOnlyRoot {
		args = append(args, "--read-only")
	}
	for _, mount := range container.Mounts {
		args = append(args, "--mount="+mountValue(mount))
	}

	// No value goes on the command line. One that an env file cannot hold is passed on from the client's environment.
	var lines strings.Builder
	inherited := os.Environ()
	for _, variable := range slices.Sorted(maps.Keys(container.Env)) {
		line := variable + "=" + container.Env[variable]
		switch {
		case len(line) < maxEnvLine && utf8.ValidString(line) && !strings.ContainsAny(line, "\r\n"):
			lines.WriteString(line + "\n")
		case clientSettings.MatchString(variable):
			return fmt.Errorf("the variable %s must be one line of text; mount its value as a file instead", variable)
		default:
			args, inherited = append(args, "--env="+variable), append(inherited, line)
		}
	}
	if err := os.WriteFile(envFile, []byte(lines.String()), 0o600); err != nil {
		return err
	}
	defer os.Remove(envFile)
	command := d.command(ctx, slices.Concat(args, []string{image}, container.Command[1:])...)
	command.Env = inherited
	return execute(command)
}

// mountValue is a line of CSV, so that a path may hold commas and quotes.
func mountValue(mount Mount) string {
	fields := []string{"type=bind", "source=" + mount.Source, "target=" + mount.Target}
	if mount.ReadOnly {
		fields = append(fields, "readonly")
	}
	var line strings.Builder
	_ = csv.NewWriter(&line).WriteAll([][]string{fields})
	return strings.TrimSuffix(line.String(), "\n")
}

// reclaim opens up the folders that a container made as another user of the
// host, which we could not empty. The image may have no chmod, so the engine
// does it, by copying in a tar that lists only those folders.
func (d *docker) reclaim(ctx context.Context, name string, mounts []Mount) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reclaimTimeout)
	defer cancel()
	for _, mount := range mounts {
		// Opening one folder may show more below it.
		for opened := []string(nil); !mount.ReadOnly; {
			closed := closedFolders(mount.Source)
			if len(closed) == 0 || slices.Equal(closed, opened) {
				break
			}
			var packed bytes.Buffer
			writer := tar.NewWriter(&packed)
			for _, folder := range closed {
				_ = writer.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder + "/", Mode: 0o777})
			}
			_ = writer.Close()
			command := d.command(ctx, "cp", "-", name+":"+mount.Target)
			command.Stdin = &packed
			_ = command.Run() // Whatever stays closed shows when the run's folder is removed.
			opened = closed
		}
	}
}

func closedFolders(volume string) (closed []string) {
	_ = filepath.WalkDir(volume, func(path string, entry fs.DirEntry, _ error) error {
		if path == volume || !entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil && int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() && info.Mode()&(fs.ModeSticky|0o007) != 0o007 {
			closed = append(closed, strings.TrimPrefix(path, volume+"/"))
		}
		return nil
	})
	return closed
}
