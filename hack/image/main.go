// Command image packs static Linux binaries into a docker-archive, without
// Docker. The same binaries always give the same bytes.
//
//	go run ./hack/image --tag NAME --out FILE [--arch ARCH] BINARY...
package main

import (
	"archive/tar"
	"bytes"
	"debug/elf"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The Dockerfile builds the same content.
const (
	binDir = "/usr/local/bin"
	user   = "65532:65532"
	passwd = "nonroot:x:65532:65532::/tmp:/sbin/nologin\n" //nolint:gosec // It holds no password.
	group  = "nonroot:x:65532:\n"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

type file struct {
	name    string
	mode    int64
	content []byte
}

func main() {
	tag := flag.String("tag", "", "name of the image")
	out := flag.String("out", "", "archive to write")
	arch := flag.String("arch", "", "amd64 or arm64 (default: that of the first binary)")
	flag.Parse()
	if err := run(*tag, *out, *arch, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func run(tag, out, arch string, binaries []string) error {
	if tag == "" || out == "" || len(binaries) == 0 {
		return errors.New("usage: image --tag NAME --out FILE [--arch ARCH] BINARY [BINARY ...]")
	}
	ref, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("--tag %s: %w", tag, err)
	}
	image, err := build(arch, binaries)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(out), 0o755); err != nil {
		return err
	}
	// make would take half an archive for a finished one.
	draft := out + ".draft"
	defer os.Remove(draft)
	if err := tarball.WriteToFile(draft, ref, image); err != nil {
		return err
	}
	return os.Rename(draft, out)
}

func build(arch string, binaries []string) (v1.Image, error) {
	files := []file{
		{name: "etc/", mode: 0o755},
		{name: "etc/group", mode: 0o644, content: []byte(group)},
		{name: "etc/passwd", mode: 0o644, content: []byte(passwd)},
		{name: "tmp/", mode: 0o1777},
		{name: "usr/", mode: 0o755},
		{name: "usr/local/", mode: 0o755},
		{name: "usr/local/bin/", mode: 0o755},
	}
	for _, binary := range binaries {
		content, err := os.ReadFile(binary)
		if err != nil {
			return nil, err
		}
		if arch, err = architecture(content, arch); err != nil {
			return nil, fmt.Errorf("%s: %w", binary, err)
		}
		path := binDir[1:] + "/" + filepath.Base(binary)
		if slices.ContainsFunc(files, func(f file) bool { return f.name == path }) {
			return nil, fmt.Errorf("two binaries are named %s; rename one", filepath.Base(binary))
		}
		files = append(files, file{name: path, mode: 0o755, content: content})
	}
	layer, err := pack(files)
	if err != nil {
		return nil, err
	}
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: arch,
		RootFS:       v1.RootFS{Type: "layers"},
		Config: v1.Config{
			User:       user,
			Env:        []string{"PATH=" + binDir},
			Entrypoint: []string{binDir + "/" + filepath.Base(binaries[0])},
		},
	})
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(base, layer)
}

// architecture returns a binary's, which must be want if that is set.
func architecture(binary []byte, want string) (string, error) {
	program, err := elf.NewFile(bytes.NewReader(binary))
	if err != nil {
		return "", errors.New("it is not a Linux program; build it with GOOS=linux")
	}
	if slices.ContainsFunc(program.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }) {
		return "", errors.New("it needs shared libraries, and the image has none; build it with CGO_ENABLED=0")
	}
	arch, known := architectures[program.Machine]
	if !known {
		return "", fmt.Errorf("it is built for %s; build it for amd64 or arm64", program.Machine)
	}
	if want != "" && arch != want {
		return "", fmt.Errorf("it is built for %s; build it with GOARCH=%s", arch, want)
	}
	return arch, nil
}

func pack(files []file) (v1.Layer, error) {
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, f := range files {
		if err := writer.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.content)), ModTime: time.Unix(0, 0)}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
}
