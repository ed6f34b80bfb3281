package imagebuild

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The scaffolds' Dockerfiles use the same folder and user.
const (
	sourceDir = "/pipeline"
	user      = "65532:65532"
	binDir    = "/usr/local/bin"
)

// certificateFiles are where Linux systems keep their roots. Programs look in the same places.
var certificateFiles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}

// onHost makes the image with no engine and no registry, and does not read the Dockerfile.
func (b build) onHost(ctx context.Context) error {
	config := v1.Config{User: user, Env: []string{"PATH=" + binDir, "HOME=/tmp"}, Labels: map[string]string{sourceLabel: b.source}}
	var fill func(context.Context, *tree, *v1.Config) error
	switch {
	case b.has(goMain):
		fill = b.addGo
	case runtime.GOOS != "linux":
		return errors.New("only a Go program can be built with no engine on this system; start Docker or Podman")
	case b.has(pythonMain):
		fill = b.addPython
	case b.has(shellMain):
		fill = b.addShell
	default:
		return fmt.Errorf("neither Docker nor Podman works, and the folder has no %s, %s or %s to build without them; start one of them", goMain, pythonMain, shellMain)
	}
	files := newTree()
	err := fill(ctx, files, &config)
	for _, name := range certificateFiles {
		err = errors.Join(err, files.add(name, name))
	}
	if err != nil {
		return err
	}
	return b.pack(files, config)
}

func (b build) addGo(ctx context.Context, files *tree, config *v1.Config) error {
	if _, err := exec.LookPath("go"); err != nil {
		return errors.New("go is not on PATH; install Go, or give the folder a Dockerfile and start Docker or Podman")
	}
	b.announce("with go")
	binary := filepath.Join(b.scratch, "main")
	command := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary, ".")
	command.Dir = b.Folder
	command.Env = append(command.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+runtime.GOARCH)
	if _, err := output(command); err != nil {
		return err
	}
	// The same program then gives the same image, which the store has already.
	if err := os.Chtimes(binary, time.Time{}, time.Unix(0, 0)); err != nil {
		return err
	}
	config.Entrypoint = []string{binDir + "/pipeline"}
	return files.add(binary, config.Entrypoint[0])
}

func (b build) pack(files *tree, config v1.Config) error {
	layerFile := filepath.Join(b.scratch, "layer.tar.gz")
	if err := files.write(layerFile); err != nil {
		return err
	}
	layer, err := tarball.LayerFromFile(layerFile)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"}, Config: config})
	if err == nil {
		image, err = mutate.AppendLayers(image, layer)
	}
	if err != nil {
		return err
	}
	tag, err := name.NewTag(b.Image)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(b.archive, tag, image)
}

// addProgram keeps the program at its own path, from which it may find its libraries, and links it into binDir.
func (t *tree) addProgram(name, program string) error {
	resolved, err := filepath.EvalSymlinks(program)
	if err != nil {
		return err
	}
	if !isCompiled(resolved) {
		return fmt.Errorf("%s is a script around the real program; put that first on PATH", program)
	}
	t.links[path.Join(binDir, name)] = resolved
	return t.add(resolved, resolved)
}

func isCompiled(name string) bool {
	program, err := elf.Open(name)
	if err == nil {
		_ = program.Close()
	}
	return err == nil
}

// library finds the files in ldd's output.
var library = regexp.MustCompile(`(?m)(?:=> |^\t)(/.+) \(0x`)

// addLibraries adds what the programs and libraries in the tree are linked with.
func (t *tree) addLibraries(ctx context.Context) error {
	const loaderCache = "/etc/ld.so.cache"
	var compiled []string
	for _, f := range t.inOrder() {
		if (f.mode() == 0o755 || path.Ext(f.path) == ".so") && isCompiled(f.path) {
			compiled = append(compiled, f.path)
		}
	}
	// It fails if any program is static, and still lists the others' libraries.
	listing, err := exec.CommandContext(ctx, "ldd", compiled...).Output()
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w; install it, or start Docker or Podman", err)
	}
	for _, match := range library.FindAllStringSubmatch(string(listing), -1) {
		if _, known := t.files[path.Clean(match[1])]; !known {
			if err := t.add(match[1], path.Clean(match[1])); err != nil {
				return err
			}
		}
	}
	return errors.Join(ctx.Err(), t.add(loaderCache, loaderCache))
}
