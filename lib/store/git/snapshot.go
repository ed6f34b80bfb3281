package git

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/troth-platform/troth/lib/store"
)

// Snapshot gives a folder at the branch's tip, with the commit as its revision.
// It needs only the right to read, and makes one request if the tip has not moved.
// A missing branch or folder is empty. Links, submodules and paths that
// store.ValidatePath refuses are left out.
func (s *Store) Snapshot(ctx context.Context, dir string) (store.Snapshot, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	tip, err := s.advance(ctx, s.checkout, true)
	if err != nil {
		return nil, s.explain(err)
	}
	s.checkout = tip

	next := &snapshot{folder: tip.root.find(dir)}
	if !tip.hash.IsZero() {
		next.revision = tip.hash.String()
	}
	if s.latest != nil && s.latest.folder == next.folder {
		next.files = s.latest.files
	} else {
		next.files = map[string]string{}
		for path, file := range next.folder.below("") {
			if (file.mode == filemode.Regular || file.mode == filemode.Executable) && store.ValidatePath(path) == nil {
				next.files[path] = file.hash.String()
			}
		}
	}
	s.latest = next
	return next, nil
}

type snapshot struct {
	revision string
	folder   *node
	files    map[string]string
}

func (s *snapshot) Revision() string { return s.revision }

// Files is shared between snapshots, and must not be modified.
func (s *snapshot) Files() map[string]string { return s.files }

func (s *snapshot) Read(_ context.Context, path string) ([]byte, error) {
	if _, listed := s.files[path]; !listed {
		return nil, fmt.Errorf("read %q: %w", path, fs.ErrNotExist)
	}
	return bytes.Clone(s.folder.find(path).content), nil
}
