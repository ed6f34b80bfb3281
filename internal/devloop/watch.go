package devloop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/troth-platform/troth/lib/manifest"
)

// settling is how long the files must rest, since an editor saves in several steps.
const settling = 100 * time.Millisecond

// saves tells of changes to the manifests at the top of a folder, and to anything in the folders that it includes.
// It watches folders, since an editor may replace a file.
type saves struct {
	*fsnotify.Watcher
	dir string
}

func watch(dir string) (*saves, error) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return nil, fmt.Errorf("cannot watch %s: %w", dir, err)
	}
	if err := watcher.Add(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot watch %s: %w", dir, err), watcher.Close())
	}
	return &saves{watcher, filepath.Clean(dir)}, nil
}

// ignored is true of editors' and tools' own files.
func ignored(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "#") || strings.HasSuffix(name, "~") || slices.Contains([]string{"__pycache__", "node_modules"}, name)
}

func (s *saves) include(folders []string) error {
	for _, folder := range folders {
		if err := filepath.WalkDir(folder, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil || !entry.IsDir():
				return err
			case ignored(entry.Name()):
				return filepath.SkipDir
			}
			return s.Add(name)
		}); err != nil {
			return fmt.Errorf("cannot watch %s: %w", folder, err)
		}
	}
	return nil
}

// next gives the first name of the next burst of changes.
func (s *saves) next(ctx context.Context) (first string, _ error) {
	var settled <-chan time.Time
	for {
		var name string
		select {
		case <-ctx.Done():
			return "", ctx.Err()
		case <-settled:
			return first, nil
		case err := <-s.Errors:
			if !errors.Is(err, fsnotify.ErrEventOverflow) {
				return "", fmt.Errorf("watching %s: %w", s.dir, err)
			}
			name = s.dir
		case event := <-s.Events:
			if name = filepath.Clean(event.Name); event.Op == fsnotify.Chmod || !s.matters(name) {
				continue
			}
		}
		if settled = time.After(settling); first == "" {
			first = name
		}
	}
}

// matters leaves out such files as a log of this command. A name with no extension may be a pipeline's new folder.
func (s *saves) matters(name string) bool {
	return !ignored(filepath.Base(name)) && (filepath.Dir(name) != s.dir || manifest.IsManifest(name) || filepath.Ext(name) == "")
}
