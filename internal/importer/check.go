package importer

import (
	"context"
	"errors"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/lib/crdschema"
)

// maxPromiseBytes is what etcd stores of one object by default.
const maxPromiseBytes = 3 << 19

// servedAPI is one version of the requests of a Promise.
type servedAPI struct {
	schema.GroupVersionKind
	promise string
	schema  *structural.Structural
}

// check refuses the source of whatever admission would refuse without asking a cluster.
func check(d *draft.Draft) (apis []*servedAPI) {
	switch size := len(draft.Raw(&d.Promise).Raw); {
	case size > maxPromiseBytes:
		d.From.Refuse("gives a Promise of %d KiB, and Kubernetes stores %d; shorten its schema, or split it", size>>10, maxPromiseBytes>>10)
		return nil
	case size > apivalidation.TotalAnnotationSizeLimitB:
		d.From.Warn("gives a Promise of %d KiB, which is too large for a plain kubectl apply; use kubectl apply --server-side", size>>10)
	}
	for _, problem := range append(validation.IsDNS1123Subdomain(d.Name), validation.IsValidLabelValue(d.Name)...) {
		d.Blame("metadata.name", problem)
	}
	crd, err := admission.Offline(&d.Promise)
	blame(d, err)
	if crd == nil {
		return nil
	}
	for i, version := range crd.Spec.Versions {
		at := field.NewPath(draft.APIField, "spec", "versions").Index(i).Child("schema", "openAPIV3Schema")
		shape, err := checkSchema(version.Schema.OpenAPIV3Schema, at)
		blame(d, err)
		apis = append(apis, &servedAPI{schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}, d.Name, shape})
	}
	return apis
}

// checkSchema applies the API server's rules for a schema's structure and its defaults.
func checkSchema(written *apiextensionsv1.JSONSchemaProps, at *field.Path) (*structural.Structural, error) {
	shape, _, err := crdschema.Convert(written)
	if err != nil {
		return nil, field.Invalid(at, field.OmitValueType{}, err.Error())
	}
	if problems := structural.ValidateStructural(at, shape); len(problems) > 0 {
		return nil, problems.ToAggregate()
	}
	problems, err := defaulting.ValidateDefaults(context.Background(), at, shape, true, true)
	if err != nil {
		return nil, field.Invalid(at, field.OmitValueType{}, err.Error())
	}
	return shape, problems.ToAggregate()
}

func blame(d *draft.Draft, err error) {
	if several, is := errors.AsType[utilerrors.Aggregate](err); is {
		for _, one := range several.Errors() {
			blame(d, one)
		}
	} else if located, is := errors.AsType[*field.Error](err); is {
		d.Blame(located.Field, located.ErrorBody())
	} else if err != nil {
		d.From.Refuse("gives an invalid Promise: %s", err)
	}
}
