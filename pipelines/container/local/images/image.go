package images

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// The parts of an image's folder.
const (
	archiveFile = "image.tar"
	configFile  = "config.json"
	rootDir     = "rootfs"
	rootLock    = "rootfs.lock"
)

// Limits on an image, and on an archive of images.
const (
	maxBytes = 32 << 30
	maxFiles = 2_000_000
)

var errTooLarge = fmt.Errorf("it is over the limit of %d GiB or %d files; use a smaller image", maxBytes>>30, maxFiles)

// Image is an image in use. It stays in the store until Release, even if its name moves on.
type Image struct {
	Entry
	Config v1.Config

	store *Store
	lock  *flock.Flock
}

// hold needs the store's lock.
func (s *Store) hold(entry Entry) (*Image, error) {
	dir := s.imageDir(entry.ID)
	if _, err := os.Stat(filepath.Join(dir, archiveFile)); err != nil {
		return nil, err
	}
	file, err := os.Open(filepath.Join(dir, configFile))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	config, err := v1.ParseConfigFile(file)
	if err != nil {
		return nil, err
	}
	entry.Platform = config.OS + "/" + config.Architecture
	lock := flock.New(filepath.Join(dir, lockFile))
	if err := lock.RLock(); err != nil {
		return nil, err
	}
	return &Image{Entry: entry, Config: config.Config, store: s, lock: lock}, nil
}

// Release ends the use of the image.
func (i *Image) Release() { _ = i.lock.Close() }

// Archive returns a docker-archive of the image, and its name in there, which no other image has.
func (i *Image) Archive() (path, tag string) {
	return filepath.Join(i.store.imageDir(i.ID), archiveFile), archiveTag(i.ID)
}

func archiveTag(id v1.Hash) string { return localRegistry + "/image:" + id.Hex }

// Root returns a folder with the image's files. All containers share it, so none may change it.
func (i *Image) Root(ctx context.Context) (string, error) {
	dir := i.store.imageDir(i.ID)
	root := filepath.Join(dir, rootDir)
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	lock := flock.New(filepath.Join(dir, rootLock))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(root); err == nil {
		return root, nil
	}
	draft := root + ".draft"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	if err := i.Unpack(ctx, draft); err != nil {
		return "", errors.Join(err, os.RemoveAll(draft))
	}
	return root, os.Rename(draft, root)
}

// stage fills an image's folder.
func stage(ctx context.Context, source v1.Image, id v1.Hash, dir string) error {
	tag, err := name.NewTag(archiveTag(id))
	if err != nil {
		return err
	}
	archive := filepath.Join(dir, archiveFile)
	if err := tarball.WriteToFile(archive, tag, source); err != nil {
		return err
	}
	stored, err := tarball.ImageFromPath(archive, nil)
	if err != nil {
		return err
	}
	if err := verify(ctx, stored, id); err != nil {
		return err
	}
	config, err := stored.RawConfigFile()
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, configFile), config, 0o600)
}

// verify checks an image against its ID. Otherwise a damaged copy would stand in for every later good one.
func verify(ctx context.Context, image v1.Image, id v1.Hash) error {
	damaged := errors.New("its content does not match its digests; build or save it again")
	if actual, err := image.ConfigName(); err != nil || actual != id {
		return errors.Join(damaged, err)
	}
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return damaged
	}
	reader := &boundedReader{ctx: ctx, left: maxBytes}
	for i, layer := range layers {
		content, err := layer.Uncompressed()
		if err != nil {
			return err
		}
		reader.from = content
		digest, _, err := v1.SHA256(reader)
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
		if digest != config.RootFS.DiffIDs[i] {
			return damaged
		}
	}
	return nil
}

// boundedReader fails when its context ends or it has read too much.
type boundedReader struct {
	ctx  context.Context
	from io.Reader
	left int64
}

func (r *boundedReader) Read(into []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.from.Read(into)
	if r.left -= int64(n); r.left < 0 {
		return 0, errTooLarge
	}
	return n, err
}
