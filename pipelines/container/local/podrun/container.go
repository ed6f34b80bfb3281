package podrun

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
	"github.com/troth-platform/troth/pipelines/runner"
)

// maxTerminationMessage is Kubernetes' limit.
const maxTerminationMessage = 4096

// runContainer returns the exit code, and the termination message or else the end of the log.
func (p *Pod) runContainer(ctx context.Context, spec *corev1.Container) (int, string, error) {
	if err := p.prepare(); err != nil {
		return 0, "", err
	}
	image, err := p.node.Images.Get(ctx, images.Request{
		Name: spec.Image, Policy: spec.ImagePullPolicy, Keychain: p.pullSecrets(), Progress: p.node.Progress,
	})
	if err != nil {
		return 0, "", err
	}
	defer image.Release()
	user, err := userOf(spec, image.Config)
	if err != nil {
		return 0, "", err
	}
	env, err := p.environment(ctx, spec)
	if err != nil {
		return 0, "", err
	}
	command := commandOf(spec, image.Config, env)
	if len(command) == 0 {
		return 0, "", fmt.Errorf("image %q has no entrypoint; give the container a command", spec.Image)
	}

	// This folder holds Secrets, so it lasts no longer than the container.
	own := filepath.Join(p.dir, workDir, "container")
	defer func() { _ = RemoveAll(own) }()
	scratch, message := filepath.Join(own, "engine"), filepath.Join(own, "message")
	if err := errors.Join(os.MkdirAll(scratch, 0o700), os.WriteFile(message, nil, 0o600), os.Chmod(message, 0o666)); err != nil {
		return 0, "", err
	}
	mounts, err := p.mounts(ctx, spec, env, own)
	if err != nil {
		return 0, "", err
	}
	log, err := openLog(LogFile(p.dir, spec.Name))
	if err != nil {
		return 0, "", err
	}
	defer log.close()

	exitCode, err := p.node.Engine.Run(ctx, &engine.Container{
		Image:        image,
		Command:      command,
		Env:          env,
		WorkingDir:   path.Join("/", image.Config.WorkingDir),
		User:         user,
		Hostname:     p.pod.Name,
		ReadOnlyRoot: spec.SecurityContext != nil && ptr.Deref(spec.SecurityContext.ReadOnlyRootFilesystem, false),
		Mounts:       append(mounts, engine.Mount{Source: message, Target: corev1.TerminationMessagePathDefault}),
		Scratch:      scratch,
		Log:          log,
		Started: func() {
			if p.OnStart != nil {
				p.OnStart()
			}
		},
	})
	return exitCode, cmp.Or(terminationMessage(message), string(log.tail)), err
}

func (p *Pod) pullSecrets() images.PullSecrets {
	return images.PullSecrets{Names: p.pod.Spec.ImagePullSecrets, Read: func(ctx context.Context, name string) (map[string]string, error) {
		data, err := p.read(ctx, source{secretKind, name, new(true)})
		return data.text, err
	}}
}

func terminationMessage(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	message, _ := io.ReadAll(io.LimitReader(file, maxTerminationMessage))
	return string(message)
}

// commandOf combines a container's command and args with its image's entrypoint and cmd.
func commandOf(spec *corev1.Container, image v1.Config, env map[string]string) []string {
	own := slices.Concat(spec.Command, spec.Args)
	for i, word := range own {
		own[i] = runner.Expand(word, env)
	}
	switch {
	case len(spec.Command) > 0:
		return own
	case len(spec.Args) > 0:
		return slices.Concat(image.Entrypoint, own)
	default:
		return slices.Concat(image.Entrypoint, image.Cmd)
	}
}

// userOf returns an engine.Container's User.
func userOf(spec *corev1.Container, image v1.Config) (string, error) {
	security := ptr.Deref(spec.SecurityContext, corev1.SecurityContext{})
	user, group, _ := strings.Cut(image.User, ":")
	if security.RunAsUser != nil {
		user, group = strconv.FormatInt(*security.RunAsUser, 10), ""
	}
	if security.RunAsGroup != nil {
		group = strconv.FormatInt(*security.RunAsGroup, 10)
	}
	user = cmp.Or(user, "0")
	if uid, _ := strconv.Atoi(user); uid == 0 && ptr.Deref(security.RunAsNonRoot, false) {
		return "", fmt.Errorf("runAsNonRoot needs a numeric user other than 0, and it has %q; set securityContext.runAsUser", user)
	}
	return strings.TrimSuffix(user+":"+group, ":"), nil
}
