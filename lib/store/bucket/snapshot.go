package bucket

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// Survey lists what is claimed, and nothing else. Its tokens are ETags.
func (s *Store) Survey(ctx context.Context, claimed func() (dirs, files []string)) (store.Survey, error) {
	var mu sync.Mutex
	tokens := map[string]string{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(remote.Parallel)
	for _, where := range areasOf(claimed()) {
		group.Go(func() error {
			objects, err := s.list(ctx, where)
			mu.Lock()
			defer mu.Unlock()
			for key, found := range objects {
				tokens[key] = tokenOf(found.etag)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return store.Survey{}, s.explain(err)
	}
	s.memo.keepOnly(tokens)
	return store.Survey{Tokens: tokens}, nil
}

// tokenOf is never empty, which would say that the object has gone.
func tokenOf(etag string) string { return cmp.Or(etag, "none") }

// Snapshot lists a folder and downloads nothing. It needs only the rights to list and to read.
func (s *Store) Snapshot(ctx context.Context, dir string) (store.Snapshot, error) {
	objects, err := s.list(ctx, area{path: dir, isDir: true})
	if err != nil {
		return nil, s.explain(err)
	}
	next := &snapshot{store: s, files: make(map[string]string, len(objects))}
	if dir != "" {
		next.prefix = dir + "/"
	}
	for key, found := range objects {
		next.files[strings.TrimPrefix(key, next.prefix)] = found.etag
	}
	next.revision = revisionOf(next.files)
	return next, nil
}

func revisionOf(tokens map[string]string) string {
	hash := sha256.New()
	for _, path := range slices.Sorted(maps.Keys(tokens)) {
		hash.Write([]byte(path + "\x00" + tokens[path] + "\x00"))
	}
	return hex.EncodeToString(hash.Sum(nil)[:20])
}

type snapshot struct {
	store            *Store
	prefix, revision string
	files            map[string]string
}

func (s *snapshot) Revision() string         { return s.revision }
func (s *snapshot) Files() map[string]string { return s.files }

func (s *snapshot) Read(ctx context.Context, path string) ([]byte, error) {
	if _, listed := s.files[path]; !listed {
		return nil, fmt.Errorf("read %q: %w", path, fs.ErrNotExist)
	}
	content, err := s.store.get(ctx, s.prefix+path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		err = s.store.explain(err)
	}
	if err != nil {
		return nil, fmt.Errorf("read %q: %w", path, err)
	}
	return content, nil
}
