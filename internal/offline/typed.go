package offline

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// goType is the shape of what a CRD leaves open and the platform decodes into a struct.
type goType struct{ reflect.Type }

func typeOf(t reflect.Type) goType {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return goType{t}
}

func (t goType) decodesItself() bool {
	return reflect.PointerTo(t.Type).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// structFields maps a goType to its fields.
var structFields sync.Map

func (t goType) fields() map[string]shape {
	if t.Kind() != reflect.Struct || t.decodesItself() {
		return nil
	}
	if known, found := structFields.Load(t); found {
		return known.(map[string]shape)
	}
	fields := map[string]shape{}
	for member := range t.Fields() {
		switch name, _, _ := strings.Cut(member.Tag.Get("json"), ","); {
		case name == "" && member.Anonymous:
			maps.Copy(fields, typeOf(member.Type).fields())
		case name != "" && name != "-":
			fields[name] = typeOf(member.Type)
		}
	}
	structFields.Store(t, fields)
	return fields
}

// conformer reports all that a decoder would stop at the first of. It takes those parts out, so that the rest can be judged.
type conformer struct {
	*findings
	// unknownIs is the severity of a key that the type lacks.
	unknownIs Severity
}

// conform is false if the value as a whole does not fit T.
func conform[T any](f *findings, value any, path string, unknownIs Severity) bool {
	return conformer{f, unknownIs}.fits(value, typeOf(reflect.TypeFor[T]()), path, nil)
}

func (c conformer) fits(value any, t goType, path string, parent *place) bool {
	mapping, isMapping := value.(map[string]any)
	list, isList := value.([]any)
	if isMapping && (t.Type == reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrArray]() || t.Type == reflect.TypeFor[apiextensionsv1.JSONSchemaPropsOrBool]()) {
		t = goType{reflect.TypeFor[apiextensionsv1.JSONSchemaProps]()}
	}
	switch {
	case value == nil:
	case t.decodesItself():
		return c.decodes(value, t, path)
	case isMapping && t.Kind() == reflect.Struct:
		c.fitFields(mapping, &place{path, t, parent})
	case isMapping && t.Kind() == reflect.Map:
		for key, entry := range mapping {
			if !c.fits(entry, typeOf(t.Elem()), fmt.Sprintf("%s[%s]", path, key), parent) {
				delete(mapping, key)
			}
		}
	case isList && t.Kind() == reflect.Slice:
		for i, item := range list {
			if !c.fits(item, typeOf(t.Elem()), fmt.Sprintf("%s[%d]", path, i), parent) {
				list[i] = nil
			}
		}
	default:
		return c.decodes(value, t, path)
	}
	return true
}

func (c conformer) fitFields(mapping map[string]any, at *place) {
	message := "unknown field"
	if c.unknownIs == Warning {
		message = "unknown field, which is ignored"
	}
	for key, entry := range mapping {
		member, known := at.shape.fields()[key]
		if !known {
			c.unknown(c.unknownIs, at, key, message)
		}
		if !known || !c.fits(entry, member.(goType), at.child(key), at) {
			delete(mapping, key)
		}
	}
}

func (c conformer) decodes(value any, t goType, path string) bool {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = utiljson.Unmarshal(encoded, reflect.New(t.Type).Interface())
	}
	want, got := t.openAPIType(), typeOf(reflect.TypeOf(value)).openAPIType()
	switch {
	case err == nil:
	case t.decodesItself():
		c.refuse(path, "%s", join(brief(value), strings.TrimPrefix(err.Error(), "json: ")))
	case want == got:
		c.refuse(path, "%s is out of range", brief(value))
	default:
		c.refuse(path, "%s", mismatch(want, got))
	}
	return err == nil
}

func (t goType) openAPIType() string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "object"
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "string"
		}
		return "array"
	case reflect.String:
		return "string"
	case reflect.Bool:
		return "boolean"
	case reflect.Float32, reflect.Float64:
		return "number"
	}
	return "integer"
}

// decode fills a struct from an object that has been conformed to it, or validated by its schema.
func decode[T any](object map[string]any) (*T, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	typed := new(T)
	return typed, utiljson.Unmarshal(encoded, typed)
}
