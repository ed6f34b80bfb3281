package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/lib/manifest"
)

// PromiseFile is the Promise in a Promise's folder.
const PromiseFile = "promise.yaml"

// Reader reads a command's files, each once, so that several arguments may name standard input.
type Reader struct {
	Stdin io.Reader
	// Warn, if set, hears of what a cluster would accept with a warning.
	Warn func(offline.Problem)

	read map[string][]*offline.Document
}

func (r *Reader) judge(problems offline.Problems) error {
	if r.Warn != nil {
		for _, warning := range problems.Warnings() {
			r.Warn(warning)
		}
	}
	return problems.Err()
}

// Documents gives the objects of a file.
func (r *Reader) Documents(name string) ([]*offline.Document, error) {
	if _, known := r.read[name]; !known {
		documents, problems := offline.ReadFile(name, r.Stdin)
		if err := r.judge(problems); err != nil {
			return nil, err
		}
		if r.read == nil {
			r.read = map[string][]*offline.Document{}
		}
		r.read[name] = documents
	}
	return slices.Clone(r.read[name]), nil
}

// All gives the objects of files, and of the YAML and JSON files that are directly in folders.
func (r *Reader) All(names ...string) (all []*offline.Document, _ error) {
	for _, name := range names {
		files := []string{name}
		if entries, err := os.ReadDir(name); err == nil && name != offline.Stdin {
			files = nil
			for _, entry := range entries {
				if !entry.IsDir() && manifest.IsManifest(entry.Name()) && !strings.HasPrefix(entry.Name(), ".") {
					files = append(files, filepath.Join(name, entry.Name()))
				}
			}
		}
		for _, file := range files {
			documents, err := r.Documents(file)
			if err != nil {
				return nil, err
			}
			all = append(all, documents...)
		}
	}
	return all, nil
}

// Objects is All, without the objects' places.
func (r *Reader) Objects(names ...string) (objects []*unstructured.Unstructured, _ error) {
	documents, err := r.All(names...)
	for _, document := range documents {
		objects = append(objects, document.Unstructured)
	}
	return objects, err
}

// Promise admits the one Promise of a file, or of a folder's PromiseFile.
func (r *Reader) Promise(ctx context.Context, name string) (*offline.Promise, error) {
	if info, err := os.Stat(name); name != offline.Stdin && err == nil && info.IsDir() {
		name = filepath.Join(name, PromiseFile)
	}
	documents, err := r.Documents(name)
	if err != nil {
		return nil, err
	}
	switch documents = slices.DeleteFunc(documents, func(d *offline.Document) bool { return !d.IsPromise() }); {
	case len(documents) == 0:
		return nil, fmt.Errorf("%s holds no Promise; name the Promise's file or folder first", shown(name))
	case len(documents) > 1:
		return nil, fmt.Errorf("%s holds %d Promises; give each a file of its own", shown(name), len(documents))
	}
	promise, problems := offline.AdmitPromise(ctx, documents[0])
	return promise, r.judge(problems)
}

// Requests gives the documents of a file that are meant for a Promise. Other objects may stand beside them.
func (r *Reader) Requests(promise *offline.Promise, name string) ([]*offline.Document, error) {
	documents, err := r.Documents(name)
	if err != nil {
		return nil, err
	}
	if promise.API == nil {
		return nil, fmt.Errorf("the Promise %s has no spec.api, so it takes no requests; leave the request out to run its own workflow", promise.Name)
	}
	documents = slices.DeleteFunc(documents, (*offline.Document).IsPromise)
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s holds no request; write a %s in it", shown(name), promise.API.Kind().Kind)
	}
	// One whose kind or group is misspelt is among them, so that admitting it says so.
	kind := promise.API.Kind()
	meant := slices.DeleteFunc(slices.Clone(documents), func(d *offline.Document) bool {
		return d.GetKind() != kind.Kind && (d.GroupVersionKind().Group != kind.Group || offline.Suggest(d.GetKind(), []string{kind.Kind}) == "")
	})
	if len(meant) == 0 {
		return documents[:1], nil
	}
	return meant, nil
}

// Admit gives a request as its pipelines would read it. A status that is written in it stays, as what earlier runs left.
func (r *Reader) Admit(ctx context.Context, promise *offline.Promise, written *offline.Document) (*unstructured.Unstructured, error) {
	request, problems := promise.API.Create(ctx, written)
	if err := r.judge(problems); err != nil {
		return nil, err
	}
	if status, isMap := written.Object["status"].(map[string]any); isMap {
		request.Object["status"] = runtime.DeepCopyJSON(status)
		request.SetGeneration(max(written.GetGeneration(), 1))
	}
	return promise.API.ForPipelines(request)
}

// AdmitAll admits the requests of a file. Those that name no namespace get this one, if it is set.
func (r *Reader) AdmitAll(ctx context.Context, promise *offline.Promise, name, namespace string) (requests []*unstructured.Unstructured, _ error) {
	documents, err := r.Requests(promise, name)
	for _, document := range documents {
		switch own := document.GetNamespace(); {
		case own == "" && namespace != "":
			document.SetNamespace(namespace)
		case own != namespace && namespace != "":
			return nil, fmt.Errorf("%s %s is in the namespace %s, not %s; leave out --namespace", document.GetKind(), document.GetName(), own, namespace)
		}
		request, refusal := r.Admit(ctx, promise, document)
		requests, err = append(requests, request), errors.Join(err, refusal)
	}
	return requests, err
}

func shown(name string) string {
	if name == offline.Stdin {
		return "standard input"
	}
	return name
}
