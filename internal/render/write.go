package render

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/sops"
)

// Files gives a result's files by their paths below a Destination's root.
func Files(result *workflow.Rehearsed) map[string][]byte {
	files := map[string][]byte{}
	for _, pipeline := range result.Pipelines {
		for _, group := range pipeline.Groups {
			maps.Copy(files, layout.Under(group.Folder, group.Files))
		}
	}
	return files
}

var groupFolder = regexp.MustCompile(`^[0-9a-f]{5}$`)

// Write makes dir hold a result as a Destination's folder would. Like the platform, it
// replaces the folders of the owner's groups and touches nothing else. It follows no link out of dir.
func Write(dir string, result *workflow.Rehearsed) error {
	if result.Action == api.ActionDelete {
		return nil
	}
	err := os.MkdirAll(dir, 0o755)
	if err == nil {
		err = replace(dir, result)
	}
	if err != nil {
		return fmt.Errorf("writing to %s: %w", dir, err)
	}
	return nil
}

func replace(dir string, result *workflow.Rehearsed) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	// Static dependencies have no pipeline, so their group is in the owner's folder itself.
	var outdated []string
	if result.Owner.IsPromise() {
		outdated = append(outdated, "")
	}
	for _, pipeline := range foldersIn(root, result.Folder) {
		published := slices.ContainsFunc(result.Pipelines, func(one workflow.RehearsedPipeline) bool { return one.Name == pipeline })
		if published || result.Outcome == workflow.Succeeded {
			outdated = append(outdated, pipeline)
		}
	}
	for _, pipeline := range outdated {
		folder := path.Join(result.Folder, pipeline)
		groups := slices.DeleteFunc(foldersIn(root, folder), func(name string) bool { return !groupFolder.MatchString(name) })
		for _, group := range groups {
			if err := root.RemoveAll(path.Join(folder, group)); err != nil {
				return err
			}
		}
		if len(groups) > 0 {
			_ = root.Remove(folder) // It stays if anything else is in it.
		}
	}
	return WriteFiles(root, Files(result))
}

func foldersIn(root *os.Root, folder string) (names []string) {
	entries, _ := fs.ReadDir(root.FS(), folder) // Writing will say what is wrong with it.
	for _, entry := range entries {
		if entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

// WriteFiles creates files that do not exist yet. Only their owner may read those that hold Secrets.
func WriteFiles(root *os.Root, files map[string][]byte) error {
	exposed := sops.Exposed(files)
	for _, name := range layout.InWalkOrder(files) {
		mode := fs.FileMode(0o644)
		if _, holdsSecret := slices.BinarySearch(exposed, name); holdsSecret {
			mode = 0o600
		}
		if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
			return err
		}
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if err != nil {
			return err
		}
		_, err = file.Write(files[name])
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
	}
	return nil
}
