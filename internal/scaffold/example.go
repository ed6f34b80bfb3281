package scaffold

import (
	"cmp"
	"math"
	"regexp"
	"regexp/syntax"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
)

const (
	exampleWord = "example"
	// maxExampleSize bounds the text of an example, whatever minimum a schema states.
	maxExampleSize = 256
)

var exampleOfFormat = map[string]string{
	"byte": "ZXhhbXBsZQ==", "date": "2030-01-01", "date-time": "2030-01-01T00:00:00Z", "duration": "1h", "email": "someone@example.com",
	"hostname": "example.com", "ipv4": "192.0.2.1", "ipv6": "2001:db8::1", "cidr": "192.0.2.0/24", "uri": "https://example.com", "uuid": "00000000-0000-4000-8000-000000000000",
}

// example is a small value that is likely to fit a schema. It has only the fields that are required, and knows nothing of CEL rules.
func example(schema *props) any {
	for _, given := range []*apiextensionsv1.JSON{schema.Default, schema.Example, firstOf(schema.Enum)} {
		var value any
		if given != nil && json.Unmarshal(given.Raw, &value) == nil && value != nil {
			return value
		}
	}
	switch {
	case schema.Type == "array" && schema.Items != nil && schema.Items.Schema != nil:
		return []any{example(schema.Items.Schema)}
	case schema.Type == "boolean":
		return false
	case schema.Type == "string":
		return exampleText(schema)
	case schema.Type == "integer" || schema.Type == "number" || schema.XIntOrString:
		return exampleNumber(schema)
	}
	return exampleObject(schema)
}

func firstOf(choices []apiextensionsv1.JSON) *apiextensionsv1.JSON {
	if len(choices) == 0 {
		return nil
	}
	return &choices[0]
}

func exampleObject(schema *props) map[string]any {
	required := schema.Required
	// A choice between fields is usually written as one list of required fields for each.
	for _, choices := range [][]props{schema.OneOf, schema.AnyOf} {
		if len(choices) > 0 {
			required = append(required[:len(required):len(required)], choices[0].Required...)
		}
	}
	object := map[string]any{}
	for _, name := range required {
		property := schema.Properties[name]
		object[name] = example(&property)
	}
	return object
}

func exampleNumber(schema *props) float64 {
	number, step := 1.0, cmp.Or(ptr.Deref(schema.MultipleOf, 0), 1)
	if least := schema.Minimum; least != nil && *least >= number {
		if number = *least; schema.ExclusiveMinimum {
			number += step
		}
	}
	if most := schema.Maximum; most != nil && *most <= number {
		if number = *most; schema.ExclusiveMaximum {
			number -= step
		}
	}
	if schema.MultipleOf != nil || schema.Type == "integer" {
		number = math.Ceil(number/step) * step
	}
	return number
}

func exampleText(schema *props) string {
	text := cmp.Or(exampleOfFormat[schema.Format], exampleWord)
	text += strings.Repeat("x", max(0, int(min(ptr.Deref(schema.MinLength, 0), maxExampleSize))-len(text)))
	text = text[:max(0, min(int64(len(text)), ptr.Deref(schema.MaxLength, maxExampleSize)))]
	if fits, _ := regexp.MatchString(schema.Pattern, text); fits {
		return text
	}
	pattern, err := syntax.Parse(schema.Pattern, syntax.Perl)
	if err != nil {
		return text
	}
	return matching(pattern)
}

// matching gives a short text that a pattern matches.
func matching(pattern *syntax.Regexp) string {
	switch pattern.Op {
	case syntax.OpLiteral:
		return string(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return "a"
	case syntax.OpCharClass:
		for _, letter := range "a1A" {
			for i := 0; i+1 < len(pattern.Rune); i += 2 {
				if pattern.Rune[i] <= letter && letter <= pattern.Rune[i+1] {
					return string(letter)
				}
			}
		}
		return string(pattern.Rune[:min(len(pattern.Rune), 1)])
	case syntax.OpCapture, syntax.OpPlus, syntax.OpAlternate:
		return matching(pattern.Sub[0])
	case syntax.OpRepeat:
		return strings.Repeat(matching(pattern.Sub[0]), pattern.Min)
	case syntax.OpConcat:
		var text strings.Builder
		for _, part := range pattern.Sub {
			text.WriteString(matching(part))
		}
		return text.String()
	}
	return ""
}
