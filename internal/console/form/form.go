// Package form turns a request's schema into inputs, and what a browser posts for those back into a request.
// It does no I/O, and keeps nothing between posts. What the user has not touched stays exactly as it was.
package form

import (
	"encoding/json"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/internal/catalog"
)

// Content is the part of a request that a form is about: its own top-level fields, and the labels that are its owner's to set.
type Content struct {
	Labels map[string]string `json:"labels,omitempty"`
	Fields map[string]any    `json:"fields,omitempty"`
}

var notOwnFields = []string{"apiVersion", "kind", "metadata", "status"}

// isControl is true of the labels that the platform and the actions set and remove.
func isControl(label string) bool {
	return strings.HasPrefix(label, "kratix.io/") || strings.HasPrefix(label, "troth.dev/")
}

// ContentOf takes it from a request.
func ContentOf(request *unstructured.Unstructured) Content {
	content := Content{Labels: request.GetLabels(), Fields: request.DeepCopy().Object}
	maps.DeleteFunc(content.Labels, func(label, _ string) bool { return isControl(label) })
	maps.DeleteFunc(content.Fields, func(field string, _ any) bool { return slices.Contains(notOwnFields, field) })
	return content
}

// ParseContent reads what String wrote.
func ParseContent(encoded string) (content Content, err error) {
	err = utiljson.Unmarshal([]byte(encoded), &content)
	return content, err
}

// String is JSON, and the same for equal contents.
func (c Content) String() string {
	encoded, _ := json.Marshal(c) //nolint:errchkjson // It was JSON.
	return string(encoded)
}

// On gives a request with this content in place of its own.
func (c Content) On(request *unstructured.Unstructured) *unstructured.Unstructured {
	draft, all := request.DeepCopy(), request.GetLabels()
	maps.DeleteFunc(draft.Object, func(field string, _ any) bool { return !slices.Contains(notOwnFields, field) })
	for field, value := range c.Fields {
		if !slices.Contains(notOwnFields, field) {
			draft.Object[field] = value
		}
	}
	maps.DeleteFunc(all, func(label, _ string) bool { return !isControl(label) })
	if all = labels.Merge(all, c.Labels); len(all) == 0 {
		all = nil
	}
	draft.SetLabels(all)
	return draft
}

// Rebased gives theirs with the changes that lead from base to c. A list counts as one value.
func (c Content) Rebased(base, theirs Content) (Content, error) {
	wrapped := func(of Content) []byte {
		// With the map there on both sides, emptying it removes only the keys that it had.
		of.Labels = labels.Merge(of.Labels, map[string]string{"": ""})
		return []byte(of.String())
	}
	patch, err := jsonpatch.CreateMergePatch(wrapped(base), wrapped(c))
	if err != nil {
		return Content{}, err
	}
	merged, err := jsonpatch.MergePatch([]byte(theirs.String()), patch)
	if err != nil {
		return Content{}, err
	}
	return ParseContent(string(merged))
}

// Overrides reports whether c lacks any of the changes that lead from base to theirs.
func (c Content) Overrides(base, theirs Content) bool {
	restored, err := theirs.Rebased(base, c)
	return err != nil || restored.String() != c.String()
}

// Form is the inputs for one request.
type Form struct {
	// Name and Namespace are nil for a request that exists.
	Name, Namespace *Input
	// Root is a group of the request's own top-level fields, which is usually spec alone.
	Root   *Input
	Labels *Input
	// Problems are those that are about no one field.
	Problems []string
}

var (
	nameField      = catalog.Field{Name: "name", Type: catalog.String, Required: true, Description: "Lower-case letters, digits and dashes. It cannot be changed later."}
	namespaceField = catalog.Field{Name: "namespace", Type: catalog.String, Required: true, Description: "Your team's place on the platform."}
	labelsField    = catalog.Field{Name: "labels", Type: catalog.Map, Element: &catalog.Field{Type: catalog.String}, Description: "For finding and grouping requests."}
)

// New gives the form for a request that does not exist yet. posted may be nil.
func New(root *catalog.Field, suggested client.ObjectKey, posted url.Values) *Form {
	b := &builder{posted: posted}
	f := b.form(root, Content{})
	f.Name, f.Namespace = b.input(&nameField, "metadata.name", suggested.Name, true), b.input(&namespaceField, "metadata.namespace", suggested.Namespace, true)
	return f
}

// Edit gives the form for a request that had this content when the form was first shown.
func Edit(root *catalog.Field, start Content, posted url.Values) *Form {
	return (&builder{posted: posted, editing: true}).form(root, start)
}

func (b *builder) form(root *catalog.Field, start Content) *Form {
	own := map[string]any{}
	for key, value := range start.Labels {
		own[key] = value
	}
	f := &Form{Labels: b.input(&labelsField, "metadata.labels", own, len(own) > 0), Root: &Input{Field: root, Control: Group, was: start.Fields, had: true}}
	b.fillGroup(f.Root)
	return f
}

// Reshapes reports whether a post is from a button that only adds or removes inputs.
func Reshapes(posted url.Values) bool {
	return posted.Has(addButton) || posted.Has(removeButton) || posted.Has(growButton)
}

// Key is the name and the namespace of a new request.
func (f *Form) Key() client.ObjectKey {
	return client.ObjectKey{Namespace: strings.TrimSpace(f.Namespace.Text), Name: strings.TrimSpace(f.Name.Text)}
}

// Read gives what the inputs stand for, and notes a problem on each that cannot be read. Call it once.
func (f *Form) Read() Content {
	fields, _ := f.Root.value()
	content := Content{Labels: map[string]string{}}
	content.Fields, _ = fields.(map[string]any)
	value, set := f.Labels.value()
	own, isMap := value.(map[string]any)
	if set && !isMap {
		f.Labels.Problems = append(f.Labels.Problems, "Write each label as key: value")
	}
	for key, text := range own {
		content.Labels[key] = wordOf(text)
	}
	return content
}

// Troubled are the inputs that have problems.
func (f *Form) Troubled() []*Input {
	return slices.DeleteFunc(slices.Collect(f.Inputs()), func(in *Input) bool { return len(in.Problems) == 0 })
}

// Sound reports whether no problem has been noted.
func (f *Form) Sound() bool { return len(f.Problems)+len(f.Troubled()) == 0 }

// Inputs gives every one, in the order of the page.
func (f *Form) Inputs() iter.Seq[*Input] {
	return func(yield func(*Input) bool) {
		for _, top := range f.tops() {
			if !top.walk(yield) {
				return
			}
		}
	}
}

func (f *Form) tops() []*Input {
	return slices.DeleteFunc([]*Input{f.Name, f.Namespace, f.Root, f.Labels}, func(top *Input) bool { return top == nil })
}
