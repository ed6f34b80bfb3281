package metacontroller

import (
	"cmp"
	"errors"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/internal/importer/source"
)

// upgrade gives the spec of a v1beta1 CRD as v1 has it, or nil with a refusal.
func upgrade(written map[string]any, at source.Place) map[string]any {
	var former v1beta1.CustomResourceDefinitionSpec
	if !source.Decode(written, &former, at) {
		return nil
	}
	v1beta1.SetDefaults_CustomResourceDefinitionSpec(&former)
	var internal apiextensions.CustomResourceDefinitionSpec
	var spec apiextensionsv1.CustomResourceDefinitionSpec
	err := errors.Join(v1beta1.Convert_v1beta1_CustomResourceDefinitionSpec_To_apiextensions_CustomResourceDefinitionSpec(&former, &internal, nil),
		apiextensionsv1.Convert_apiextensions_CustomResourceDefinitionSpec_To_v1_CustomResourceDefinitionSpec(&internal, &spec, nil))
	for i := 0; spec.PreserveUnknownFields && i < len(spec.Versions); i++ {
		version := &spec.Versions[i]
		if version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			version.Schema = &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}}
		}
		keepUnknown(version.Schema.OpenAPIV3Schema)
	}
	spec.PreserveUnknownFields = false
	upgraded, unconverted := runtime.DefaultUnstructuredConverter.ToUnstructured(&spec)
	if err = cmp.Or(err, unconverted); err != nil {
		at.Refuse("%s", err)
		return nil
	}
	at.Warn("is converted to apiextensions.k8s.io/v1")
	return upgraded
}

// keepUnknown says at each level what v1beta1 said once, and adds the types that it let a schema leave out.
func keepUnknown(schema *apiextensionsv1.JSONSchemaProps) {
	for name, property := range schema.Properties {
		keepUnknown(&property)
		schema.Properties[name], schema.Type = property, cmp.Or(schema.Type, "object")
	}
	if schema.Type == "array" && schema.Items == nil {
		schema.Items = &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &apiextensionsv1.JSONSchemaProps{}}
	}
	if schema.Items != nil && schema.Items.Schema != nil {
		keepUnknown(schema.Items.Schema)
		schema.Type = cmp.Or(schema.Type, "array")
	}
	if values := schema.AdditionalProperties; values != nil && values.Schema != nil {
		keepUnknown(values.Schema)
		schema.Type = cmp.Or(schema.Type, "object")
	} else if schema.Type == "object" || schema.Type == "" && !schema.XIntOrString {
		schema.XPreserveUnknownFields = new(true)
	}
}
