package expression

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Type is what is known of a JSON value beforehand. nil stands for any value, CEL's dyn.
type Type struct {
	kind    types.Kind
	fields  map[string]*Type
	element *Type
	// open lets an object have fields beside those declared.
	open bool
	// size is the most items or characters, or 0 if that is not known.
	size uint64
	// fractional is true if there is a double anywhere within.
	fractional bool
}

var scalars = map[types.Kind]*cel.Type{
	types.StringKind: cel.StringType, types.IntKind: cel.IntType, types.DoubleKind: cel.DoubleType, types.BoolKind: cel.BoolType,
}

// ListOf is the type of a list of such items.
func ListOf(item *Type) *Type {
	return &Type{kind: types.ListKind, element: item, fractional: item != nil && item.fractional}
}

// MapOf is the type of a map from strings to such values.
func MapOf(value *Type) *Type {
	return &Type{kind: types.MapKind, element: value, fractional: value != nil && value.fractional}
}

func objectOf(fields map[string]*Type, open bool) *Type {
	object := &Type{kind: types.StructKind, fields: fields, open: open}
	for _, field := range fields {
		object.fractional = object.fractional || field != nil && field.fractional
	}
	return object
}

// Element is the type of a list's items or a map's values.
func (t *Type) Element() *Type {
	if t == nil {
		return nil
	}
	return t.element
}

// WithField returns an object's type with one field added or replaced. Any other type stays as it is.
func (t *Type) WithField(name string, field *Type) *Type {
	if t == nil || t.fields == nil {
		return t
	}
	fields := maps.Clone(t.fields)
	fields[name] = field
	return objectOf(fields, t.open)
}

// FromSchema is the type of values that fit a schema. Whatever it leaves open is dyn, and a string is one whatever its format.
func FromSchema(schema *apiextensionsv1.JSONSchemaProps) *Type {
	if schema == nil || schema.XIntOrString || schema.Nullable && schema.Type != "object" {
		return nil
	}
	switch schema.Type {
	case "string":
		return (&Type{kind: types.StringKind}).upTo(schema.MaxLength)
	case "integer":
		return &Type{kind: types.IntKind}
	case "number":
		return &Type{kind: types.DoubleKind, fractional: true}
	case "boolean":
		return &Type{kind: types.BoolKind}
	case "array":
		var item *Type
		if schema.Items != nil {
			item = FromSchema(schema.Items.Schema)
		}
		return ListOf(item).upTo(schema.MaxItems)
	case "object":
		return fromObjectSchema(schema)
	}
	return nil
}

func fromObjectSchema(schema *apiextensionsv1.JSONSchemaProps) *Type {
	additional := schema.AdditionalProperties
	if len(schema.Properties) == 0 {
		if additional != nil && additional.Schema != nil {
			return MapOf(FromSchema(additional.Schema)).upTo(schema.MaxProperties)
		}
		return nil
	}
	fields := map[string]*Type{}
	for name, property := range schema.Properties {
		fields[name] = FromSchema(&property)
	}
	preserves := schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields
	object := objectOf(fields, preserves || additional != nil && additional.Allows)
	if schema.XEmbeddedResource {
		return object.withObjectMeta()
	}
	return object
}

// FromResourceSchema is FromSchema for the root of a CRD's schema, which has apiVersion, kind and metadata without saying so.
func FromResourceSchema(schema *apiextensionsv1.JSONSchemaProps) *Type {
	object := FromSchema(schema)
	if object == nil || object.fields == nil {
		object = objectOf(map[string]*Type{}, true)
	}
	return object.withObjectMeta()
}

func (t *Type) withObjectMeta() *Type {
	text := &Type{kind: types.StringKind}
	return t.WithField("apiVersion", text).WithField("kind", text).WithField("metadata", FromGo(reflect.TypeFor[metav1.ObjectMeta]()))
}

func (t *Type) upTo(size *int64) *Type {
	if size != nil && *size > 0 {
		t.size = uint64(*size)
	}
	return t
}

// FromGo is the type of a Go type's JSON. What marshals itself, as a quantity or a time does, is dyn.
func FromGo(t reflect.Type) *Type { return goTypes{}.convert(t) }

// goTypes holds the structs that have been met. One that is still being converted is nil, which ends a recursion.
type goTypes map[reflect.Type]*Type

func (seen goTypes) convert(t reflect.Type) *Type {
	if reflect.PointerTo(t).Implements(reflect.TypeFor[json.Marshaler]()) {
		return nil
	}
	switch t.Kind() {
	case reflect.Pointer:
		return seen.convert(t.Elem())
	case reflect.String:
		return &Type{kind: types.StringKind}
	case reflect.Bool:
		return &Type{kind: types.BoolKind}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return &Type{kind: types.IntKind}
	case reflect.Map:
		return MapOf(seen.convert(t.Elem()))
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return &Type{kind: types.StringKind}
		}
		return ListOf(seen.convert(t.Elem()))
	case reflect.Struct:
		if _, met := seen[t]; !met {
			seen[t] = nil
			seen[t] = objectOf(seen.fields(t), false)
		}
		return seen[t]
	}
	return nil
}

func (seen goTypes) fields(t reflect.Type) map[string]*Type {
	fields := map[string]*Type{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Struct:
			maps.Copy(fields, seen.fields(field.Type))
		case name != "" && name != "-":
			fields[name] = seen.convert(field.Type)
		}
	}
	return fields
}

// conform makes doubles of whole numbers where the type has doubles, since JSON does not tell 1.0 from 1.
func (t *Type) conform(value any) any {
	if t == nil || !t.fractional {
		return value
	}
	switch value := value.(type) {
	case int64:
		if t.kind == types.DoubleKind {
			return float64(value)
		}
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = t.element.conform(item)
		}
		return items
	case map[string]any:
		entries := make(map[string]any, len(value))
		for key, entry := range value {
			entries[key] = t.child(key).conform(entry)
		}
		return entries
	}
	return value
}

// child is the type of a field, an item or a map's value.
func (t *Type) child(key string) *Type {
	if t != nil && t.fields != nil {
		return t.fields[key]
	}
	return t.Element()
}

// shape is a type as JSON sees it.
func (t *Type) shape() string {
	return map[types.Kind]string{
		types.StringKind: "a string", types.IntKind: "a number", types.DoubleKind: "a number", types.BoolKind: "a bool",
		types.ListKind: "a list", types.MapKind: "a map", types.StructKind: "a map",
	}[t.kind]
}

// fits is false only if no value of the type, but an empty one, can be stored as want.
func (t *Type) fits(want *Type) bool {
	return t == nil || want == nil || t.shape() == want.shape() && t.element.fits(want.element)
}
