package scaffold

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/troth-platform/troth/lib/manifest"
)

const (
	valuesFile = "values.yaml"
	schemaFile = "values.schema.json"

	maxDescription = 400
	maxDefaultText = 60
	// shownValues is how many of the chart's own values the example request sets.
	shownValues = 2
)

var (
	reference = regexp.MustCompile(`\.Values\b((?:\.[A-Za-z_]\w*)*)`)
	// numberOrText are the values that Kubernetes takes as either.
	numberOrText = regexp.MustCompile(`(?i)(targetPort|nodePort|available|surge)$`)
	// disabledYAML is a comment that holds an example and no sentence.
	disabledYAML = regexp.MustCompile(`^(\s|- |[\w./-]+:(\s|$)|@|-*$)`)
	// parameter is how Bitnami's charts describe a value.
	parameter = regexp.MustCompile(`(?m)^\s*#+ @param (\S+) (?:\[[^\]]*\] )?(.*?)\r?$`)
)

// specSchema is that of a request's spec. It has no defaults, so that Helm alone merges the chart's own, also after an upgrade of the chart.
// shown are a few of those, for an example.
func (c *chart) specSchema() (spec props, shown map[string]any, _ error) {
	documents, fault := manifest.OutlinedDocuments(valuesFile, c.files[valuesFile])
	if fault != nil {
		return spec, nil, fmt.Errorf("its %s: %w", valuesFile, fault)
	}
	top := manifest.Outlined{Value: map[string]any{}}
	if len(documents) > 0 {
		top = documents[0]
	}
	defaults, isMapping := top.Value.(map[string]any)
	if !isMapping {
		return spec, nil, errors.New("its " + valuesFile + " is no mapping")
	}
	v := c.readValues()
	spec = v.infer(defaults, "", top.Outline, false)
	for _, path := range keys(v.used) {
		addUsed(&spec, strings.Split(path, ".")[1:])
	}
	if written, has := c.files[schemaFile]; has {
		if err := applyJSONSchema(&spec, written, defaults); err != nil {
			return spec, nil, fmt.Errorf("its %s: %w", schemaFile, err)
		}
	}
	spec.Description, spec.Nullable = "Values for the chart "+c.Name+". Those that are left out have the chart's defaults.", false
	return spec, firstScalars(defaults, top.Outline, &spec), nil
}

// values infers a schema from a chart's defaults, and from how its templates read them.
type values struct {
	lines []string
	// described and used are by paths such as .image.tag. used are those that a template reads as a whole.
	described map[string]string
	used      map[string]bool
}

func (c *chart) readValues() *values {
	text := strings.TrimPrefix(string(c.files[valuesFile]), "\ufeff")
	v := &values{lines: strings.Split(text, "\n"), described: map[string]string{}, used: map[string]bool{}}
	for _, match := range parameter.FindAllStringSubmatch(text, -1) {
		v.described["."+match[1]] = match[2]
	}
	for name, content := range c.files {
		if strings.HasPrefix(name, "templates/") {
			for _, match := range reference.FindAllSubmatch(content, -1) {
				v.used[string(match[1])] = true
			}
		}
	}
	for _, dependency := range c.Dependencies {
		v.used["."+cmp.Or(dependency.Alias, dependency.Name)], v.used[".global"] = true, true
	}
	for name := range c.files {
		if folders := strings.Split(name, "/"); len(folders) == 3 && folders[0] == "charts" && len(c.Dependencies) == 0 {
			v.used["."+folders[1]], v.used[".global"] = true, true
		}
	}
	return v
}

// infer takes a value to be loose if a template passes on all of a mapping around it, as in toYaml .Values.resources. The default then says little of what else will do.
func (v *values) infer(value any, path string, outline manifest.Outline, loose bool) (schema props) {
	switch value := value.(type) {
	case map[string]any:
		// Null removes a default.
		schema = props{Type: "object", Nullable: true}
		if loose || v.used[path] || len(value) == 0 {
			schema.XPreserveUnknownFields = new(true)
		}
		for key, member := range value {
			at := outline.At("[" + key + "]")
			property := v.infer(member, path+"."+key, at, loose || v.used[path] && path != "")
			property.Description = describe(cmp.Or(v.described[path+"."+key], v.commentAbove(at.Line(""))), member)
			setProperty(&schema, key, property)
		}
		return schema
	case []any:
		return listOf(anything())
	case nil:
		return anything()
	case bool:
		return props{Type: "boolean"}
	case float64:
		schema.Type = "number"
	case string:
		schema.Type = "string"
	default:
		schema.Type = "integer"
	}
	switch {
	case loose:
		return anything()
	case numberOrText.MatchString(path):
		return props{XIntOrString: true}
	}
	return schema
}

// addUsed adds a value that the templates read and that has no default.
func addUsed(schema *props, path []string) {
	if len(path) == 0 || schema.Type != "object" {
		return
	}
	property, has := schema.Properties[path[0]]
	if !has {
		property = anything()
	}
	addUsed(&property, path[1:])
	setProperty(schema, path[0], property)
}

// commentAbove joins the sentences right above a line that are indented as it is.
func (v *values) commentAbove(line int) string {
	if line < 1 || line > len(v.lines) {
		return ""
	}
	indent := v.lines[line-1][:len(v.lines[line-1])-len(strings.TrimLeft(v.lines[line-1], " "))]
	var sentences []string
	for above := line - 2; above >= 0 && strings.HasPrefix(v.lines[above], indent+"#"); above-- {
		text := strings.TrimPrefix(strings.TrimLeft(strings.TrimSpace(v.lines[above]), "#"), " ")
		if !disabledYAML.MatchString(text) {
			sentences = append(sentences, strings.TrimPrefix(text, "-- "))
		}
	}
	slices.Reverse(sentences)
	return strings.Join(sentences, " ")
}

// describe adds a short default to a description.
func describe(text string, byDefault any) string {
	if letters := []rune(text); len(letters) > maxDescription {
		text = string(letters[:maxDescription]) + "..."
	}
	encoded, err := json.Marshal(byDefault)
	switch {
	case err != nil || !isScalar(byDefault) || len(encoded) > maxDefaultText:
		return text
	case text == "":
		return fmt.Sprintf("The default is %s.", encoded)
	}
	return fmt.Sprintf("%s. The default is %s.", strings.TrimRight(text, "."), encoded)
}

func isScalar(value any) bool {
	switch value.(type) {
	case nil, []any, map[string]any:
		return false
	}
	return value != ""
}

func firstScalars(defaults map[string]any, outline manifest.Outline, spec *props) map[string]any {
	names := slices.DeleteFunc(keys(defaults), func(name string) bool {
		_, known := spec.Properties[name]
		return !known || !isScalar(defaults[name])
	})
	slices.SortStableFunc(names, func(a, b string) int { return outline.Line("["+a+"]") - outline.Line("["+b+"]") })
	shown := map[string]any{}
	for _, name := range names[:min(len(names), shownValues)] {
		shown[name] = defaults[name]
	}
	return shown
}

func anything() props { return props{XPreserveUnknownFields: new(true), Nullable: true} }

func openObject() props { return props{Type: "object", XPreserveUnknownFields: new(true)} }

func listOf(item props) props {
	return props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
}

func setProperty(schema *props, name string, property props) {
	if schema.Properties == nil {
		schema.Properties = map[string]props{}
	}
	schema.Properties[name] = property
}
