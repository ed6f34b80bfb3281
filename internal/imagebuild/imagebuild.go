// Package imagebuild makes the images of a Promise's pipelines from the folders beside it, and loads them for
// the local executor. It uses Docker or Podman where one works, and otherwise this machine's own programs.
package imagebuild

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

const (
	// Registry starts the names of the images that are built. It is never pulled from.
	Registry = "troth.local"
	// sourceLabel marks an image that was built here, with a hash of its folder.
	sourceLabel = "dev.troth.source"

	dockerfile = "Dockerfile"
	goMain     = "main.go"
	pythonMain = "main.py"
	shellMain  = "main.sh"
)

// Target is an image, and the folder that it is made from.
type Target struct{ Image, Folder string }

// Targets are those of a Promise whose file is in dir. The image troth.local/ANYTHING-FOLDER,
// or troth.local/FOLDER, is made from FOLDER if that has a Dockerfile or a main program.
func Targets(dir string, promise *api.Promise) (targets []Target) {
	for _, image := range imagesOf(&promise.Spec) {
		tag, err := name.NewTag(image)
		if err != nil || tag.RegistryStr() != Registry {
			continue
		}
		for rest, more := filepath.Base(tag.RepositoryStr()), true; more; _, rest, more = strings.Cut(rest, "-") {
			if target := (Target{image, filepath.Join(dir, rest)}); slices.ContainsFunc([]string{dockerfile, goMain, pythonMain, shellMain}, target.has) {
				targets = append(targets, target)
				break
			}
		}
	}
	return targets
}

func imagesOf(spec *api.PromiseSpec) []string {
	all := slices.Clone(spec.XaasRequestPipeline)
	for _, actions := range []api.WorkflowActions{spec.Workflows.Promise, spec.Workflows.Resource} {
		// Whoever runs a faulty list reports it.
		configure, _ := pipelines.Parse(actions.Configure, nil)
		deleting, _ := pipelines.Parse(actions.Delete, nil)
		for _, pipeline := range append(configure, deleting...) {
			for _, container := range pipeline.Spec.Containers {
				all = append(all, container.Image)
			}
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

func (t Target) has(file string) bool {
	info, err := os.Stat(filepath.Join(t.Folder, file))
	return err == nil && info.Mode().IsRegular()
}

// Refresh builds the Targets of a Promise that are missing or older than their folders. It leaves alone an image that
// was loaded from an archive. progress may be nil.
func Refresh(ctx context.Context, store *images.Store, dir string, promise *api.Promise, progress io.Writer) error {
	for _, target := range Targets(dir, promise) {
		source, err := target.hash()
		if err != nil {
			return target.failed(err)
		}
		if stored, err := store.Get(ctx, images.Request{Name: target.Image, Policy: corev1.PullNever}); err == nil {
			built := stored.Config.Labels[sourceLabel]
			stored.Release()
			if built == "" || built == source && !target.reachesOut() {
				continue
			}
		}
		if err := Build(ctx, store, target, progress); err != nil {
			return err
		}
	}
	return nil
}

// Build makes an image and loads it, whatever the store has under its name. progress may be nil.
func Build(ctx context.Context, store *images.Store, target Target, progress io.Writer) error {
	scratch, err := os.MkdirTemp("", "troth-build-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	b := build{Target: target, scratch: scratch, archive: filepath.Join(scratch, "image.tar"), progress: cmp.Or(progress, io.Discard)}
	if b.source, err = target.hash(); err == nil {
		err = b.run(ctx)
	}
	if err == nil {
		_, err = store.LoadAs(ctx, b.archive, target.Image)
	}
	return target.failed(err)
}

func (t Target) failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot build %s from %s: %w", t.Image, t.Folder, err)
}

// build writes one image to archive.
type build struct {
	Target
	source, scratch, archive string
	progress                 io.Writer
}

func (b build) run(ctx context.Context) error {
	if !b.has(dockerfile) {
		return b.onHost(ctx)
	}
	engine, err := findEngine(ctx)
	switch {
	case err != nil:
		return err
	case engine == "":
		return b.onHost(ctx)
	}
	return b.withEngine(ctx, engine)
}

func (b build) announce(how string) {
	fmt.Fprintf(b.progress, "Building %s from %s %s\n", b.Image, b.Folder, how)
}

func (t Target) hash() (string, error) {
	files := newTree()
	if err := files.addFolder(t.Folder, "/", isLitter); err != nil {
		return "", err
	}
	sum := sha256.New()
	for path, file := range files.inOrder() {
		fmt.Fprintf(sum, "%q %d %o\n", path, file.info.Size(), file.mode())
		if err := file.copyTo(sum); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), nil
}

// isLitter is true of what tools leave in a folder of sources.
func isLitter(name string) bool {
	return slices.Contains([]string{".git", ".venv", "venv", "__pycache__", "node_modules", ".DS_Store"}, name) || strings.HasSuffix(name, ".swp") || strings.HasSuffix(name, "~")
}
