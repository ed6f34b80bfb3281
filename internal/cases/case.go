// Package cases runs a Promise's test cases: each is a folder with a request, and what rendering it must give.
package cases

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/lib/manifest"
)

// The folder of a Promise's cases, and the parts of a case.
const (
	testsFolder = "tests"

	caseFile       = "case.yaml"
	requestFile    = "request.yaml"
	observedFile   = "observed.yaml"
	platformFile   = "platform.yaml"
	expectedFile   = "expected.yaml"
	expectedFolder = "expected"
)

var caseFiles = []string{caseFile, requestFile, observedFile, platformFile, expectedFile}

// settings is a case.yaml.
type settings struct {
	// Description is for the reader.
	Description string `json:"description"`
	// Request is a file, relative to the case.
	Request  string `json:"request"`
	Workflow string `json:"workflow"`
	Delete   bool   `json:"delete"`
	// Snapshot false keeps an update from writing one.
	Snapshot *bool       `json:"snapshot"`
	Expect   expectation `json:"expect"`
}

// expectation is what a case's author has written.
type expectation struct {
	// Files, unless nil, are all that there may be.
	Files []string `json:"files"`
	// Status has some of the status's fields, whose shape is the Promise author's.
	Status map[string]any `json:"status"`
	// Failure and Waiting are parts of the message.
	Failure string `json:"failure"`
	Waiting string `json:"waiting"`
}

func (e expectation) isEmpty() bool {
	return e.Files == nil && len(e.Status) == 0 && e.Failure == "" && e.Waiting == ""
}

var settingNames = []string{"description", "request", "workflow", "delete", "snapshot", "expect", "expect.files", "expect.status", "expect.failure", "expect.waiting"}

func readSettings(dir string) (read settings, _ error) {
	name := filepath.Join(dir, caseFile)
	if err := decodeFile(name, &read); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return read, err
	}
	for _, file := range misnamed(dir, caseFiles...) {
		if file[0] != filepath.Clean(read.Request) {
			return read, fmt.Errorf("%s would not be read; rename it to %s", filepath.Join(dir, file[0]), file[1])
		}
	}
	switch {
	case !slices.Contains([]string{"", api.WorkTypeResource, api.WorkTypePromise}, read.Workflow):
		return read, fmt.Errorf("%s: workflow must be resource or promise, not %q", name, read.Workflow)
	case read.Workflow == api.WorkTypePromise && read.Request != "":
		return read, fmt.Errorf("%s: a Promise's own workflow has no request; remove one of the two keys", name)
	case read.Expect.Failure != "" && read.Expect.Waiting != "":
		return read, fmt.Errorf("%s: a workflow either fails or waits; keep one of expect.failure and expect.waiting", name)
	}
	return read, nil
}

// decodeFile refuses an unknown key, since a misspelt expectation would never fail.
func decodeFile(name string, into any) error {
	content, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	document, err := manifest.Sole(content)
	if err == nil {
		content, err = stdjson.Marshal(document)
	}
	var unknown []error
	if err == nil {
		unknown, err = json.UnmarshalStrict(content, into)
	}
	if wrong, is := errors.AsType[*stdjson.UnmarshalTypeError](err); is {
		err = fmt.Errorf("%s must not be a %s", cmp.Or(wrong.Field, "it"), wrong.Value)
	}
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
		if field, is := errors.AsType[json.FieldError](err); is {
			if likely := offline.Suggest(field.FieldPath(), settingNames); likely != "" {
				err = fmt.Errorf("%w; did you mean %s?", err, likely)
			}
		}
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// Suite is a Promise's folder.
type Suite struct {
	Dir string
	// Cases are the names of the folders in its tests folder.
	Cases []string
}

// Find gives the Promises with cases that are in folders or below them. A Promise's file, or a case's folder, may be named too.
func Find(names ...string) (suites []Suite, _ error) {
	for _, name := range names {
		found, err := find(filepath.Clean(name))
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no cases; beside a %s, put a request in %s, and run troth test --update",
				name, render.PromiseFile, filepath.Join(testsFolder, "NAME", requestFile))
		}
		suites = append(suites, found...)
	}
	return suites, nil
}

func find(name string) (suites []Suite, _ error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(name)
	switch above := filepath.Join(name, ".."); {
	case err != nil:
		return nil, err
	case !info.IsDir() && info.Name() != render.PromiseFile:
		return nil, fmt.Errorf("%s is a file; name a Promise's folder, which has a %s", name, render.PromiseFile)
	case !info.IsDir(), filepath.Base(absolute) == testsFolder && hasPromise(above):
		name = above
	case filepath.Base(filepath.Dir(absolute)) == testsFolder && hasPromise(filepath.Join(above, "..")):
		return []Suite{{Dir: filepath.Join(above, ".."), Cases: []string{filepath.Base(absolute)}}}, nil
	}
	// With the separator, a link to a folder is followed too.
	root := name + string(filepath.Separator)
	err = filepath.WalkDir(root, func(dir string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
			return err
		case dir != root && (isHidden(entry) || entry.Name() == "node_modules" || entry.Name() == "vendor" || entry.Name() == testsFolder && hasPromise(filepath.Dir(dir))):
			return fs.SkipDir
		case !hasPromise(dir):
			return nil
		}
		suite := Suite{Dir: filepath.Clean(dir)}
		entries, _ := os.ReadDir(filepath.Join(dir, testsFolder)) // A Promise need have no cases.
		for _, entry := range entries {
			if !isHidden(entry) && isCase(filepath.Join(dir, testsFolder, entry.Name())) {
				suite.Cases = append(suite.Cases, entry.Name())
			}
		}
		if len(suite.Cases) > 0 {
			suites = append(suites, suite)
		}
		return nil
	})
	return suites, err
}

// isCase tells a case from the folders of other tools' tests.
func isCase(dir string) bool {
	return exists(filepath.Join(dir, expectedFolder)) || len(misnamed(dir, caseFile, requestFile)) > 0 ||
		slices.ContainsFunc(caseFiles, func(name string) bool { return exists(filepath.Join(dir, name)) })
}

// misnamed gives the files of dir that seem meant to have one of some names, each with that name.
func misnamed(dir string, names ...string) (found [][2]string) {
	entries, _ := os.ReadDir(dir) // What is no folder has none.
	for _, entry := range entries {
		stem, extension, _ := strings.Cut(strings.ToLower(entry.Name()), ".")
		if meant := stem + ".yaml"; meant != entry.Name() && slices.Contains(names, meant) && slices.Contains([]string{"yaml", "yml", "json"}, extension) {
			found = append(found, [2]string{entry.Name(), meant})
		}
	}
	return found
}

func isHidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func hasPromise(dir string) bool { return exists(filepath.Join(dir, render.PromiseFile)) }

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
