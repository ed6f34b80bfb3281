package scaffold

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/troth-platform/troth/lib/manifest"
)

// maxSchemaNodes bounds a schema with its references written out. What lies beyond is left open.
const maxSchemaNodes = 10_000

// jsonSchema is the part of JSON Schema that a CRD has a form for. Helm itself still checks all of it.
type jsonSchema struct {
	Ref                                      string `json:"$ref"`
	Type                                     typeList
	Title, Description, Pattern              string
	Enum                                     []apiextensionsv1.JSON
	Const                                    *apiextensionsv1.JSON
	Minimum, Maximum, MultipleOf             *float64
	ExclusiveMinimum, ExclusiveMaximum       any
	MinLength, MaxLength, MinItems, MaxItems *int64
	Required                                 []string
	Properties, PatternProperties            map[string]*jsonSchema
	AdditionalProperties, Items, Then, Else  *jsonSchema
	AllOf, AnyOf, OneOf                      []*jsonSchema

	// never is the schema false.
	never bool
}

// UnmarshalJSON takes the schema true, and the list that items can be, for one that allows anything.
func (s *jsonSchema) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		s.never = string(data) == "false"
		return nil
	}
	type plain jsonSchema
	return json.Unmarshal(data, (*plain)(s))
}

// typeList is written as a list or as one name.
type typeList []string

func (t *typeList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, (*[]string)(t))
	}
	*t = typeList{""}
	return json.Unmarshal(data, &(*t)[0])
}

// applyJSONSchema lays what a chart states over what was inferred.
func applyJSONSchema(spec *props, content []byte, defaults map[string]any) error {
	documents, err := manifest.Documents(schemaFile, content)
	if err != nil || len(documents) == 0 {
		return err
	}
	c := &converter{root: documents[0], left: maxSchemaNodes}
	applied := c.apply(*spec, &jsonSchema{Ref: "#"}, defaults, nil)
	if c.err == nil && applied.Type != "object" {
		return errors.New("it must describe a mapping")
	}
	*spec = applied
	return c.err
}

type converter struct {
	root any
	left int
	err  error
}

// apply gives base with what stated says. open are the references that are being followed.
func (c *converter) apply(base props, stated *jsonSchema, byDefault any, open []string) props {
	if c.left--; stated == nil {
		return base
	}
	if c.left < 0 {
		return loosened(base)
	}
	if stated.Ref != "" {
		if target := c.resolve(stated.Ref); target == nil || slices.Contains(open, stated.Ref) {
			base = loosened(base)
		} else {
			open = append(slices.Clip(open), stated.Ref)
			base = c.apply(base, target, byDefault, open)
		}
	}
	for _, part := range stated.AllOf {
		base = c.apply(base, part, byDefault, open)
	}
	base = typed(base, stated)
	if text := cmp.Or(stated.Description, stated.Title); text != "" {
		base.Description = describe(text, byDefault)
	}
	switch base.Type {
	case "object":
		defaults, _ := byDefault.(map[string]any)
		c.applyFields(&base, stated, defaults, open)
	case "array":
		base.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(c.apply(*base.Items.Schema, stated.Items, nil, open))}
	}
	constrain(&base, stated)
	return base
}

// resolve gives nil for a reference to another file, or by anything but a pointer.
func (c *converter) resolve(ref string) *jsonSchema {
	pointer, err := url.PathUnescape(ref)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return nil
	}
	value := c.root
	for _, step := range strings.Split(pointer, "/")[1:] {
		list, _ := value.([]any)
		mapping, _ := value.(map[string]any)
		value = mapping[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		}
	}
	var target *jsonSchema
	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &target)
	}
	if err != nil && c.err == nil {
		c.err = fmt.Errorf("it is no JSON Schema: %w", err)
	}
	return target
}

// loosened keeps the description, and the known fields of a mapping.
func loosened(base props) props {
	if base.Type != "object" {
		loose := anything()
		loose.Description = base.Description
		return loose
	}
	if base.AdditionalProperties == nil {
		base.XPreserveUnknownFields = new(true)
	}
	return base
}

// typed gives base the stated type. A CRD has one type for a field, or else leaves it open.
func typed(base props, stated *jsonSchema) props {
	types := slices.DeleteFunc(slices.Sorted(slices.Values(stated.Type)), func(name string) bool { return name == "null" })
	if len(stated.Type) == 0 && len(stated.Properties) > 0 {
		types = []string{"object"}
	}
	chosen := props{Description: base.Description}
	switch name := strings.Join(types, ","); name {
	case "":
		if len(stated.AnyOf)+len(stated.OneOf)+len(stated.Enum) == 0 {
			return base
		}
		chosen = anything()
	case base.Type:
		chosen = base
	case "object":
		chosen = openObject()
		// The fields that are stated are all that is known of it.
		if len(stated.Properties) > 0 {
			chosen.XPreserveUnknownFields = nil
		}
	case "array":
		chosen = listOf(anything())
	case "string", "integer", "number", "boolean":
		chosen.Type = name
	case "integer,number":
		chosen.Type = "number"
	case "integer,string":
		chosen.XIntOrString = true
	default:
		chosen = anything()
	}
	chosen.Description, chosen.Nullable = base.Description, chosen.Nullable || slices.Contains(stated.Type, "null")
	return chosen
}

func (c *converter) applyFields(object *props, stated *jsonSchema, defaults map[string]any, open []string) {
	extra := stated.AdditionalProperties
	object.Properties = maps.Clone(object.Properties)
	switch {
	case len(stated.PatternProperties)+len(stated.AnyOf)+len(stated.OneOf) > 0 || stated.Then != nil || stated.Else != nil:
		*object = loosened(*object)
	case extra == nil:
	case extra.never:
		object.XPreserveUnknownFields = nil
		maps.DeleteFunc(object.Properties, func(name string, _ props) bool { return stated.Properties[name] == nil })
	case len(stated.Properties)+len(stated.Required) == 0:
		// A CRD's mapping has either fixed keys or one schema for all.
		entry := c.apply(anything(), extra, nil, open)
		object.Properties, object.XPreserveUnknownFields, object.Required = nil, nil, nil
		object.AdditionalProperties = &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &entry}
	default:
		*object = loosened(*object)
	}
	if object.AdditionalProperties != nil {
		return
	}
	for _, name := range keys(stated.Properties) {
		property, inferred := object.Properties[name]
		if !inferred {
			property = anything()
		}
		property = c.apply(property, stated.Properties[name], defaults[name], open)
		// Helm checks the values once its defaults are merged in, so a mapping that has one is always there.
		if setProperty(object, name, property); defaults[name] != nil && len(property.Required) > 0 {
			object.Required = append(object.Required, name)
		}
	}
	for _, name := range stated.Required {
		if _, known := object.Properties[name]; !known {
			setProperty(object, name, anything())
		}
		if defaults[name] == nil {
			object.Required = append(object.Required, name)
		}
	}
	object.Required = slices.Compact(slices.Sorted(slices.Values(object.Required)))
}

func constrain(schema *props, stated *jsonSchema) {
	if stated.Const != nil {
		schema.Enum = []apiextensionsv1.JSON{*stated.Const}
	} else if len(stated.Enum) > 0 {
		// Whether null will do is said by nullable.
		schema.Enum = slices.DeleteFunc(slices.Clone(stated.Enum), func(choice apiextensionsv1.JSON) bool { return choice.Raw == nil })
	}
	// A pattern may need what Go's expressions lack.
	if _, err := regexp.Compile(stated.Pattern); err == nil {
		schema.Pattern = cmp.Or(stated.Pattern, schema.Pattern)
	}
	schema.MinLength, schema.MaxLength = cmp.Or(stated.MinLength, schema.MinLength), cmp.Or(stated.MaxLength, schema.MaxLength)
	schema.MinItems, schema.MaxItems = cmp.Or(stated.MinItems, schema.MinItems), cmp.Or(stated.MaxItems, schema.MaxItems)
	schema.MultipleOf = cmp.Or(stated.MultipleOf, schema.MultipleOf)
	bound(&schema.Minimum, &schema.ExclusiveMinimum, stated.Minimum, stated.ExclusiveMinimum)
	bound(&schema.Maximum, &schema.ExclusiveMaximum, stated.Maximum, stated.ExclusiveMaximum)
}

// bound takes an exclusive bound as a number, as drafts since the sixth write it, or as a flag.
func bound(limit **float64, isExclusive *bool, inclusive *float64, exclusive any) {
	if number, is := exclusive.(float64); is {
		*limit, *isExclusive = &number, true
	} else if inclusive != nil {
		*limit, *isExclusive = inclusive, exclusive == true
	}
}
