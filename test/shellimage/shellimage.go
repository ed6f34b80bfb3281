// Package shellimage gives Ginkgo suites a small image with a shell. It is made
// of this machine's own programs and their libraries, so it needs neither a
// registry nor root. Anywhere but on Linux it skips the test.
package shellimage

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// Name is the image's name.
const Name = "troth.local/shell:test"

// Busybox is the image that the recordings of Kratix name, for which this one can stand in.
const Busybox = "lab.local/busybox:1"

var tools = strings.Fields(`sh base64 basename cat chmod cp cut date dirname echo env false grep head id ln ls
	mkdir mv od printf rm sed seq sha256sum sleep sort stat tail tee test touch tr true wc`)

// libraryPath finds the files in ldd's output.
var libraryPath = regexp.MustCompile(`(/\S+) \(0x`)

var layer = sync.OnceValues(buildLayer)

// Load puts the image into store and returns Name.
func Load(store *images.Store) string {
	GinkgoHelper()
	LoadAs(store, Name)
	return Name
}

// LoadAs puts the image into store as the stand-in for another.
func LoadAs(store *images.Store, tag string) {
	GinkgoHelper()
	archive := filepath.Join(GinkgoT().TempDir(), "shell.tar")
	WriteArchiveAs(archive, tag)
	Expect(store.Load(context.Background(), archive)).To(ConsistOf(tag))
}

// WriteArchive writes the image as a docker-archive.
func WriteArchive(path string) {
	GinkgoHelper()
	WriteArchiveAs(path, Name)
}

// WriteArchiveAs is WriteArchive under another name.
func WriteArchiveAs(path, tag string) {
	GinkgoHelper()
	ref, err := name.ParseReference(tag)
	Expect(err).NotTo(HaveOccurred())
	Expect(tarball.WriteToFile(path, ref, Image())).To(Succeed())
}

// Image returns the image, for a test to build on. It runs sh as the user 65532.
func Image() v1.Image {
	GinkgoHelper()
	if runtime.GOOS != "linux" {
		Skip("the shell image is made of Linux programs")
	}
	files, err := layer()
	Expect(err).NotTo(HaveOccurred())
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS:           "linux",
		Architecture: runtime.GOARCH,
		RootFS:       v1.RootFS{Type: "layers"},
		Config:       v1.Config{User: "65532:65532", Cmd: []string{"sh"}, Env: []string{"PATH=/usr/local/bin:/usr/bin:/bin"}},
	})
	Expect(err).NotTo(HaveOccurred())
	image, err := mutate.AppendLayers(base, files)
	Expect(err).NotTo(HaveOccurred())
	return image
}

// hostFiles maps paths in the image to the programs and libraries that go there.
func hostFiles() (map[string]string, error) {
	files := map[string]string{}
	for _, tool := range tools {
		program, err := exec.LookPath(tool)
		if err != nil {
			return nil, err
		}
		files["bin/"+tool] = program
	}
	// ldd fails if any program is static, and still lists the others' libraries.
	listing, err := exec.Command("ldd", slices.Collect(maps.Values(files))...).Output()
	if len(listing) == 0 && err != nil {
		return nil, err
	}
	for _, match := range libraryPath.FindAllStringSubmatch(string(listing), -1) {
		files[path.Clean(match[1])[1:]] = match[1]
	}
	return files, nil
}

func buildLayer() (v1.Layer, error) {
	sources, err := hostFiles()
	if err != nil {
		return nil, err
	}
	headers := map[string]*tar.Header{
		"tmp":         {Typeflag: tar.TypeDir, Mode: 0o1777},
		"run":         {Typeflag: tar.TypeDir, Mode: 0o755},
		"var/run":     {Typeflag: tar.TypeSymlink, Linkname: "/run"},
		"usr/bin/env": {Typeflag: tar.TypeSymlink, Linkname: "/bin/env"},
		"etc/passwd":  {Mode: 0o644},
		"etc/group":   {Mode: 0o644},
	}
	contents := map[string][]byte{
		"etc/passwd": []byte("root:x:0:0::/root:/bin/sh\nnonroot:x:65532:65532::/tmp:/bin/sh\n"),
		"etc/group":  []byte("root:x:0:\nstaff:x:50:\nnonroot:x:65532:\n"),
	}
	for file, source := range sources {
		headers[file] = &tar.Header{Mode: 0o755}
		if contents[file], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	for _, file := range slices.Collect(maps.Keys(headers)) {
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			headers[dir] = &tar.Header{Typeflag: tar.TypeDir, Mode: 0o755}
		}
	}
	// Compressing takes seconds under the race detector.
	var packed bytes.Buffer
	compressed, err := gzip.NewWriterLevel(&packed, gzip.NoCompression)
	if err != nil {
		return nil, err
	}
	writer := tar.NewWriter(compressed)
	for _, file := range slices.Sorted(maps.Keys(headers)) {
		header := headers[file]
		header.Name, header.Size = file, int64(len(contents[file]))
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(contents[file]); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(writer.Close(), compressed.Close()); err != nil {
		return nil, err
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil })
}
