package kro

import (
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/troth-platform/troth/internal/importer/source"
)

type props = apiextensionsv1.JSONSchemaProps

// maxSchemaNodes bounds a schema with its named types written out, which can double at each level.
const maxSchemaNodes = 20_000

var atomicTypes = map[string]string{"string": "string", "integer": "integer", "boolean": "boolean", "float": "number", "number": "number"}

// simpleSchema turns kro's notation, such as `integer | default=1`, into OpenAPI.
type simpleSchema struct {
	types map[string]any
	at    source.Place
	// within are the named types that are being written out, and used all that have been.
	within []string
	used   map[string]bool
	nodes  int
}

func openAPI(spec, types map[string]any, at source.Place) props {
	s := &simpleSchema{types: types, at: at, used: map[string]bool{}}
	schema := s.object(spec, at.Child("spec"))
	for _, name := range slices.Sorted(maps.Keys(types)) {
		if !s.used[name] {
			at.Child("types").Key(name).Warn("is left out, as no field has this type")
		}
	}
	return schema
}

// field is a schema, and what its markers say to the object that holds it.
type field struct {
	props
	required bool
}

func (s *simpleSchema) object(fields map[string]any, at source.Place) props {
	object, defaulted := props{Type: "object", Properties: map[string]props{}}, false
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		f := s.field(fields[name], at.Key(name))
		if object.Properties[name] = f.props; f.required {
			object.Required = append(object.Required, name)
		}
		defaulted = defaulted || f.Default != nil
	}
	// The API server applies the defaults only of objects that are there.
	if defaulted && len(object.Required) == 0 {
		object.Default = &apiextensionsv1.JSON{Raw: []byte("{}")}
	}
	return object
}

func (s *simpleSchema) field(written any, at source.Place) field {
	switch written := written.(type) {
	case map[string]any:
		return field{props: s.object(written, at)}
	case string:
		name, markers, _ := strings.Cut(written, "|")
		f := s.named(strings.TrimSpace(name), at)
		if err := f.mark(markers); err != nil {
			at.Refuse("%s", err)
		}
		return f
	}
	at.Refuse(`must be a type, such as string or "[]string" in quotes, or a mapping of fields`)
	return anything()
}

func anything() field { return field{props: props{Type: "object", XPreserveUnknownFields: new(true)}} }

func (s *simpleSchema) named(name string, at source.Place) field {
	if s.nodes++; s.nodes > maxSchemaNodes {
		s.at.Refuse("has more than %d fields once its types are written out; nest fewer types", maxSchemaNodes)
		return anything()
	}
	if item, is := strings.CutPrefix(name, "[]"); is {
		return field{props: props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: new(s.named(item, at).props)}}}
	}
	if value, is := strings.CutPrefix(name, "map[string]"); is {
		return field{props: props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: new(s.named(value, at).props)}}}
	}
	switch declared, known := s.types[name]; {
	case atomicTypes[name] != "":
		return field{props: props{Type: atomicTypes[name]}}
	case name == "object":
	case !known:
		at.Refuse("%q is no type; use string, integer, float, boolean, object, []T, map[string]T or a name under types", name)
	case slices.Contains(s.within, name):
		at.Refuse("the type %s contains itself, which a CRD cannot express; use object here", name)
	default:
		s.within, s.used[name] = append(s.within, name), true
		defer func() { s.within = s.within[:len(s.within)-1] }()
		return s.field(declared, s.at.Child("types").Key(name))
	}
	return anything()
}
