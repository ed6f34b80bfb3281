package importer

import (
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines/compose"
)

// convertScalars makes strings of the numbers and booleans that a composition puts where text must be, which has only one meaning.
// The compiler knows the types, so its errors say where they are. Any other error is left for the check.
func convertScalars(d *draft.Draft) {
	var crd apiextensionsv1.CustomResourceDefinition
	if d.Composition == nil || json.Unmarshal(d.Spec.API.Raw, &crd) != nil {
		return
	}
	var options compose.Options
	for _, version := range crd.Spec.Versions {
		if version.Storage && version.Schema != nil {
			options.Schema = version.Schema.OpenAPIV3Schema
		}
	}
	at, c := field.NewPath(draft.ComposeField), conversions{}
	_, errs := compose.Compile(d.Composition, options, at)
	for _, err := range errs {
		if err.Origin == expression.ScalarAsText || err.Origin == expression.OptionalScalarAsText {
			c[err.Field] = append(c[err.Field], err)
			d.Warn(err.Field, "is given a number or a boolean, which is converted to a string")
		}
	}
	if len(c) == 0 {
		return
	}
	for i, r := range d.Composition.Resources {
		c.template(r.Template, at.Child("resources").Index(i).Child("template"))
	}
	c.template(d.Composition.Status, at.Child("status"))
	d.SetComposition(d.Composition)
}

// conversions are the errors to mend, by their field.
type conversions map[string]field.ErrorList

func (c conversions) template(raw *runtime.RawExtension, at *field.Path) {
	var value any
	if raw != nil && json.Unmarshal(raw.Raw, &value) == nil {
		*raw = *draft.Raw(c.value(value, at))
	}
}

func (c conversions) value(value any, at *field.Path) any {
	switch value := value.(type) {
	case string:
		return c.text(value, at)
	case []any:
		for i, item := range value {
			value[i] = c.value(item, at.Index(i))
		}
	case map[string]any:
		for key, member := range value {
			value[key] = c.value(member, expression.FieldPath(at, key))
		}
	}
	return value
}

func (c conversions) text(text string, at *field.Path) string {
	segments, err := expression.Split(text)
	errs := c[at.String()]
	if err != nil || len(errs) == 0 {
		return text
	}
	var converted strings.Builder
	for _, segment := range segments {
		source := segment.Text
		if !segment.IsExpression {
			converted.WriteString(source)
			continue
		}
		found := slices.IndexFunc(errs, func(err *field.Error) bool { // An error may abridge its expression.
			start, abridged := strings.CutSuffix(fmt.Sprint(err.BadValue), "...")
			return start == source || abridged && strings.HasPrefix(source, start)
		})
		if found >= 0 && strings.Contains(source, "//") { // A comment would take in the bracket.
			source += "\n"
		}
		if found >= 0 && errs[found].Origin == expression.ScalarAsText {
			source = "string(" + source + ")"
		} else if found >= 0 {
			source = "(" + source + ").optMap(value, string(value))"
		}
		converted.WriteString("${" + source + "}")
	}
	return converted.String()
}
