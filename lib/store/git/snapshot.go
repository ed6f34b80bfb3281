package git

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"maps"

	"github.com/go-git/go-git/v5/plumbing/filemode"

	"github.com/troth-platform/troth/lib/store"
)

// Snapshot gives a folder at the branch's tip, with the commit as its revision.
// It needs only the right to read, and makes one request if the tip has not moved.
// A missing branch or folder is empty. Links, submodules and paths that
// store.ValidatePath refuses are left out.
//
// For as long as it is asked for the same folder, it fetches and keeps that alone, if the server can send it alone.
func (s *Store) Snapshot(ctx context.Context, dir string) (store.Snapshot, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.roaming = s.roaming || s.latest != nil && s.latest.dir != dir
	in := interest{content: true}
	if !s.roaming {
		in.dir = dir
	}
	tip, err := s.advance(ctx, s.checkout, in)
	if err != nil {
		return nil, s.explain(err)
	}
	s.checkout = tip

	next := &snapshot{dir: dir, folder: tip.root.find(dir)}
	if !tip.hash.IsZero() {
		next.revision = tip.hash.String()
	}
	next.files = s.latest.filesOf(next.folder)
	s.latest = next
	return next, nil
}

// filesOf lists a folder by its differences from this snapshot, which may be nil.
func (s *snapshot) filesOf(folder *node) map[string]string {
	if s == nil {
		s = &snapshot{files: map[string]string{}}
	}
	if s.folder == folder {
		return s.files
	}
	files := maps.Clone(s.files)
	differences(s.folder, folder, "", func(path string, file *node) {
		if file != nil && (file.mode == filemode.Regular || file.mode == filemode.Executable) && store.ValidatePath(path) == nil {
			files[path] = file.hash.String()
		} else {
			delete(files, path)
		}
	})
	return files
}

type snapshot struct {
	dir      string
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
