package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines"
)

// identityKeys are the top-level keys that are no part of a request's content.
var identityKeys = []string{"apiVersion", "kind", "metadata"}

// readableMetadata is what an edit can change, or nothing can. The rest would make one request convert differently over time.
var readableMetadata = []string{"name", "namespace", "labels", "annotations"}

func checkWritable(target path, at *field.Path) field.ErrorList {
	var cause string
	switch {
	case slices.Contains(identityKeys, target[0]):
		cause = "a conversion cannot change " + target[0]
	case isComputed(target[0]):
		cause = "a top-level key cannot be computed"
	case target.inStatus() && len(target) == 1:
		cause = "the status also holds the platform's fields; name yours one by one"
	case target.inStatus() && slices.Contains(pipelines.SharedStatusKeys(), target[1]):
		cause = fmt.Sprintf("status.%s is the platform's, and the same at every version", target[1])
	default:
		return nil
	}
	return field.ErrorList{field.Forbidden(at, cause)}
}

func checkReads(template *expression.Template, target path) (errs field.ErrorList) {
	for _, one := range template.Expressions {
		for _, reference := range one.References {
			var cause string
			switch read := path(reference.Path); {
			case len(read) == 0 || read[0] == expression.Any:
				cause = "must name the fields of the request that it reads"
			case read[0] == "metadata" && (len(read) == 1 || !slices.Contains(readableMetadata, read[1])):
				cause = "of the metadata it may read only " + strings.Join(readableMetadata, ", ")
			case read.inStatus() && !target.inStatus():
				cause = "only a field of the status may depend on the status"
			default:
				continue
			}
			errs = append(errs, field.Forbidden(one.Path, cause))
			break
		}
	}
	return errs
}

// checkType compares a part of a template, which is known to compile, with the schema of its place.
func (s *step) checkType(value any, schema *props, at *field.Path) (errs field.ErrorList) {
	found := celName(value)
	switch value := value.(type) {
	case string:
		if whole, faults := s.env.Standalone(value, at); len(faults) == 0 && value == strings.TrimSpace(value) {
			found = whole.TypeName()
		}
	case []any:
		for i, item := range value {
			errs = append(errs, s.checkType(item, itemSchema(schema), at.Index(i))...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if child, held := fieldSchema(schema, key); held {
				errs = append(errs, s.checkType(value[key], child, at.Child(key))...)
			} else if !isComputed(key) {
				errs = append(errs, field.Forbidden(at.Child(key), s.to.name+" has no such field"))
			}
		}
	}
	if !mayHold(schema, found) {
		return field.ErrorList{field.TypeInvalid(at, field.OmitValueType{}, fmt.Sprintf("yields %s, and the field is of type %s at %s", found, describe(schema), s.to.name))}
	}
	return errs
}

// mayHold is false if no value of a type, as CEL writes it, fits a schema.
func mayHold(schema *props, celType string) bool {
	kind, parameters, _ := strings.Cut(strings.TrimSuffix(celType, ")"), "(")
	switch {
	case schema == nil || kind == "dyn" || schema.Type == "" && !schema.XIntOrString:
		return true
	case kind == "optional_type":
		return mayHold(schema, parameters)
	}
	switch kind {
	case "null", "null_type":
		return schema.Nullable
	case "bool":
		return schema.Type == "boolean"
	case "int", "uint":
		return schema.Type == "integer" || schema.Type == "number" || schema.XIntOrString
	case "double":
		return schema.Type == "number"
	case "list":
		return schema.Type == "array" && mayHold(itemSchema(schema), parameters)
	case "map":
		_, values, _ := strings.Cut(parameters, ", ")
		return schema.Type == "object" && (schema.AdditionalProperties == nil || mayHold(schema.AdditionalProperties.Schema, values))
	case "object":
		return schema.Type == "object"
	}
	// Times, quantities and the like are written as text.
	return schema.Type == "string" || schema.XIntOrString
}

func celName(value any) string {
	switch value.(type) {
	case string:
		return "string"
	case bool:
		return "bool"
	case int64:
		return "int"
	case float64:
		return "double"
	case []any:
		return "list(dyn)"
	case map[string]any:
		return "map(string, dyn)"
	}
	return "null"
}

func describe(schema *props) string {
	switch items := itemSchema(schema); {
	case schema.XIntOrString:
		return "integer or string"
	case items != nil && items.Type != "":
		return "array of " + describe(items)
	}
	return schema.Type
}

// anyItem stands in a path for the items of a list, or the values of a map.
const anyItem = "*"

// checkCarried finds the fields that need a rule and have none: those that change type, and required ones with no source.
// from is nil where the source does not declare the field.
func (s *step) checkCarried(at path, from, to *props) (errs field.ErrorList) {
	needsRule := func(cause string) field.ErrorList {
		return field.ErrorList{field.Required(s.at.Child("set", at...), cause+"; give it a rule")}
	}
	mentioned := s.mentioned()
	switch {
	case to == nil || at.inStatus() || len(at) > 0 && slices.Contains(identityKeys, at[0]) || slices.ContainsFunc(mentioned, at.within):
		return nil
	case from != nil && !carries(from, to) && !slices.ContainsFunc(mentioned, at.holds):
		return needsRule(fmt.Sprintf("the field is of type %s at %s and %s at %s", describe(from), s.from.name, describe(to), s.to.name))
	case from == nil && !slices.ContainsFunc(mentioned, at.holds):
		return nil
	}
	for _, key := range slices.Sorted(maps.Keys(to.Properties)) {
		target, child := to.Properties[key], at.child(key)
		source, held := fieldSchema(from, key)
		made := slices.ContainsFunc(s.set, func(one assignment) bool { return child.holds(one.path) || child.within(one.path) })
		made = made || slices.ContainsFunc(s.ensure, child.holds)
		if slices.Contains(to.Required, key) && target.Default == nil && (from == nil || !held) && !made {
			errs = append(errs, field.Required(s.at.Child("set", child...), fmt.Sprintf("%s requires the field, and %s does not have it; give it a rule", s.to.name, s.from.name)))
			continue
		}
		errs = append(errs, s.checkCarried(child, source, &target)...)
	}
	if from != nil && from.AdditionalProperties != nil && to.AdditionalProperties != nil {
		errs = append(errs, s.checkCarried(at.child(anyItem), from.AdditionalProperties.Schema, to.AdditionalProperties.Schema)...)
	}
	return append(errs, s.checkCarried(at.child(anyItem), itemSchema(from), itemSchema(to))...)
}

// checkMoved holds a rule that only names another field to what is asked of a field that carries over.
func (s *step) checkMoved(value any, template *expression.Template, target path, schema *props) field.ErrorList {
	if _, isText := value.(string); !isText || len(template.Expressions) != 1 || len(template.Expressions[0].References) != 1 {
		return nil
	}
	read := path(template.Expressions[0].References[0].Path)
	if strings.NewReplacer(" ", "", "?", "").Replace(fmt.Sprint(value)) != fmt.Sprintf("${%s.%s}", variable, read) {
		return nil
	}
	source, _ := schemaAt(s.from.schema, read)
	errs := (&step{at: s.at, from: s.from, to: s.to}).checkCarried(target, source, schema)
	for _, err := range errs {
		err.Detail += ", in place of copying " + read.String()
	}
	return errs
}

// carries is false if some value of one schema's type does not fit the other. What has no type is judged when it is converted.
func carries(from, to *props) bool {
	if from.Type == "" && !from.XIntOrString {
		return true
	}
	kinds := func(schema *props) []string {
		switch {
		case schema.XIntOrString:
			return []string{"integer", "string"}
		case schema.Type == "number":
			return []string{"integer", "number"}
		case schema.Type == "":
			return []string{"integer", "number", "string", "boolean", "array", "object"}
		}
		return []string{schema.Type}
	}
	return !slices.ContainsFunc(kinds(from), func(kind string) bool { return !slices.Contains(kinds(to), kind) })
}
