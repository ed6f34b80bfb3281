package sdk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

// Result is what a container adds to its pipeline's result. What earlier containers
// wrote stays, but for the files, status keys and folders' selectors that it names too.
type Result struct {
	// Files are delivered as they are, by their paths, which are relative and have forward slashes.
	Files map[string][]byte
	// Objects are files too, each with its objects as [Marshal] writes them.
	Objects map[string][]any
	// Status is a struct or a map. Each of its keys replaces that key of the object's status.
	Status any
	// Destination holds the labels that a Destination must have, beside those that the Promise asks for.
	Destination map[string]string
	// Folders places top-level folders of the output by labels of their own alone.
	Folders map[string]map[string]string
	// Wait, if set, withholds the files and holds the workflow at this pipeline. The status is still set.
	Wait *Wait
}

// Wait says why a workflow cannot go on yet.
type Wait struct {
	// Message is shown on the object.
	Message string
	// RetryAfter is when the pipeline runs again. If it is zero, that takes the removal of the label kratix.io/workflow-suspended.
	RetryAfter time.Duration
}

type selector struct {
	Directory   string            `json:"directory,omitempty"`
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchExpressions are those that an earlier container wrote.
	MatchExpressions json.RawMessage `json:"matchExpressions,omitempty"`
}

type control struct {
	Suspend    bool   `json:"suspend,omitempty"`
	RetryAfter string `json:"retryAfter,omitempty"`
	Message    string `json:"message,omitempty"`
}

func (r Result) write(root string) error {
	files, err := r.files()
	if err != nil {
		return err
	}
	metadata := filepath.Join(root, "metadata")
	err = errors.Join(r.writeStatus(filepath.Join(metadata, "status.yaml")), r.writeSelectors(filepath.Join(metadata, "destination-selectors.yaml")),
		r.writeWait(filepath.Join(metadata, "workflow-control.yaml")))
	for name, content := range files {
		err = errors.Join(err, writeFile(filepath.Join(root, "output", filepath.FromSlash(name)), content))
	}
	return err
}

func (r Result) files() (map[string][]byte, error) {
	files := maps.Collect(maps.All(r.Files))
	for name, objects := range r.Objects {
		if _, taken := files[name]; taken {
			return nil, fmt.Errorf("the file %q is in both Files and Objects; rename one", name)
		}
		var err error
		if files[name], err = Marshal(objects...); err != nil {
			return nil, fmt.Errorf("the file %q: %w", name, err)
		}
	}
	for name := range files {
		if !fs.ValidPath(name) || name == "." {
			return nil, fmt.Errorf("the file %q is not below the output folder; give a path such as app/service.yaml", name)
		}
	}
	return files, nil
}

func (r Result) writeStatus(file string) error {
	if r.Status == nil {
		return nil
	}
	var earlier, own fields
	if err := convert(r.Status, &own); err != nil {
		return fmt.Errorf("the status must be a struct or a map: %w", err)
	}
	if err := readEarlier(file, &earlier); err != nil {
		return err
	}
	status, err := earlier.overlaidWith(own)
	if err != nil {
		return err
	}
	return writeYAML(file, status)
}

func (r Result) writeSelectors(file string) error {
	wanted := maps.Collect(maps.All(r.Folders))
	if len(r.Destination) > 0 {
		wanted[""] = r.Destination
	}
	if len(wanted) == 0 {
		return nil
	}
	var selectors []selector
	if err := readEarlier(file, &selectors); err != nil {
		return err
	}
	for _, folder := range slices.Sorted(maps.Keys(wanted)) {
		selectors = slices.DeleteFunc(selectors, func(earlier selector) bool { return path.Clean(earlier.Directory) == path.Clean(folder) })
		selectors = append(selectors, selector{Directory: folder, MatchLabels: wanted[folder]})
	}
	return writeYAML(file, selectors)
}

func (r Result) writeWait(file string) error {
	switch {
	case r.Wait == nil:
		return nil
	case r.Wait.RetryAfter < 0:
		return fmt.Errorf("the wait's RetryAfter is %s; give a time to come", r.Wait.RetryAfter)
	case r.Wait.RetryAfter == 0:
		return writeYAML(file, control{Suspend: true, Message: r.Wait.Message})
	}
	return writeYAML(file, control{RetryAfter: r.Wait.RetryAfter.String(), Message: r.Wait.Message})
}

// writeFile leaves the file readable by the platform's container, which runs as another user.
func writeFile(file string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	// An earlier container's file may be another user's, and can then be removed but not written to.
	if err := os.Remove(file); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.WriteFile(file, content, 0o644)
}
