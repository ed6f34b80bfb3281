package kro

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/troth-platform/troth/internal/importer/draft"
)

// markerTypes has the type of the fields that a marker is for, if it is not for all.
var markerTypes = map[string]string{
	"pattern": "string", "minLength": "string", "maxLength": "string",
	"minItems": "array", "maxItems": "array", "uniqueItems": "array", "listType": "array", "listMapKey": "array",
}

var unescapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)

// mark applies markers, such as `required=true description="The name"`.
func (f *field) mark(markers string) error {
	words, err := splitMarkers(markers)
	for i := 0; err == nil && i < len(words); i++ {
		name, value, found := strings.Cut(words[i], "=")
		if len(value) > 1 && value[0] == '"' && value[len(value)-1] == '"' {
			value = unescapes.Replace(value[1 : len(value)-1])
		}
		if wanted := cmp.Or(markerTypes[name], f.Type); !found {
			err = errors.New("has no value; write name=value, with quotes around a value that has spaces")
		} else if wanted != f.Type {
			err = fmt.Errorf("is for the type %s, not %s", wanted, f.Type)
		} else {
			err = f.apply(name, value)
		}
		if invalid, is := errors.AsType[*strconv.NumError](err); is {
			err = fmt.Errorf("cannot be %q", invalid.Num)
		}
		if err != nil {
			err = fmt.Errorf("the marker %s %w", name, err)
		}
	}
	return err
}

// splitMarkers splits at the spaces that are outside quotes and brackets.
func splitMarkers(markers string) ([]string, error) {
	var words []string
	var quoted, escaped bool
	depth, start := 0, 0
	for i, r := range markers + " " {
		switch {
		case escaped:
			escaped = false
		case r == '"':
			quoted = !quoted
		case quoted:
			escaped = r == '\\'
		case r == '{' || r == '[':
			depth++
		case r == '}' || r == ']':
			depth--
		case depth == 0 && unicode.IsSpace(r):
			if word := strings.TrimSpace(markers[start:i]); word != "" {
				words = append(words, word)
			}
			start = i
		}
	}
	if quoted || depth != 0 {
		return nil, errors.New("a quote or a bracket in its markers has no partner")
	}
	return words, nil
}

func (f *field) apply(name, value string) (err error) {
	count := func() *int64 {
		var parsed int64
		parsed, err = strconv.ParseInt(value, 10, 64)
		return &parsed
	}
	bound := func() *float64 {
		var parsed float64
		if json.Unmarshal([]byte(value), &parsed) != nil {
			err = fmt.Errorf("cannot be %q", value)
		}
		return &parsed
	}
	var set bool
	switch name {
	case "required":
		f.required, err = strconv.ParseBool(value)
	case "description":
		f.Description = value
	case "default":
		f.Default, err = f.literal(value)
	case "enum":
		err = f.enumerate(value)
	case "minimum":
		f.Minimum = bound()
	case "maximum":
		f.Maximum = bound()
	case "minLength":
		f.MinLength = count()
	case "maxLength":
		f.MaxLength = count()
	case "minItems":
		f.MinItems = count()
	case "maxItems":
		f.MaxItems = count()
	case "pattern":
		f.Pattern = value
		if _, invalid := regexp.Compile(value); invalid != nil {
			err = fmt.Errorf("is invalid: %w", invalid)
		}
	case "uniqueItems":
		// A CRD may not use OpenAPI's keyword.
		if set, err = strconv.ParseBool(value); set {
			f.XListType = new("set")
		}
	case "listType":
		f.XListType = &value
		if value != "atomic" && value != "set" && value != "map" {
			err = errors.New("must be atomic, set or map")
		}
	case "listMapKey":
		f.XListMapKeys = append(f.XListMapKeys, strings.Split(strings.ReplaceAll(value, " ", ""), ",")...)
	case "immutable":
		if set, err = strconv.ParseBool(value); set {
			f.XValidations = append(f.XValidations, apiextensionsv1.ValidationRule{Rule: "self == oldSelf", Message: "field is immutable"})
		}
	case "validation":
		f.XValidations = append(f.XValidations, apiextensionsv1.ValidationRule{Rule: value})
		if parse(value) == nil {
			err = errors.New("is not CEL")
		}
	default:
		err = errors.New("is unknown; correct or remove it")
	}
	return err
}

// literal reads a value of the field's type. In a string, JSON's escapes count.
func (f *field) literal(value string) (*apiextensionsv1.JSON, error) {
	raw := []byte(value)
	if f.Type == "string" {
		if raw = []byte(`"` + value + `"`); !json.Valid(raw) {
			raw = draft.Raw(value).Raw
		}
	}
	if !json.Valid(raw) {
		return nil, fmt.Errorf("cannot be %q for the type %s; write it as JSON", value, f.Type)
	}
	return &apiextensionsv1.JSON{Raw: raw}, nil
}

func (f *field) enumerate(values string) error {
	f.Enum = nil
	for value := range strings.SplitSeq(values, ",") {
		member, err := f.literal(strings.TrimSpace(value))
		if err != nil {
			return err
		}
		f.Enum = append(f.Enum, *member)
	}
	return nil
}
