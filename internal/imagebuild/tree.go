package imagebuild

import (
	"archive/tar"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const (
	maxFiles = 100_000
	maxBytes = 4 << 30
)

// tree is the files of an image, by their absolute paths in it.
type tree struct {
	files map[string]file
	links map[string]string
	bytes int64
}

// file is one of this machine's.
type file struct {
	path string
	info fs.FileInfo
}

func newTree() *tree { return &tree{files: map[string]file{}, links: map[string]string{}} }

// mode lets any user read the file, since a container may run as any.
func (f file) mode() int64 {
	if f.info.Mode()&0o100 != 0 {
		return 0o755
	}
	return 0o644
}

func (f file) copyTo(out io.Writer) error {
	in, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer in.Close()
	_, err = io.Copy(out, in)
	return err
}

func (t *tree) inOrder() iter.Seq2[string, file] {
	return func(yield func(string, file) bool) {
		for _, name := range slices.Sorted(maps.Keys(t.files)) {
			if !yield(name, t.files[name]) {
				return
			}
		}
	}
}

// add follows a link. It leaves out one that leads to no regular file.
func (t *tree) add(from, to string) error {
	info, err := os.Stat(from)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return nil
	} else if err != nil {
		return err
	}
	t.files[to] = file{from, info}
	if t.bytes += info.Size(); len(t.files) > maxFiles || t.bytes > maxBytes {
		return fmt.Errorf("it would hold more than %d files or %d GiB; keep in the folder only what the pipeline needs", maxFiles, maxBytes>>30)
	}
	return nil
}

// addFolder follows links, also to folders. above are the folders that led to this one.
func (t *tree) addFolder(from, to string, leaveOut func(name string) bool, above ...fs.FileInfo) error {
	folder, err := os.Stat(from)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(above, func(other fs.FileInfo) bool { return os.SameFile(other, folder) }) {
		return fmt.Errorf("%s leads back to a folder that holds it; remove the link, or link to just what the pipeline needs", from)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	above = append(above, folder)
	for _, entry := range entries {
		if leaveOut(entry.Name()) {
			continue
		}
		source, target := filepath.Join(from, entry.Name()), path.Join(to, entry.Name())
		if info, _ := os.Stat(source); info != nil && info.IsDir() {
			err = t.addFolder(source, target, leaveOut, above...)
		} else {
			err = t.add(source, target)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// write makes a layer. It is gzip with no compression, since the image never leaves this machine.
func (t *tree) write(to string) error {
	out, err := os.Create(to)
	if err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(out, gzip.NoCompression)
	entries := tar.NewWriter(packed)
	return errors.Join(t.writeEntries(entries), entries.Close(), packed.Close(), out.Close())
}

func (t *tree) writeEntries(entries *tar.Writer) error {
	if err := entries.WriteHeader(&tar.Header{Name: "tmp/", Typeflag: tar.TypeDir, Mode: 0o1777}); err != nil {
		return err
	}
	for name, f := range t.inOrder() {
		// Python trusts its compiled files by their sources' times.
		if err := entries.WriteHeader(&tar.Header{Name: name[1:], Mode: f.mode(), Size: f.info.Size(), ModTime: f.info.ModTime().Truncate(time.Second)}); err != nil {
			return err
		}
		if err := f.copyTo(entries); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(t.links)) {
		if _, taken := t.files[name]; taken {
			continue
		}
		if err := entries.WriteHeader(&tar.Header{Name: name[1:], Typeflag: tar.TypeSymlink, Linkname: t.links[name], Mode: 0o777}); err != nil {
			return err
		}
	}
	return nil
}
