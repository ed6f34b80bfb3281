package offline

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
)

const (
	maxFileBytes = 32 << 20

	// Stdin is the name that stands for standard input.
	Stdin     = "-"
	stdinName = "<stdin>"
)

// Document is an object as it was written. Nothing here changes it.
type Document struct {
	*unstructured.Unstructured
	// File is empty for an object that was read from none.
	File    string
	outline manifest.Outline
}

// FromObject is for an object that was built, or read from a cluster.
func FromObject(object *unstructured.Unstructured) *Document { return &Document{Unstructured: object} }

// IsPromise is true at any version, so that a wrong one is reported.
func (d *Document) IsPromise() bool {
	return d.GroupVersionKind().GroupKind() == api.GroupVersion.WithKind(api.PromiseKind).GroupKind()
}

// Line is that of a field, or of the nearest one above it that is written. It is 0 with no file.
func (d *Document) Line(path string) int { return d.outline.Line(path) }

// ReadFile is Read for the file of that name, or for stdin if the name is Stdin.
func ReadFile(name string, stdin io.Reader) ([]*Document, Problems) {
	name, content, problems := load(name, stdin)
	if problems != nil {
		return nil, problems
	}
	return Read(name, content)
}

func load(name string, input io.Reader) (shown string, content []byte, _ Problems) {
	if name == Stdin {
		name = stdinName
	} else {
		file, err := os.Open(name)
		if err != nil {
			return name, nil, unreadable(name, err)
		}
		defer file.Close()
		input = file
	}
	content, err := io.ReadAll(io.LimitReader(input, maxFileBytes+1))
	switch {
	case err != nil:
		return name, nil, unreadable(name, err)
	case len(content) > maxFileBytes:
		return name, nil, Problems{{Severity: Error, File: name, Message: fmt.Sprintf("is larger than %d MiB; split it", maxFileBytes>>20)}}
	}
	return name, content, nil
}

func unreadable(name string, err error) Problems {
	if withPath, is := errors.AsType[*fs.PathError](err); is {
		err = withPath.Err
	}
	return Problems{{Severity: Error, File: name, Message: "cannot be read: " + err.Error()}}
}

// Read gives the objects of a YAML or JSON file, with lists flattened and empty documents left out.
// Those that can be read come with the problems of the rest.
func Read(name string, content []byte) ([]*Document, Problems) {
	r := reader{file: name}
	r.read(content)
	return r.documents, append(r.problems, r.strangers...).sorted()
}

type reader struct {
	file      string
	documents []*Document
	problems  Problems
	// strangers are about documents that do not claim to be objects.
	strangers Problems
}

func (r *reader) read(content []byte) {
	all, fault := manifest.OutlinedDocuments(r.file, content)
	for _, document := range all {
		r.add(document.Value, document.Outline)
	}
	if fault != nil {
		r.problems = append(r.problems, Problem{Severity: Error, File: r.file, Line: fault.Line, Message: fault.Cause})
	}
}

func (r *reader) add(value any, outline manifest.Outline) {
	fields, isMapping := value.(map[string]any)
	d := &Document{Unstructured: &unstructured.Unstructured{Object: fields}, File: r.file, outline: outline}
	found := findings{document: d}
	items, hasItems := fields["items"].([]any)
	switch {
	case value == nil || isMapping && len(fields) == 0:
	case fields["apiVersion"] == nil && fields["kind"] == nil:
		found.refuse("", "is not a Kubernetes object; write a mapping with apiVersion, kind and metadata")
		r.strangers = append(r.strangers, found.problems...)
	case d.GetKind() == "List" || hasItems && strings.HasSuffix(d.GetKind(), "List") && d.GetName() == "":
		for i, item := range items {
			// The API server leaves the kind out of the items of some lists.
			if fields, is := item.(map[string]any); is && fields["kind"] == nil && fields["apiVersion"] == nil && d.GetKind() != "List" {
				fields["apiVersion"], fields["kind"] = d.GetAPIVersion(), strings.TrimSuffix(d.GetKind(), "List")
			}
			r.add(item, outline.At(fmt.Sprintf("items[%d]", i)))
		}
	case found.checkIdentity():
		for _, repeat := range outline.Repeats() {
			found.warn(repeat.Path, "is also set on line %d, and only the last counts; remove one", repeat.Earlier).Line = repeat.Line
		}
		r.documents = append(r.documents, d)
		fallthrough
	default:
		r.problems = append(r.problems, found.problems...)
	}
}

// checkIdentity is true if the document says what kind of object it is.
func (f *findings) checkIdentity() bool {
	fields := f.document.Object
	for _, key := range []string{"apiVersion", "kind"} {
		if text, _ := fields[key].(string); text != "" {
			continue
		}
		if written := Suggest(key, keys(fields)); written != "" {
			f.refuse(written, "unknown field").suggest(key)
		} else {
			f.refuse(key, "is required, and must be a string")
		}
	}
	return len(f.problems) == 0
}
