package offline

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/manifest"
)

const (
	maxFiles = 10_000

	promiseFile = "promise.yaml"
	// testsFolder holds a Promise's test cases, whose requests may be wrong on purpose.
	testsFolder = "tests"
)

// file is one that Validate has read.
type file struct {
	name string
	// found is true of a file that came up in a folder, and was not asked for by name.
	found     bool
	documents []*Document
	problems  Problems
}

// readAll reads each file once, however often it is named.
func readAll(names []string, stdin io.Reader) (files []*file) {
	seen := map[string]bool{}
	add := func(name string, found bool) {
		if !seen[filepath.Clean(name)] {
			seen[filepath.Clean(name)], files = true, append(files, readOne(name, found, stdin))
		}
	}
	for _, name := range names {
		if info, err := os.Stat(name); name == Stdin || err != nil || !info.IsDir() {
			add(name, false)
			continue
		}
		inside, problems := manifestsIn(name)
		if problems != nil {
			files = append(files, &file{name: name, problems: problems})
		}
		for _, one := range inside {
			add(one, !slices.Contains(names, one))
		}
	}
	return files
}

func readOne(name string, found bool, stdin io.Reader) *file {
	shown, content, problems := load(name, stdin)
	if problems != nil {
		return &file{name: shown, problems: problems}
	}
	// A folder also holds settings and values, which are no objects and may not even parse. UTF-16 has a zero beside each letter.
	if found && !bytes.Contains(bytes.ToLower(bytes.ReplaceAll(content, []byte{0}, nil)), []byte("apiversion")) {
		return &file{name: shown}
	}
	r := reader{file: shown}
	if r.read(content); !found || len(r.documents) > 0 {
		r.problems = append(r.problems, r.strangers...)
	}
	return &file{name: shown, found: found, documents: r.documents, problems: r.problems}
}

func manifestsIn(folder string) (names []string, problems Problems) {
	// With the separator, a link to a folder is followed too.
	root := filepath.Clean(folder) + string(filepath.Separator)
	_ = filepath.WalkDir(root, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			problems = append(problems, unreadable(name, err)...)
		case name == root:
		case entry.IsDir() && isLeftOut(name):
			return fs.SkipDir
		case len(names) == maxFiles:
			names, problems = nil, Problems{{Severity: Error, File: folder, Message: fmt.Sprintf("holds more than %d YAML and JSON files; name a folder inside it", maxFiles)}}
			return fs.SkipAll
		case manifest.IsManifest(name) && !strings.HasPrefix(entry.Name(), ".") && isFile(name):
			names = append(names, name)
		}
		return nil
	})
	return names, problems
}

// isLeftOut is true of hidden folders, installed packages, Helm charts, whose templates are not YAML, and a Promise's test cases.
func isLeftOut(folder string) bool {
	name := filepath.Base(folder)
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "vendor" || isFile(filepath.Join(folder, "Chart.yaml")) ||
		name == testsFolder && isFile(filepath.Join(filepath.Dir(folder), promiseFile))
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}
