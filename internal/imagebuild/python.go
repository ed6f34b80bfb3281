package imagebuild

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const requirements = "requirements.txt"

//go:embed python.py
var pythonProbe string

// python is what pythonProbe prints.
type python struct {
	Executable string
	// Standard are the folders of the standard library, and Packages the folders and files of the requirements.
	Standard, Packages []string
}

// addPython adds the folder, the python3 on PATH, and the packages of requirements.txt as that has them installed.
func (b build) addPython(ctx context.Context, files *tree, config *v1.Config) error {
	if _, err := exec.LookPath("python3"); err != nil {
		return errors.New("python3 is not on PATH; install Python, or start Docker or Podman")
	}
	b.announce("with this machine's Python")
	command := exec.CommandContext(ctx, "python3", "-c", pythonProbe, requirements)
	command.Dir = b.Folder
	printed, err := output(command)
	if err != nil {
		return fmt.Errorf("%w; run python3 -m pip install -r %s, or start Docker or Podman", err, filepath.Join(b.Folder, requirements))
	}
	var found python
	if err := json.Unmarshal(printed, &found); err != nil {
		return fmt.Errorf("python3 did not say where its files are: %w", err)
	}
	err = files.addProgram("python3", found.Executable)
	for _, folder := range found.Standard {
		err = errors.Join(err, files.addFolder(folder, folder, isUnusedInPython))
	}
	var search []string
	for _, one := range found.Packages {
		if info, _ := os.Stat(one); info != nil && info.IsDir() {
			err = errors.Join(err, files.addFolder(one, one, isOptimized))
		} else {
			err = errors.Join(err, files.add(one, one))
		}
		search = append(search, filepath.Dir(one))
	}
	slices.Sort(search)
	config.Env = append(config.Env, "PYTHONPATH="+strings.Join(slices.Compact(search), ":"), "PYTHONUTF8=1")
	config.Entrypoint, config.WorkingDir = []string{"python3", path.Join(sourceDir, pythonMain)}, sourceDir
	return errors.Join(err, files.addLibraries(ctx), files.addFolder(b.Folder, sourceDir, isLitter))
}

// isUnusedInPython is true of the large parts of a standard library's folder that no pipeline imports.
func isUnusedInPython(name string) bool {
	return slices.Contains([]string{"site-packages", "dist-packages", "test", "idlelib", "tkinter", "turtledemo", "ensurepip", "lib2to3", "distutils", "pydoc_data"}, name) ||
		strings.HasPrefix(name, "config-") || strings.HasPrefix(name, "_tkinter") || strings.HasPrefix(name, "_test") || isOptimized(name)
}

func isOptimized(name string) bool { return strings.Contains(name, ".opt-") }
