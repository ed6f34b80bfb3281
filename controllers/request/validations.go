package request

import (
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/lib/crdschema"
)

const maxCompiledSchemas = 256

// compiledSchemas maps the schema of a definition, which never changes, to its *cel.Validator.
var compiledSchemas = lru.New(maxCompiledSchemas)

// brokenRule gives the first of a schema's x-kubernetes-validations that a request breaks, or "". The API server checks
// only those of the version that is written, and a write at one version can set any field of another through the
// annotations that conversion keeps. Rules that read oldSelf are left out, since there is no earlier value here.
func brokenRule(ctx context.Context, request *unstructured.Unstructured, of *apiextensionsv1.JSONSchemaProps) (string, error) {
	validator, err := validatorOf(of)
	if validator == nil {
		return "", err
	}
	content := request.DeepCopy().Object
	rules.Default(content, of)
	faults, _ := validator.Validate(ctx, nil, nil, content, nil, celconfig.RuntimeCELCostBudget)
	if len(faults) == 0 || ctx.Err() != nil {
		return "", ctx.Err()
	}
	// The validator walks maps, and a cause that varied would rewrite the status.
	messages := make([]string, len(faults))
	for i, fault := range faults {
		messages[i] = fault.Field + ": " + fault.Detail
		if fault.Field == "<nil>" {
			messages[i] = fault.Detail
		}
	}
	return slices.Min(messages), nil
}

// validatorOf gives nil for a schema with no rules.
func validatorOf(external *apiextensionsv1.JSONSchemaProps) (*cel.Validator, error) {
	if known, found := compiledSchemas.Get(external); found {
		return known.(*cel.Validator), nil
	}
	structural, _, err := crdschema.Convert(external)
	if err != nil {
		return nil, err
	}
	withoutOptionalOldSelf := schema.Visitor{Structural: func(part *schema.Structural) bool {
		part.XValidations = slices.DeleteFunc(part.XValidations, func(rule apiextensionsv1.ValidationRule) bool { return ptr.Deref(rule.OptionalOldSelf, false) })
		return true
	}}
	withoutOptionalOldSelf.Visit(structural)
	validator := cel.NewValidator(structural, true, celconfig.PerCallLimit)
	compiledSchemas.Add(external, validator)
	return validator, nil
}
