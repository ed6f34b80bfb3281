package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/archive"
)

// maxEntries bounds the files and folders of the output together.
const maxEntries = 100_000

// Collect reads the two folders that the containers saw as OutputDir and
// MetadataDir. It never reads outside them. An empty outputDir skips the output,
// which a delete workflow ignores.
func Collect(outputDir, metadataDir string) *Bundle {
	c := collector{Bundle: Bundle{Output: map[string][]byte{}, Metadata: map[string][]byte{}}}
	err := c.metadata(metadataDir)
	if err == nil && outputDir != "" {
		err = c.output(outputDir)
	}
	if err != nil {
		return &Bundle{Refusal: err.Error()}
	}
	return &c.Bundle
}

type collector struct {
	Bundle
	budget archive.Budget
}

func (c *collector) metadata(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for _, name := range []string{StatusFile, SelectorsFile, ControlFile, LegacySelectorsFile} {
		if _, err := root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if info, err := root.Stat(name); err == nil && info.Size() > MaxMetadataBytes {
			return refused(MetadataDir, name, errLargeMetadata)
		}
		content, err := c.read(root, name)
		if err != nil {
			return refused(MetadataDir, name, err)
		}
		c.Metadata[name] = content
	}
	return nil
}

func (c *collector) output(dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	return fs.WalkDir(&boundedTree{FS: root.FS(), root: root, left: maxEntries}, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case !entry.IsDir():
			c.Output[name], err = c.read(root, name)
		case name != "." && !strings.Contains(name, "/"):
			c.Dirs = append(c.Dirs, name)
			err = c.budget.Spend(0)
		}
		if err != nil {
			return refused(OutputDir, name, err)
		}
		return nil
	})
}

// boundedTree lists at most so many files and folders, where a plain walk would read any folder whole.
type boundedTree struct {
	fs.FS
	root *os.Root
	left int
}

func (t *boundedTree) ReadDir(name string) ([]fs.DirEntry, error) {
	dir, err := t.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	entries, err := dir.ReadDir(t.left + 1)
	if t.left -= len(entries); t.left < 0 {
		return nil, fmt.Errorf("%w: more than %d files and folders; split it across pipelines", archive.ErrTooLarge, maxEntries)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, nil
}

// read follows a symbolic link only to a regular file within root.
func (c *collector) read(root *os.Root, name string) ([]byte, error) {
	info, err := root.Stat(name)
	if err != nil || !info.Mode().IsRegular() {
		if target, linkErr := root.Readlink(name); linkErr == nil {
			return nil, fmt.Errorf("it is a symbolic link to %q, which is not a relative path to a file in the same folder; copy the file instead", target)
		}
		if err == nil {
			err = errors.New("it is not a regular file; remove it")
		}
		return nil, err
	}
	if err := c.budget.Spend(info.Size()); err != nil {
		return nil, err
	}
	return root.ReadFile(name)
}

func refused(dir, name string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		err = errors.New("it is not readable by other users; give files mode 0644 and folders 0755")
	}
	return fmt.Errorf("%q was refused: %w", path.Join(dir, name), err)
}
