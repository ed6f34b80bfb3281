package cases

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/lib/filediff"
	"github.com/troth-platform/troth/lib/layout"
)

// summary is an expected.yaml: all of a result but its files.
type summary struct {
	// Selectors has the labels that a Destination needs, by pipeline, or by pipeline/directory.
	Selectors map[string]map[string]string `json:"selectors,omitempty"`
	// Connections has the Secrets of connection details, by name.
	Connections map[string]map[string]string `json:"connectionSecrets,omitempty"`
	Status      map[string]any               `json:"status,omitempty"`
}

func summaryOf(result *workflow.Rehearsed) summary {
	all := summary{Selectors: map[string]map[string]string{}, Connections: map[string]map[string]string{}, Status: result.Status}
	for _, pipeline := range result.Pipelines {
		for _, group := range pipeline.Groups {
			if len(group.Labels) > 0 {
				all.Selectors[path.Join(cmp.Or(pipeline.Name, "static"), group.Directory)] = group.Labels
			}
		}
		if secret := pipeline.Connection; secret != nil {
			all.Connections[secret.Name] = map[string]string{}
			for key, value := range secret.Data {
				all.Connections[secret.Name][key] = string(value)
			}
		}
	}
	return all
}

// filesOf gives a result's files as PIPELINE/PATH.
func filesOf(result *workflow.Rehearsed) map[string][]byte {
	files := map[string][]byte{}
	for _, pipeline := range result.Pipelines {
		for _, group := range pipeline.Groups {
			maps.Copy(files, layout.Under(pipeline.Name, group.Files))
		}
	}
	return files
}

// compare checks the parts of the snapshot that exist. Git keeps no empty folder, so with an expected.yaml a missing folder means no files.
func (t *trial) compare(result *workflow.Rehearsed) (problems []Problem, _ error) {
	recorded, err := readFolder(t.path(expectedFolder))
	if err != nil {
		return nil, err
	}
	before, after := layout.Under(expectedFolder, recorded), layout.Under(expectedFolder, filesOf(result))
	if exists(t.path(expectedFile)) {
		var written summary
		if err := decodeFile(t.path(expectedFile), &written); err != nil {
			return nil, err
		}
		if before[expectedFile], err = yaml.Marshal(written); err != nil {
			return nil, err
		}
		if after[expectedFile], err = yaml.Marshal(summaryOf(result)); err != nil {
			return nil, err
		}
	}
	for _, change := range filediff.Between(before, after) {
		problems = append(problems, problemOf(change))
	}
	return problems, nil
}

var complaints = map[filediff.Verb]string{
	filediff.Added: "is not there, and was rendered", filediff.Removed: "was not rendered", filediff.Modified: "differs from what was rendered",
}

func problemOf(change filediff.Change) Problem {
	texts, message := change.Plain(), change.Path+" "+complaints[change.Verb]
	if change.Verb == filediff.Modified && texts.Withheld == "" && strings.ReplaceAll(texts.Before, "\r\n", "\n") == strings.ReplaceAll(texts.After, "\r\n", "\n") {
		return Problem{Message: message + ", only in its line ends; if Git converts them, add `**/expected/** -text` to .gitattributes"}
	}
	diff, withheld := texts.Unified("expected", "rendered")
	return Problem{Message: strings.TrimSuffix(message+". "+withheld, ". "), Diff: diff}
}

func readFolder(dir string) (map[string][]byte, error) {
	files, tree := map[string][]byte{}, os.DirFS(dir)
	if !exists(dir) {
		return files, nil
	}
	err := fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		// The Finder leaves one in each folder that it has shown.
		if err == nil && !entry.IsDir() && entry.Name() != ".DS_Store" {
			files[name], err = fs.ReadFile(tree, name)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", dir, err)
	}
	return files, nil
}

// record replaces the snapshot.
func (t *trial) record(result *workflow.Rehearsed) error {
	text, err := yaml.Marshal(summaryOf(result))
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(t.dir)
	if err != nil {
		return err
	}
	defer root.Close()
	files := layout.Under(expectedFolder, filesOf(result))
	files[expectedFile] = text
	if err = errors.Join(root.RemoveAll(expectedFolder), root.RemoveAll(expectedFile)); err == nil {
		err = render.WriteFiles(root, files)
	}
	if err != nil {
		return fmt.Errorf("writing the snapshot in %s: %w", t.dir, err)
	}
	return nil
}
