package scaffold

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"text/template"

	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/pipelines"
)

// maxBlockBytes bounds a schema or the dependencies as YAML, well above what a cluster takes.
const maxBlockBytes = 24 << 20

//go:embed all:templates
var templates embed.FS

func (p *plan) files() (map[string][]byte, error) {
	files := map[string][]byte{}
	maps.Copy(files, p.copied)
	folders := []string{"common"}
	if p.Flavour == helmFlavour {
		// It is a shell pipeline with another script.
		folders = append(folders, Shell)
	}
	if p.Flavour != "" {
		folders = append(folders, p.Flavour)
	}
	for _, folder := range folders {
		root := path.Join("templates", folder)
		if err := fs.WalkDir(templates, root, func(name string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[strings.TrimSuffix(strings.TrimPrefix(name, root+"/"), ".tmpl")], err = p.fill(name)
			}
			return err
		}); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (p *plan) fill(name string) ([]byte, error) {
	parsed, err := template.New(path.Base(name)).Funcs(template.FuncMap{"yaml": block, "text": scalar}).ParseFS(templates, name)
	if err != nil {
		return nil, err
	}
	var filled bytes.Buffer
	err = parsed.Execute(&filled, p)
	return filled.Bytes(), err
}

// block writes a value as YAML, with each line indented.
func block(indent int, value any) (string, error) {
	var plain any
	encoded, err := json.Marshal(value)
	if err == nil {
		err = utiljson.Unmarshal(encoded, &plain)
	}
	if err == nil {
		encoded, err = manifest.Marshal(plain, maxBlockBytes)
	}
	var text strings.Builder
	for line := range strings.Lines(string(encoded)) {
		if line != "\n" {
			text.WriteString(strings.Repeat(" ", indent))
		}
		text.WriteString(line)
	}
	return strings.TrimSuffix(text.String(), "\n"), err
}

// scalar writes text on one line, in quotes if YAML would read it otherwise, as it would a Promise named on.
func scalar(text string) (string, error) {
	written, err := block(0, text)
	if err != nil || !strings.Contains(written, "\n") {
		return written, err
	}
	quoted, err := json.Marshal(text)
	return string(quoted), err
}

// sdkFiles are a copy of the package, since Troth's module is not published.
func sdkFiles() (map[string][]byte, error) {
	names, err := fs.Glob(pipelines.SDKSource, "sdk/*.go")
	files := map[string][]byte{}
	for _, name := range names {
		if err == nil && !strings.HasSuffix(name, "_test.go") {
			files["pipeline/"+name], err = pipelines.SDKSource.ReadFile(name)
		}
	}
	return files, err
}

// Write puts the files in dir, which it makes if need be. If any of them exists, it writes none.
func (s *Scaffold) Write(dir string) error {
	files := maps.Clone(s.Files)
	for _, name := range keys(files) {
		target := filepath.Join(dir, filepath.FromSlash(name))
		switch _, err := os.Lstat(target); {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return err
		case name == ".gitignore":
			// A new repository has one already.
			delete(files, name)
		default:
			return fmt.Errorf("%s exists, and nothing was written; remove it, or choose another folder", target)
		}
	}
	for name, content := range files {
		target := filepath.Join(dir, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(target, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func keys[V any](of map[string]V) []string { return slices.Sorted(maps.Keys(of)) }
