package images_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

func TestImages(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Images")
}

const tag = "troth.local/app:1"

var (
	ctx   = context.Background()
	dir   string
	store *images.Store
)

var _ = BeforeEach(func() {
	dir = GinkgoT().TempDir()
	store = must(images.Open(dir))
})

func must[T any](value T, err error) T {
	GinkgoHelper()
	Expect(err).NotTo(HaveOccurred())
	return value
}

// imageOf has a layer for each list of entries: "dir/", "file=content", "symlink->target" or "hardlink=>target".
func imageOf(layers ...string) v1.Image {
	image := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH}))
	for _, layer := range layers {
		var packed bytes.Buffer
		writer := tar.NewWriter(&packed)
		for entry := range strings.FieldsSeq(layer) {
			path, content, _ := strings.Cut(entry, "=")
			header := &tar.Header{Name: path, Mode: 0o4555, Size: int64(len(content))}
			for arrow, kind := range map[string]byte{"->": tar.TypeSymlink, "=>": tar.TypeLink} {
				if link, target, found := strings.Cut(entry, arrow); found {
					header, content = &tar.Header{Typeflag: kind, Name: link, Linkname: target}, ""
				}
			}
			Expect(writer.WriteHeader(header)).To(Succeed())
			must(writer.Write([]byte(content)))
		}
		Expect(writer.Close()).To(Succeed())
		open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
		image = must(mutate.AppendLayers(image, must(tarball.LayerFromOpener(open))))
	}
	return image
}

func fileOf(content []byte) string {
	path := filepath.Join(GinkgoT().TempDir(), "archive")
	Expect(os.WriteFile(path, content, 0o600)).To(Succeed())
	return path
}

func dockerArchive(named map[string]v1.Image) []byte {
	refs := map[name.Reference]v1.Image{}
	for imageName, image := range named {
		refs[must(name.ParseReference(imageName))] = image
	}
	var packed bytes.Buffer
	Expect(tarball.MultiRefWrite(refs, &packed)).To(Succeed())
	return packed.Bytes()
}

func ociArchive(annotation, value string, content mutate.Appendable) []byte {
	folder := GinkgoT().TempDir()
	must(layout.Write(folder, mutate.AppendManifests(empty.Index,
		mutate.IndexAddendum{Add: content, Descriptor: v1.Descriptor{Annotations: map[string]string{annotation: value}}})))
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	Expect(writer.AddFS(os.DirFS(folder))).To(Succeed())
	Expect(writer.Close()).To(Succeed())
	return packed.Bytes()
}

func load(imageName string, image v1.Image) {
	GinkgoHelper()
	must(store.Load(ctx, fileOf(dockerArchive(map[string]v1.Image{imageName: image}))))
}

func rootOf(request images.Request) string {
	GinkgoHelper()
	image := must(store.Get(ctx, request))
	defer image.Release()
	return must(image.Root(ctx))
}

// version reads the file that tells the tests' images apart.
func version(request images.Request) string {
	GinkgoHelper()
	return string(must(os.ReadFile(filepath.Join(rootOf(request), "version"))))
}

var _ = Describe("loading", func() {
	const ociName = "org.opencontainers.image.ref.name"
	one := func() []byte { return dockerArchive(map[string]v1.Image{tag: imageOf("version=1")}) }
	two := func() []byte {
		return dockerArchive(map[string]v1.Image{tag: imageOf("version=1"), "short": imageOf("version=2")})
	}

	DescribeTable("takes",
		func(archive func() []byte) {
			Expect(store.Load(ctx, fileOf(archive()))).To(ConsistOf(tag))
			Expect(version(images.Request{Name: tag})).To(Equal("1"))
		},
		Entry("a docker-archive", one),
		Entry("a gzipped one", func() []byte {
			var packed bytes.Buffer
			writer := gzip.NewWriter(&packed)
			must(writer.Write(one()))
			Expect(writer.Close()).To(Succeed())
			return packed.Bytes()
		}),
		Entry("an OCI archive", func() []byte { return ociArchive(ociName, tag, imageOf("version=1")) }),
		Entry("this machine's variant of an OCI index", func() []byte {
			variant := func(layer, system, arch string) mutate.IndexAddendum {
				return mutate.IndexAddendum{Add: imageOf(layer), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: system, Architecture: arch}}}
			}
			return ociArchive("io.containerd.image.name", tag, mutate.AppendManifests(empty.Index,
				variant("version=2", "linux", "mips"), variant("version=1", "linux", runtime.GOARCH), variant("version=3", "unknown", "unknown")))
		}),
	)

	It("takes several images, and short names", func() {
		Expect(store.Load(ctx, fileOf(two()))).To(ConsistOf(tag, "index.docker.io/library/short:latest"))
		Expect(version(images.Request{Name: "docker.io/library/short", Policy: "Never"})).To(Equal("2"))
		Expect(store.List()).To(And(HaveLen(2), HaveEach(HaveField("Loaded", true))))
	})

	It("names an image that has no name", func() {
		archive := fileOf(ociArchive(ociName, "latest", imageOf("version=1")))
		Expect(store.Load(ctx, archive)).Error().To(MatchError(ContainSubstring("--name")))
		Expect(store.LoadAs(ctx, archive, tag)).To(ConsistOf(tag))
	})

	DescribeTable("refuses, and keeps what it had, given",
		func(archive func() []byte, imageName, message string) {
			load(tag, imageOf("version=0"))
			Expect(store.LoadAs(ctx, fileOf(archive()), imageName)).Error().To(MatchError(ContainSubstring(message)))
			Expect(version(images.Request{Name: tag})).To(Equal("0"))
			Expect(os.ReadDir(filepath.Join(dir, "tmp"))).To(BeEmpty())
		},
		Entry("an empty file", func() []byte { return nil }, "", "not a whole docker-archive"),
		Entry("text", func() []byte { return bytes.Repeat([]byte("text\n"), 500) }, "", "not a whole docker-archive"),
		Entry("half an archive", func() []byte { return one()[:1600] }, "", "not a whole docker-archive"),
		Entry("a bad name", one, "Not A Name", "not an image name"),
		Entry("one name for two images", two, tag, "several images"),
		Entry("a layer that is not the configuration's", func() []byte {
			digest := func(layer string) []byte { return []byte(must(imageOf(layer).ConfigFile()).RootFS.DiffIDs[0].Hex) }
			return bytes.Replace(one(), digest("version=1"), digest("version=2"), 1)
		}, "", "does not match its digests"),
	)

	It("keeps a replaced image until it is released", func() {
		load(tag, imageOf("version=1"))
		held := must(store.Get(ctx, images.Request{Name: tag}))
		load(tag, imageOf("version=2"))
		Expect(version(images.Request{Name: tag})).To(Equal("2"))
		root := must(held.Root(ctx))
		Expect(os.ReadFile(filepath.Join(root, "version"))).To(BeEquivalentTo("1"))
		held.Release()
		load(tag, imageOf("version=2"))
		Expect(root).NotTo(BeADirectory())
	})

	It("loses nothing when stores share a folder", func() {
		var group sync.WaitGroup
		for _, own := range []string{"a", "b", "c", "d", "e", "f"} {
			archive := fileOf(dockerArchive(map[string]v1.Image{tag: imageOf("version=" + own), "troth.local/own:" + own: imageOf("version=same")}))
			group.Go(func() {
				defer GinkgoRecover()
				must(must(images.Open(dir)).Load(ctx, archive))
				Expect(version(images.Request{Name: "troth.local/own:" + own})).To(Equal("same"))
			})
		}
		group.Wait()
		Expect(store.List()).To(HaveLen(7))
	})
})

var _ = Describe("unpacking", func() {
	It("applies layers, whiteouts and links, and drops set-ID bits", func() {
		load(tag, imageOf("closed/ closed/file=1 gone=1 opaque/old=1 /changed=1", ".wh.gone= opaque/.wh..wh..opq= opaque/new=2 /changed=2 hard=>closed/file soft->/changed"))
		root := rootOf(images.Request{Name: tag})
		for _, gone := range []string{"gone", "opaque/old"} {
			Expect(filepath.Join(root, gone)).NotTo(BeAnExistingFile())
		}
		for file, content := range map[string]string{"hard": "1", "changed": "2", "opaque/new": "2"} {
			Expect(os.ReadFile(filepath.Join(root, file))).To(BeEquivalentTo(content))
		}
		Expect(os.Readlink(filepath.Join(root, "soft"))).To(Equal("/changed"))
		Expect(os.Stat(filepath.Join(root, "hard"))).To(HaveField("Mode()", os.FileMode(0o555)))
	})

	DescribeTable("stays inside its folder",
		func(lower, upper string) {
			outside := GinkgoT().TempDir()
			Expect(os.WriteFile(filepath.Join(outside, "file"), []byte("mine"), 0o600)).To(Succeed())
			load(tag, imageOf(strings.ReplaceAll(lower, "OUT", outside), strings.ReplaceAll(upper, "OUT", outside)))
			image := must(store.Get(ctx, images.Request{Name: tag}))
			defer image.Release()
			_ = image.Unpack(ctx, filepath.Join(outside, "root")) // Refusing will do, and so will confining.
			Expect(os.ReadFile(filepath.Join(outside, "file"))).To(BeEquivalentTo("mine"))
			Expect(filepath.Join(outside, "root", "hard")).NotTo(BeAnExistingFile())
		},
		Entry(nil, "../file=theirs", ""),
		Entry(nil, "OUT/file=theirs", ""),
		Entry(nil, "link->OUT", "link/file=theirs"),
		Entry(nil, "link/file=theirs", "/link->OUT"),
		Entry(nil, "link->OUT", "hard=>link/file"),
	)
})
