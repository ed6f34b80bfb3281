package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"

	"github.com/troth-platform/troth/lib/programs"
)

const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// isolation leaves out the network, so that a container reaches an API server on loopback.
var isolation = []string{
	"--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
	"--die-with-parent", "--new-session", "--cap-drop", "ALL",
}

type bubblewrap struct {
	program string
	// overlay is false where bubblewrap or the kernel is too old to put a
	// writable layer over an image. Each container then gets its own copy.
	overlay bool
}

func findBubblewrap(ctx context.Context, progress io.Writer) (Engine, error) {
	var candidates []string
	current, reason := programs.Find(ctx, programs.Bubblewrap, progress)
	if reason == nil {
		candidates = append(candidates, current)
	}
	// The system's may be too old for programs.Find, and yet the only one that AppArmor lets make namespaces.
	if system, err := exec.LookPath(programs.Bubblewrap.Name()); err == nil && system != current {
		candidates = append(candidates, system)
	}
	empty, err := os.MkdirTemp("", "troth-probe-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(empty)
	for _, program := range candidates {
		if err := probe(ctx, program); err != nil {
			reason = fmt.Errorf("%w; allow unprivileged user namespaces", err)
			continue
		}
		return &bubblewrap{program: program, overlay: probe(ctx, program, "--overlay-src", empty, "--tmp-overlay", empty) == nil}, nil
	}
	return nil, reason
}

func probe(ctx context.Context, program string, options ...string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	host := []string{"--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev"}
	command := exec.CommandContext(ctx, program, slices.Concat(isolation, host, options, []string{"/bin/sh", "-c", ":"})...)
	return tethered(command, execute)
}

// tethered calls run so that all of a bubblewrap command's processes end with its context, or with this process.
func tethered(command *exec.Cmd, run func(*exec.Cmd) error) error {
	// --die-with-parent takes hold only once the container is set up. The guard covers the time before.
	guard, err := startGuard("kill", "-s", "KILL", "0")
	if err != nil {
		return err
	}
	defer guard.finish()
	guard.adopt(command)
	command.Cancel, command.WaitDelay = guard.input.Close, pipeGrace

	// --die-with-parent follows the thread that started bubblewrap, and Go may end a thread that it is free to reuse.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	return run(command)
}

func (b *bubblewrap) Run(ctx context.Context, container *Container) (int, error) {
	options, err := b.options(ctx, container)
	if err != nil {
		return 0, err
	}
	// The options hold the environment, so they go in a file and not on the command line.
	optionsFile, err := unnamedFile(container.Scratch, strings.Join(options, "\x00")+"\x00")
	if err != nil {
		return 0, err
	}
	defer optionsFile.Close()
	statusFile, err := unnamedFile(container.Scratch, "")
	if err != nil {
		return 0, err
	}
	defer statusFile.Close()

	command := exec.CommandContext(ctx, b.program, append([]string{"--args", "3", "--json-status-fd", "4", "--"}, container.Command...)...)
	command.ExtraFiles = []*os.File{optionsFile, statusFile}
	command.Env, command.Stdout, command.Stderr = []string{}, container.Log, container.Log
	err = tethered(command, func(command *exec.Cmd) error {
		if err := command.Start(); err != nil {
			return err
		}
		container.Started()
		_ = command.Wait() // Its exit code does not tell the container's failure from its own.
		return ctx.Err()
	})
	return reportedExitCode(statusFile), err
}

func reportedExitCode(statusFile *os.File) int {
	_, _ = statusFile.Seek(0, io.SeekStart)
	status := struct {
		ExitCode int `json:"exit-code"`
	}{exitNotStarted}
	for reports := json.NewDecoder(statusFile); ; {
		if reports.Decode(&status) != nil {
			return status.ExitCode
		}
	}
}

func unnamedFile(dir, content string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return nil, err
	}
	_, err = file.WriteAt([]byte(content), 0)
	if err := errors.Join(err, os.Remove(file.Name())); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (b *bubblewrap) options(ctx context.Context, container *Container) ([]string, error) {
	if host := "linux/" + runtime.GOARCH; container.Image.Platform != host {
		return nil, fmt.Errorf("image %q is for %s; build it for %s and load it with `troth image load ARCHIVE`", container.Image.Name, container.Image.Platform, host)
	}
	root, rootOptions, err := b.root(ctx, container)
	if err != nil {
		return nil, err
	}
	user, err := lookUpUser(root, container.User)
	if err != nil {
		return nil, err
	}
	mounts, err := mountOptions(root, container)
	if err != nil {
		return nil, err
	}
	options := slices.Concat(isolation, []string{"--uid", user.uid, "--gid", user.gid, "--hostname", container.Hostname},
		rootOptions, []string{"--proc", "/proc", "--dev", "/dev"}, mounts)
	if container.ReadOnlyRoot {
		options = append(options, "--remount-ro", "/")
	}

	env := map[string]string{"PATH": defaultPath, "HOME": user.home, "HOSTNAME": container.Hostname}
	for _, variable := range container.Image.Config.Env {
		if name, value, _ := strings.Cut(variable, "="); name != "" {
			env[name] = value
		}
	}
	maps.Copy(env, container.Env)
	for _, name := range slices.Sorted(maps.Keys(env)) {
		options = append(options, "--setenv", name, env[name])
	}
	// A NUL would end one option and begin another.
	if slices.ContainsFunc(options, func(option string) bool { return strings.Contains(option, "\x00") }) {
		return nil, errors.New("a path or variable of the container or its image holds a NUL byte; remove it")
	}
	return options, nil
}

// root returns the folder with the image's files, and the options that make it a writable root.
func (b *bubblewrap) root(ctx context.Context, container *Container) (string, []string, error) {
	if b.overlay {
		shared, err := container.Image.Root(ctx)
		return shared, []string{"--overlay-src", shared, "--tmp-overlay", "/"}, err
	}
	own := filepath.Join(container.Scratch, "rootfs")
	return own, []string{"--bind", own, "/"}, container.Image.Unpack(ctx, own)
}

// mountOptions also provide the working folder. bubblewrap follows links in a
// target from outside the container, so they are resolved or checked here.
func mountOptions(root string, container *Container) ([]string, error) {
	var mounts []Mount
	for _, file := range []string{"/etc/resolv.conf", "/etc/hosts"} {
		if _, err := os.Stat(file); err == nil {
			mounts = append(mounts, Mount{Source: file, Target: file, ReadOnly: true})
		}
	}
	mounts = append(mounts, container.Mounts...)
	for i := range mounts {
		var err error
		if mounts[i].Target, err = resolve(root, mounts[i].Target); err != nil {
			return nil, err
		}
	}
	slices.SortStableFunc(mounts, func(a, b Mount) int { return len(a.Target) - len(b.Target) })

	var options []string
	for i, mount := range mounts {
		source, err := os.Stat(mount.Source)
		if err == nil {
			err = makeMountPoint(mounts[:i], mount.Target, source.IsDir())
		}
		if err != nil {
			return nil, fmt.Errorf("cannot mount %s: %w", mount.Target, err)
		}
		bind := "--bind"
		if mount.ReadOnly {
			bind = "--ro-bind"
		}
		options = append(options, bind, mount.Source, mount.Target)
	}
	workingDir, err := resolve(root, container.WorkingDir)
	if err == nil {
		err = makeMountPoint(mounts, workingDir, true)
	}
	return append(options, "--dir", workingDir, "--chdir", workingDir), err
}

// resolve follows the image's links in a path, such as /var/run to /run.
func resolve(root, target string) (string, error) {
	resolved, err := securejoin.SecureJoin(root, target)
	return path.Clean("/" + strings.TrimPrefix(resolved, root)), err
}

// makeMountPoint creates target if it lies in a volume, which may be read-only or hold an earlier container's links.
func makeMountPoint(outer []Mount, target string, isDir bool) error {
	for _, mount := range slices.Backward(outer) {
		within, found := strings.CutPrefix(target, mount.Target+"/")
		if !found {
			continue
		}
		volume, err := os.OpenRoot(mount.Source)
		if err != nil {
			return err
		}
		defer volume.Close()
		if _, err := volume.Stat(within); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if isDir {
			return volume.MkdirAll(within, 0o755)
		}
		return errors.Join(volume.MkdirAll(path.Dir(within), 0o755), volume.WriteFile(within, nil, 0o644))
	}
	return nil
}
