package imagebuild

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// localReplacement finds the folders that a go.mod puts in place of modules.
var localReplacement = regexp.MustCompile(`=>\s*"?([./][^\s"]*)`)

// reachesOut is true of a Go program that may have sources outside its folder. Only Go knows whether those have changed.
func (t Target) reachesOut() bool {
	if !t.has(goMain) {
		return false
	}
	module, err := os.ReadFile(filepath.Join(t.Folder, "go.mod"))
	return err != nil || inWorkspace(t.Folder) ||
		slices.ContainsFunc(localReplacement.FindAllStringSubmatch(string(module), -1), func(match []string) bool { return !filepath.IsLocal(match[1]) })
}

func inWorkspace(folder string) bool {
	if named := os.Getenv("GOWORK"); named != "" && named != "auto" {
		return named != "off"
	}
	dir, _ := filepath.Abs(folder) // Building will say what is wrong with it.
	for below := ""; dir != below; below, dir = dir, filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.work")); err == nil {
			return true
		}
	}
	return false
}
