package images

import (
	"archive/tar"
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	gzipMagic     = "\x1f\x8b"
	maxIndexDepth = 8
)

// The annotations that name an image in an OCI archive.
const (
	containerdName = "io.containerd.image.name"
	ociName        = "org.opencontainers.image.ref.name"
)

var (
	platform = v1.Platform{OS: "linux", Architecture: runtime.GOARCH}

	errUnnamed   = errors.New("it holds an image with no name; save the image by its tag, or load it alone with --name")
	errNoArchive = errors.New("it is not a whole docker-archive or OCI archive; make one with `docker save` or `podman save`")
)

// archived is an image of an archive. Its name may be empty.
type archived struct {
	name  string
	image v1.Image
}

// Load adds the images of a docker-archive or OCI archive, which may be
// gzipped, and returns their names. If it fails, no name has changed.
func (s *Store) Load(ctx context.Context, archivePath string) ([]string, error) {
	return s.LoadAs(ctx, archivePath, "")
}

// LoadAs is Load, except that an imageName that is not empty replaces the names of the archive's one image.
func (s *Store) LoadAs(ctx context.Context, archivePath, imageName string) ([]string, error) {
	names, err := s.load(ctx, archivePath, imageName)
	if err != nil {
		return nil, fmt.Errorf("cannot load %s: %w", archivePath, err)
	}
	return names, nil
}

func (s *Store) load(ctx context.Context, archivePath, imageName string) ([]string, error) {
	scratch, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	found, err := readArchive(ctx, archivePath, scratch)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errors.New("it holds no image")
	}
	var entries []Entry
	var names []string
	for _, source := range found {
		if imageName != "" {
			source.name = imageName
		}
		if source.name == "" {
			return nil, errUnnamed
		}
		ref, err := parseName(source.name)
		if err != nil {
			return nil, err
		}
		image, err := s.add(ctx, source.image)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", source.name, err)
		}
		defer image.Release()
		if imageName != "" && len(entries) > 0 && entries[0].ID != image.ID {
			return nil, errors.New("it holds several images, so --name cannot name them; save one alone")
		}
		entries = append(entries, Entry{Name: ref.Name(), ID: image.ID, Platform: image.Platform, Loaded: true})
		names = append(names, ref.Name())
	}
	slices.Sort(names)
	return slices.Compact(names), s.publish(ctx, entries...)
}

func parseName(imageName string) (name.Reference, error) {
	ref, err := name.ParseReference(imageName)
	if err != nil {
		return nil, fmt.Errorf("%q is not an image name; use one like example.com/team/pipeline:v1", imageName)
	}
	return ref, nil
}

// readArchive returns images that are backed by files in scratch.
func readArchive(ctx context.Context, path, scratch string) ([]archived, error) {
	plain := filepath.Join(scratch, "archive.tar")
	if err := copyPlain(ctx, path, plain); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return os.Open(plain) }
	if manifest, err := tarball.LoadManifest(open); err == nil {
		return dockerImages(open, manifest)
	}
	file, err := open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	dir := filepath.Join(scratch, "layout")
	if err := untar(ctx, file, dir); errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errNoArchive
	} else if err != nil {
		return nil, err
	}
	top, err := layout.ImageIndexFromPath(dir)
	if err != nil {
		return nil, errNoArchive
	}
	return ociImages(top)
}

// copyPlain makes a copy that is not gzipped and, unlike a pipe, can be read again.
func copyPlain(ctx context.Context, from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	buffered := bufio.NewReader(source)
	content := io.Reader(buffered)
	if magic, _ := buffered.Peek(len(gzipMagic)); string(magic) == gzipMagic {
		if content, err = gzip.NewReader(buffered); err != nil {
			return err
		}
	}
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, &boundedReader{ctx: ctx, from: content, left: maxBytes})
	return errors.Join(err, target.Close())
}

func dockerImages(open tarball.Opener, manifest tarball.Manifest) ([]archived, error) {
	if len(manifest) == 1 && len(manifest[0].RepoTags) == 0 {
		image, err := tarball.Image(open, nil)
		return []archived{{image: image}}, err
	}
	var found []archived
	for _, entry := range manifest {
		if len(entry.RepoTags) == 0 {
			return nil, errUnnamed
		}
		for _, imageName := range entry.RepoTags {
			tag, err := name.NewTag(imageName)
			if err != nil {
				return nil, err
			}
			image, err := tarball.Image(open, &tag)
			if err != nil {
				return nil, err
			}
			found = append(found, archived{imageName, image})
		}
	}
	return found, nil
}

func ociImages(top v1.ImageIndex) ([]archived, error) {
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, err
	}
	variants := map[string][]v1.Descriptor{}
	for _, descriptor := range manifest.Manifests {
		imageName := descriptor.Annotations[containerdName]
		// Many tools put only the tag in the standard annotation.
		if standard := descriptor.Annotations[ociName]; imageName == "" && strings.ContainsAny(standard, "/:") {
			imageName = standard
		}
		variants[imageName] = append(variants[imageName], descriptor)
	}
	var found []archived
	for imageName, descriptors := range variants {
		image, err := imageForPlatform(top, descriptors, maxIndexDepth)
		if err != nil {
			return nil, err
		}
		found = append(found, archived{imageName, image})
	}
	return found, nil
}

// imageForPlatform picks this machine's variant, or else the only one, which an engine may be able to emulate.
func imageForPlatform(parent v1.ImageIndex, variants []v1.Descriptor, depth int) (v1.Image, error) {
	// Attestations pose as images for the platform unknown/unknown.
	variants = slices.DeleteFunc(variants, func(d v1.Descriptor) bool { return d.Platform != nil && d.Platform.OS == "unknown" })
	if len(variants) > 1 {
		variants = slices.DeleteFunc(variants, func(d v1.Descriptor) bool { return d.Platform != nil && !d.Platform.Satisfies(platform) })
	}
	switch {
	case len(variants) == 0 || depth == 0:
		return nil, fmt.Errorf("it holds no image for %s; build one for that platform", platform)
	case len(variants) > 1 && variants[0].Platform == nil:
		return nil, errors.New("it holds several images that their names do not tell apart; save one alone")
	case !variants[0].MediaType.IsIndex():
		return parent.Image(variants[0].Digest)
	}
	child, err := parent.ImageIndex(variants[0].Digest)
	if err != nil {
		return nil, err
	}
	manifest, err := child.IndexManifest()
	if err != nil {
		return nil, err
	}
	return imageForPlatform(child, manifest.Manifests, depth-1)
}
