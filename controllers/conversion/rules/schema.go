package rules

import (
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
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

// fit gives a copy of as much of a value as a schema can hold. Beside what the API server would
// prune, it leaves out values of the wrong type, which would break server-side apply.
func fit(value any, schema *props) maybe {
	if !mayHold(schema, celName(value)) {
		return maybe{}
	}
	switch value := value.(type) {
	case map[string]any:
		fitted := make(map[string]any, len(value))
		for key, entry := range value {
			if child, held := fieldSchema(schema, key); held {
				if schema != nil && schema.XEmbeddedResource && key == "metadata" {
					child = nil
				}
				fit(entry, child).storeIn(fitted, key)
			}
		}
		return some(fitted)
	case []any:
		fitted := make([]any, len(value))
		for i, item := range value {
			one := fit(item, itemSchema(schema))
			if !one.present {
				return maybe{}
			}
			fitted[i] = one.value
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

// validator checks all of a schema but its x-kubernetes-validations.
func validator(schema *props) func(map[string]any) []string {
	parsed := sync.OnceValues(func() (*spec.Schema, error) {
		encoded, err := json.Marshal(schema)
		if err != nil {
			return nil, err
		}
		openAPI := &spec.Schema{}
		return openAPI, json.Unmarshal(encoded, openAPI)
	})
	return func(content map[string]any) (faults []string) {
		openAPI, err := parsed()
		if err != nil {
			return []string{err.Error()}
		}
		for _, fault := range validate.NewSchemaValidator(openAPI, nil, "", strfmt.Default).Validate(content).Errors {
			faults = append(faults, fault.Error())
		}
		return faults
	}
}
