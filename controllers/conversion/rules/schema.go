package rules

import (
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/lib/expression"
)

// props is a schema. nil holds any value.
type props = apiextensionsv1.JSONSchemaProps

// fieldSchema gives the schema of an object's field, and whether the object can hold that field at all.
func fieldSchema(object *props, key string) (_ *props, held bool) {
	if object == nil {
		return nil, true
	}
	if declared, found := object.Properties[key]; found {
		return &declared, true
	}
	if additional := object.AdditionalProperties; additional != nil {
		return additional.Schema, additional.Allows || additional.Schema != nil
	}
	return nil, preserves(object) || object.XEmbeddedResource && (key == "apiVersion" || key == "kind" || key == "metadata")
}

func preserves(schema *props) bool {
	return schema.XPreserveUnknownFields != nil && *schema.XPreserveUnknownFields
}

func itemSchema(list *props) *props {
	if list == nil || list.Items == nil {
		return nil
	}
	return list.Items.Schema
}

func schemaAt(schema *props, at path) (_ *props, held bool) {
	for _, key := range at {
		if schema, held = fieldSchema(schema, key); !held {
			return nil, false
		}
	}
	return schema, true
}

// fitting has what fit has left out.
type fitting struct {
	mismatches []mismatch
	// unknown are the fields that the schema does not have.
	unknown []path
}

// mismatch is a value of the wrong type.
type mismatch struct {
	at            path
	found, wanted string
}

func (m mismatch) String() string {
	return fmt.Sprintf("%s is %s where the type is %s", m.at, m.found, m.wanted)
}

// fit gives a copy of as much of a value as a schema can hold. Beside what the API server would
// prune, it leaves out values of the wrong type, which would break server-side apply. A list that has one is left out whole.
func (f *fitting) fit(at path, value any, schema *props) maybe {
	if found := celName(value); !mayHold(schema, found) {
		// The API server too takes a field that is null for an absent one.
		if value != nil || at[len(at)-1] == expression.Any {
			f.mismatches = append(f.mismatches, mismatch{at, found, describe(schema)})
		}
		return maybe{}
	}
	switch value := value.(type) {
	case map[string]any:
		fitted := make(map[string]any, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			child, held := fieldSchema(schema, key)
			if !held {
				f.unknown = append(f.unknown, at.child(key))
				continue
			}
			if schema != nil && schema.XEmbeddedResource && key == "metadata" {
				child = nil
			}
			f.fit(at.child(key), value[key], child).storeIn(fitted, key)
		}
		return some(fitted)
	case []any:
		fitted, before := make([]any, len(value)), len(f.mismatches)
		for i, item := range value {
			if fitted[i] = f.fit(at.child(expression.Any), item, itemSchema(schema)).value; len(f.mismatches) > before {
				return maybe{}
			}
		}
		return some(fitted)
	}
	return some(value)
}

// Default fills in a schema's defaults, which the API server does not do for a request that it has converted.
func Default(value any, schema *apiextensionsv1.JSONSchemaProps) {
	if schema == nil {
		return
	}
	switch value := value.(type) {
	case map[string]any:
		for key, declared := range schema.Properties {
			if _, set := value[key]; !set && declared.Default != nil {
				decode(declared.Default.Raw).storeIn(value, key)
			}
		}
		for key, entry := range value {
			child, _ := fieldSchema(schema, key)
			Default(entry, child)
		}
	case []any:
		for _, item := range value {
			Default(item, itemSchema(schema))
		}
	}
}

func defaultOf(schema *props) maybe {
	value := decode(schema.Default.Raw)
	Default(value.value, schema)
	return value
}

// withDefaults gives a copy of a request's content, as the API server would fill it in.
func (v *version) withDefaults(content map[string]any) map[string]any {
	content = runtime.DeepCopyJSON(content)
	Default(content, v.schema)
	return content
}
