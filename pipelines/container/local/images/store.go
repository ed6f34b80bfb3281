// Package images keeps the container images that the local executor runs,
// whether loaded from archives or pulled. Any number of processes may share a
// store: a name moves to a new image at once, and an image in use stays intact.
package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/troth-platform/troth/lib/programs"
)

// The parts of a store's folder.
const (
	indexFile  = "index.json"
	lockFile   = "lock"
	imagesDir  = "images"
	scratchDir = "tmp"
)

const (
	lockRetry = 10 * time.Millisecond
	// abandonedAfter is the age at which scratch files can only belong to a killed process.
	abandonedAfter = 24 * time.Hour
)

// Store is a folder of images.
type Store struct {
	dir string

	mutex       sync.Mutex
	failedPulls map[pullKey]failedPull
}

// Entry describes the image that a name stands for.
type Entry struct {
	Name string `json:"name"`
	// ID is the digest of the image's configuration, which Docker calls the image ID.
	ID       v1.Hash `json:"id"`
	Platform string  `json:"platform"`
	// Loaded tells an image that came from an archive from one that was pulled.
	Loaded bool `json:"loaded"`
}

// index maps names to their images.
type index map[string]Entry

// Open returns the store in dir, which is created if need be.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	for _, part := range []string{imagesDir, scratchDir} {
		if err := os.MkdirAll(filepath.Join(dir, part), 0o700); err != nil {
			return nil, fmt.Errorf("cannot create the image store: %w", err)
		}
	}
	return &Store{dir: dir, failedPulls: map[pullKey]failedPull{}}, nil
}

// Default returns the store in the user's cache.
func Default() (*Store, error) {
	cache, err := programs.CacheDir()
	if err != nil {
		return nil, err
	}
	return Open(filepath.Join(cache, "images"))
}

// List returns the store's images, ordered by name.
func (s *Store) List() ([]Entry, error) {
	entries, err := s.readIndex()
	var list []Entry
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		list = append(list, entries[name])
	}
	return list, err
}

func (s *Store) readIndex() (index, error) {
	path, entries := filepath.Join(s.dir, indexFile), index{}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return entries, nil
	}
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(content, &entries); err != nil {
		return nil, fmt.Errorf("%s is damaged: %w; remove it and load your images again", path, err)
	}
	return entries, nil
}

// locked calls use while no one else can rename or remove an image.
func (s *Store) locked(ctx context.Context, use func(index) error) error {
	lock := flock.New(filepath.Join(s.dir, lockFile))
	if _, err := lock.TryLockContext(ctx, lockRetry); err != nil {
		return err
	}
	defer lock.Close()
	entries, err := s.readIndex()
	if err != nil {
		return err
	}
	return use(entries)
}

// acquire returns the image of that name, or nil.
func (s *Store) acquire(ctx context.Context, ref name.Reference) (image *Image, err error) {
	err = s.locked(ctx, func(entries index) error {
		if entry, found := entries[ref.Name()]; found {
			image, err = s.hold(entry)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) { // Caches get cleaned.
		return nil, nil
	}
	return image, err
}

// add stores source, unless it is there already, and holds it so that it lasts until it is named.
func (s *Store) add(ctx context.Context, source v1.Image) (image *Image, err error) {
	id, err := source.ConfigName()
	if err != nil {
		return nil, err
	}
	err = s.locked(ctx, func(index) error {
		image, err = s.hold(Entry{ID: id})
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		return image, err
	}
	staged, err := s.scratch()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(staged)
	if err := stage(ctx, source, id, staged); err != nil {
		return nil, err
	}
	err = s.locked(ctx, func(index) error {
		if image, err = s.hold(Entry{ID: id}); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if err := errors.Join(os.RemoveAll(s.imageDir(id)), os.Rename(staged, s.imageDir(id))); err != nil {
			return err
		}
		image, err = s.hold(Entry{ID: id})
		return err
	})
	return image, err
}

// publish gives images their names in one step, and removes those that no name or container needs.
func (s *Store) publish(ctx context.Context, named ...Entry) error {
	trash, err := s.scratch()
	if err != nil {
		return err
	}
	defer os.RemoveAll(trash)
	return s.locked(ctx, func(entries index) error {
		for _, entry := range named {
			entries[entry.Name] = entry
		}
		content, err := json.Marshal(entries)
		if err != nil {
			return err
		}
		draft := filepath.Join(trash, indexFile)
		if err := os.WriteFile(draft, content, 0o600); err != nil {
			return err
		}
		if err := os.Rename(draft, filepath.Join(s.dir, indexFile)); err != nil {
			return err
		}
		s.sweep(entries, trash)
		return nil
	})
}

// sweep moves what is no longer needed to trash. What it misses, the next sweep takes.
func (s *Store) sweep(entries index, trash string) {
	named := map[string]bool{}
	for _, entry := range entries {
		named[entry.ID.Hex] = true
	}
	stored, _ := os.ReadDir(filepath.Join(s.dir, imagesDir))
	for _, image := range stored {
		if named[image.Name()] {
			continue
		}
		dir := filepath.Join(s.dir, imagesDir, image.Name())
		lock := flock.New(filepath.Join(dir, lockFile))
		if unused, _ := lock.TryLock(); unused {
			_ = os.Rename(dir, filepath.Join(trash, image.Name()))
		}
		_ = lock.Close()
	}
	leftovers, _ := os.ReadDir(filepath.Join(s.dir, scratchDir))
	for _, leftover := range leftovers {
		if info, err := leftover.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = os.Rename(filepath.Join(s.dir, scratchDir, leftover.Name()), filepath.Join(trash, leftover.Name()))
		}
	}
}

func (s *Store) imageDir(id v1.Hash) string { return filepath.Join(s.dir, imagesDir, id.Hex) }

func (s *Store) scratch() (string, error) { return os.MkdirTemp(filepath.Join(s.dir, scratchDir), "") }
