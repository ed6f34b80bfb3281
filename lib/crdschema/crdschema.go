// Package crdschema turns a CRD's schema into the forms that the API server's own libraries take.
package crdschema

import (
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// Convert gives the structural form, which prunes, defaults and runs CEL rules, and the internal one, which validates values.
// Neither shares memory with written.
func Convert(written *apiextensionsv1.JSONSchemaProps) (*schema.Structural, *apiextensions.JSONSchemaProps, error) {
	internal := &apiextensions.JSONSchemaProps{}
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written.DeepCopy(), internal, nil); err != nil {
		return nil, nil, err
	}
	structural, err := schema.NewStructural(internal)
	return structural, internal, err
}
