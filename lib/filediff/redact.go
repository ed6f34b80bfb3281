package filediff

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/sops"
)

const (
	hidden        = "(redacted)"
	hiddenChanged = "(redacted, changed)"
)

var (
	// secretKind finds a Secret in text that may not parse, such as a template or a string inside an object.
	secretKind = regexp.MustCompile(`\bkind[\\"']*\s*[:=][^:=]{0,80}?\bSecret(List)?\b`)
	// secretGenerator makes Secrets out of literals in a kustomization.
	secretGenerator = regexp.MustCompile(`\bsecretGenerator["']?\s*:`)
)

// redact gives two versions of a file without the values of their Secrets, and marks
// those that differ. It reports false if it cannot tell the values from the rest.
func redact(name string, before, after []byte) (_, _ string, ok bool) {
	if secretGenerator.Match(before) || secretGenerator.Match(after) || escapes(name, before) || escapes(name, after) {
		return "", "", false
	}
	earlier := redactor{values: map[string]any{}}
	later := redactor{values: map[string]any{}, earlier: earlier.values}
	cleanBefore, errBefore := earlier.file(before)
	cleanAfter, errAfter := later.file(after)
	if len(earlier.values)+len(later.values) == 0 && !secretKind.Match(before) && !secretKind.Match(after) {
		return string(before), string(after), true
	}
	return cleanBefore, cleanAfter, errBefore == nil && errAfter == nil
}

// escapes is true of a file that the platform would seal for a value that redacting leaves in it.
func escapes(name string, content []byte) bool {
	if len(sops.Exposed(map[string][]byte{name: content})) == 0 {
		return false
	}
	blanker := redactor{values: map[string]any{}, blank: true}
	left, err := blanker.file(content)
	return err != nil || len(blanker.values) == 0 || len(sops.Exposed(map[string][]byte{"file.yaml": []byte(left)})) > 0
}

type redactor struct {
	// blank leaves no mark in place of a value.
	blank bool
	// values are those that were hidden, by object and field.
	values, earlier map[string]any
}

// file writes a file's objects afresh, which drops its comments too.
func (r redactor) file(content []byte) (string, error) {
	objects, unread := manifest.Parse(map[string][]byte{"file.yaml": content})
	var documents []string
	for _, object := range objects {
		at := fmt.Sprintf("%s/%s/%s", object.GetKind(), object.GetNamespace(), object.GetName())
		document, err := yaml.Marshal(r.walk(at, object.Object))
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n"), unread
}

// walk hides the values of a Secret at any depth, since objects wrap others.
func (r redactor) walk(at string, value any) any {
	switch value := value.(type) {
	case string:
		if secretKind.MatchString(value) {
			return r.hide(at, value)
		}
	case []any:
		for i := range value {
			value[i] = r.walk(fmt.Sprintf("%s/%d", at, i), value[i])
		}
	case map[string]any:
		isSecret := value["kind"] == "Secret"
		for key, field := range value {
			if isSecret && (key == "data" || key == "stringData") {
				value[key] = r.hideEach(at+"/"+key, field)
			} else {
				value[key] = r.walk(at+"/"+key, field)
			}
		}
	}
	return value
}

func (r redactor) hideEach(at string, data any) any {
	entries, isMap := data.(map[string]any)
	if !isMap {
		return r.hide(at, data)
	}
	for key, value := range entries {
		entries[key] = r.hide(at+"/"+key, value)
	}
	return entries
}

func (r redactor) hide(at string, value any) string {
	r.values[at] = value
	if r.blank {
		return ""
	}
	if was, known := r.earlier[at]; known && !reflect.DeepEqual(was, value) {
		return hiddenChanged
	}
	return hidden
}
