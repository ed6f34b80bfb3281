package admission

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	crvalidation "k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/crdschema"
	"github.com/troth-platform/troth/lib/phrase"
)

// maxFieldsNamed bounds the faults in one refusal.
const maxFieldsNamed = 20

// indexes are left out of a field's path, so that one fault in many items is named once.
var indexes = regexp.MustCompile(`\[\d+\]`)

// gauge measures requests against one version of an API, as the API server would on their next write.
type gauge struct {
	structural *structural.Structural
	values     crvalidation.SchemaValidator
	rules      *cel.Validator
}

func newGauge(external *apiextensionsv1.JSONSchemaProps) (*gauge, error) {
	shape, internal, err := crdschema.Convert(external)
	if err != nil {
		return nil, err
	}
	values, _, err := crvalidation.NewSchemaValidator(internal)
	return &gauge{structural: shape, values: values, rules: cel.NewValidator(shape, true, celconfig.PerCallLimit)}, err
}

// faults names fields and what is wrong with them. It quotes no value, which may be a secret.
func (g *gauge) faults(ctx context.Context, request *unstructured.Unstructured) sets.Set[string] {
	content := request.DeepCopy().Object
	delete(content, "status")
	found := sets.New[string]()
	add := func(path, fault string) { found.Insert(indexes.ReplaceAllString(path, "[*]") + " " + fault) }
	for _, path := range pruning.PruneWithOptions(content, g.structural, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}) {
		add(path, "is removed")
	}
	defaulting.Default(content, g.structural)
	errs := crvalidation.ValidateCustomResource(nil, content, g.values)
	if len(errs) == 0 && g.rules != nil {
		// With itself as the earlier value, a rule about changes holds.
		errs, _ = g.rules.Validate(ctx, nil, g.structural, content, content, celconfig.RuntimeCELCostBudget)
	}
	for _, err := range errs {
		detail := strings.TrimPrefix(err.Detail, err.Field+" in body ")
		if err.Type == field.ErrorTypeTypeInvalid {
			detail, _, _ = strings.Cut(detail, ":")
		}
		if path := strings.Replace(err.Field, "<nil>", "the request", 1); err.Type == field.ErrorTypeRequired {
			add(path, "is required")
		} else {
			add(path, "is refused ("+cmp.Or(detail, err.Type.String())+")")
		}
	}
	return found
}

// guardSchema finds the stored requests that a new schema would refuse or cut.
func (j judge) guardSchema(ctx context.Context, promise *api.Promise, stored, wanted *crd, v *verdict) error {
	if allowed := promise.Annotations[api.AllowBreakingAnnotation]; stored == nil || allowed == promise.CurrentVersion() || allowed == "true" {
		return nil
	}
	broken, err := j.breakage(ctx, stored, wanted)
	if promise.Spec.Rollout == nil {
		for _, fault := range broken {
			v.warn("the new schema breaks stored requests: " + fault)
		}
		if err != nil {
			v.warn("the stored requests could not be checked against the new schema: " + err.Error())
		}
		return nil
	}
	if len(broken) > 0 {
		v.refuse(fmt.Sprintf("spec.api: the new schema breaks stored requests:\n  %s\nCorrect them first, give a new field a default, or annotate the Promise %s=%s",
			strings.Join(broken, "\n  "), api.AllowBreakingAnnotation, promise.CurrentVersion()))
	}
	return err
}

// breakage gives a line for each fault that requests have under the wanted schema, and did not have before.
func (j judge) breakage(ctx context.Context, stored, wanted *crd) (lines []string, _ error) {
	broken := map[string][]string{}
	for _, old := range stored.Spec.Versions {
		at := slices.IndexFunc(wanted.Spec.Versions, func(version apiVersion) bool { return version.Name == old.Name })
		if !old.Served || at < 0 || equality.Semantic.DeepEqual(old.Schema, wanted.Spec.Versions[at].Schema) {
			continue
		}
		before, err := newGauge(old.Schema.OpenAPIV3Schema)
		if err != nil {
			// The API server never served it.
			continue
		}
		after, err := newGauge(wanted.Spec.Versions[at].Schema.OpenAPIV3Schema)
		if err == nil {
			err = eachRequest(ctx, j.live, stored, old.Name, func(page *unstructured.UnstructuredList) {
				for i := range page.Items {
					request := &page.Items[i]
					faults := after.faults(ctx, request)
					if len(faults) > 0 {
						faults = faults.Difference(before.faults(ctx, request))
					}
					for fault := range faults {
						if len(stored.Spec.Versions) > 1 {
							fault += " at " + old.Name
						}
						broken[fault] = append(broken[fault], request.GetNamespace()+"/"+request.GetName())
					}
				}
			})
		}
		if err != nil {
			return nil, err
		}
	}
	for _, fault := range slices.Sorted(maps.Keys(broken)) {
		lines = append(lines, fault+", in "+someOf(broken[fault]))
	}
	return phrase.Abridge(lines, maxFieldsNamed), nil
}
