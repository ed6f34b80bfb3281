package devloop

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/troth-platform/troth/internal/imagebuild"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/lib/manifest"
)

// PromiseFile is the name that a folder's Promise has.
const PromiseFile = "promise.yaml"

// source is a folder in which nothing is wrong. Its objects are as they were written.
type source struct {
	promise  *offline.Promise
	written  *unstructured.Unstructured
	requests []*unstructured.Unstructured
	images   []imagebuild.Target
}

func (s *source) folders() (folders []string) {
	for _, target := range s.images {
		folders = append(folders, target.Folder)
	}
	return folders
}

// read takes for examples the Promise's requests in any file at the top of the folder.
func (l *Loop) read(ctx context.Context) (*source, error) {
	file := filepath.Join(l.Dir, PromiseFile)
	documents, problems := offline.ReadFile(file, nil)
	if err := problems.Err(); err != nil {
		return nil, err
	}
	promises := slices.DeleteFunc(slices.Clone(documents), func(d *offline.Document) bool { return !d.IsPromise() })
	if len(promises) != 1 {
		return nil, fmt.Errorf("%s holds %d Promises; give each a folder of its own", file, len(promises))
	}
	found := &source{written: promises[0].Unstructured}
	if found.promise, problems = offline.AdmitPromise(ctx, promises[0]); found.promise == nil {
		return nil, problems.Err()
	}
	found.images = imagebuild.Targets(l.Dir, found.promise.Promise)
	entries, err := os.ReadDir(l.Dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if name := entry.Name(); name != PromiseFile && !entry.IsDir() && manifest.IsManifest(name) && !ignored(name) {
			// It may be no manifest at all, so what cannot be read holds nothing up.
			more, unread := offline.ReadFile(filepath.Join(l.Dir, name), nil)
			documents = append(documents, more...)
			l.warn(unread)
		}
	}
	for _, document := range documents {
		if found.promise.API != nil && found.promise.API.Serves(document) {
			_, more := found.promise.API.Create(ctx, document)
			problems, found.requests = append(problems, more...), append(found.requests, document.Unstructured)
		}
	}
	l.warn(problems.Warnings())
	return found, problems.Err()
}
