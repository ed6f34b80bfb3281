// Package fresh puts a container's folders back as they were before a run. It
// follows no symbolic link, and leaves alone whatever is mounted below them.
package fresh

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// maxEntries is how many files and folders are compared after each run. Of a folder that has more, only the top level is.
	maxEntries = 2000
	// maxCopyBytes bounds the copies from which the files of one folder are restored.
	maxCopyBytes = 4 << 20

	permissions = fs.ModePerm | fs.ModeSetuid | fs.ModeSetgid | fs.ModeSticky
)

var errTooMany = errors.New("too many entries")

// Folder is a folder, and what it is to hold.
type Folder struct {
	path   string
	mounts Mounts
	// top is nil for one that is not to exist.
	top *entry
}

// entry is a file, link or folder as it was.
type entry struct {
	info fs.FileInfo
	// content is a file's or a link's. It is nil if no copy was made.
	content []byte
	// children is nil for a folder that is not looked into.
	children map[string]*entry
}

// Empty is a folder that is to hold nothing.
func Empty(path string, mounts Mounts) *Folder {
	// Mounts are listed by their real paths.
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	// If it is missing, Restore says so.
	info, _ := os.Lstat(path)
	return &Folder{path: path, mounts: mounts, top: &entry{info: info, children: map[string]*entry{}}}
}

// Missing is a folder, given by its real path, that is not to exist.
func Missing(path string, mounts Mounts) *Folder { return &Folder{path: path, mounts: mounts} }

// AsItIs is a folder that is to hold what it does now.
func AsItIs(path string, mounts Mounts) (*Folder, error) {
	f := Empty(path, mounts)
	err := errTooMany
	if f.path != "/" {
		f.top, err = (&recorder{mounts: mounts, entries: maxEntries, bytes: maxCopyBytes}).record(f.path, maxEntries)
	}
	if errors.Is(err, errTooMany) {
		f.top, err = (&recorder{mounts: mounts, entries: maxEntries, bytes: maxCopyBytes}).record(f.path, 1)
	}
	if err == nil && f.top.children == nil {
		err = errors.New("it cannot be listed")
	}
	if err != nil {
		return nil, fmt.Errorf("recording %s: %w", path, err)
	}
	return f, nil
}

// recorder has what is left of the limits.
type recorder struct {
	mounts  Mounts
	entries int
	bytes   int64
}

func (r *recorder) record(path string, depth int) (*entry, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, err
	}
	e := &entry{info: info}
	switch {
	case info.Mode().IsRegular() && info.Size() <= r.bytes:
		if content, err := os.ReadFile(path); err == nil {
			e.content, r.bytes = content, r.bytes-info.Size()
		}
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		e.content = []byte(target)
		return e, err
	case info.IsDir() && depth > 0:
		return e, r.recordChildren(e, path, depth-1)
	}
	return e, nil
}

func (r *recorder) recordChildren(e *entry, path string, depth int) error {
	listed, err := os.ReadDir(path)
	// A run has the same user, so it cannot look there either.
	if errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	if r.entries -= len(listed); r.entries < 0 {
		return errTooMany
	}
	children := map[string]*entry{}
	for _, one := range listed {
		if child := filepath.Join(path, one.Name()); !r.mounts[child] {
			if children[one.Name()], err = r.record(child, depth); errors.Is(err, fs.ErrPermission) {
				return nil
			} else if err != nil {
				return err
			}
		}
	}
	e.children = children
	return nil
}

// Restore does all that it can. After an error the folder is not as it was.
func (f *Folder) Restore() error {
	if f.top == nil {
		// A read-only file system refuses to remove even what it does not have.
		if _, err := os.Lstat(f.path); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return f.remove(f.path)
	}
	if f.top.info != nil {
		return f.restore(f.path, f.top)
	}
	return f.restoreChildren(f.path, f.top)
}

func (f *Folder) restore(path string, was *entry) error {
	now, err := os.Lstat(path)
	switch {
	case err == nil && now.IsDir() && was.info.IsDir():
		if now.Mode() != was.info.Mode() {
			err = os.Chmod(path, was.info.Mode()&permissions)
		}
		return errors.Join(err, f.restoreChildren(path, was))
	case err == nil && now.Mode() == was.info.Mode() && now.Size() == was.info.Size() &&
		now.ModTime().Equal(was.info.ModTime()) && changeTime(now) == changeTime(was.info):
		return nil
	case was.content == nil && was.children == nil:
		return fmt.Errorf("%s was changed, and there is no copy of it", path)
	}
	if err := f.remove(path); err != nil {
		return err
	}
	return f.recreate(path, was)
}

func (f *Folder) restoreChildren(path string, was *entry) error {
	if was.children == nil {
		return nil
	}
	listed, err := os.ReadDir(path)
	for _, one := range listed {
		if was.children[one.Name()] == nil {
			err = first(err, f.remove(filepath.Join(path, one.Name())))
		}
	}
	for name, child := range was.children {
		err = first(err, f.restore(filepath.Join(path, name), child))
	}
	return err
}

func (f *Folder) recreate(path string, was *entry) (err error) {
	link := was.info.Mode()&fs.ModeSymlink != 0
	switch {
	case link:
		err = os.Symlink(string(was.content), path)
	case was.info.IsDir():
		if err = os.Mkdir(path, 0o700); err == nil {
			err = f.restoreChildren(path, was)
		}
	default:
		err = os.WriteFile(path, was.content, 0o600)
	}
	if owner, known := was.info.Sys().(*syscall.Stat_t); known && err == nil {
		// Only root can give a file away. For another user it is enough that it has the same mode.
		_ = os.Lchown(path, int(owner.Uid), int(owner.Gid))
	}
	if err == nil && !link {
		err = errors.Join(os.Chmod(path, was.info.Mode()&permissions), os.Chtimes(path, time.Time{}, was.info.ModTime()))
	}
	if err != nil {
		return err
	}
	now, err := os.Lstat(path)
	if err == nil {
		was.info = now
	}
	return err
}

func (f *Folder) remove(path string) error {
	if f.mounts[path] {
		return nil
	}
	err := os.Remove(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	info, statErr := os.Lstat(path)
	if statErr != nil || !info.IsDir() {
		return err
	}
	// A folder may be read-only, as those of Go's module cache are. Another user's is left for that user's container.
	_ = os.Chmod(path, info.Mode()|0o700)
	if err := f.restoreChildren(path, &entry{children: map[string]*entry{}}); err != nil || f.mounts.below(path) {
		return err
	}
	return os.Remove(path)
}

// first keeps an error short, however many files it is true of.
func first(earlier, later error) error {
	if earlier != nil {
		return earlier
	}
	return later
}
