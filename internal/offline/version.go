package offline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"

	"github.com/troth-platform/troth/lib/crdschema"
)

const (
	// generatedSuffix stands for the five random characters after a generateName, of which the server keeps maxGenerateName.
	generatedSuffix = "xxxxx"
	maxGenerateName = 58

	maxRequestBytes = 3 << 20
	maxStoredBytes  = 3 << 19
)

// version takes the API server's steps for one version of a CRD, in its order. The server's own
// strategy is not called, because its package links etcd's client and the rest of the server's storage.
type version struct {
	namespaced, hasStatus bool
	schema                *structural.Structural
	values                validation.SchemaValidator
	// rules is nil for a schema with none.
	rules *cel.Validator
}

func compile(crd *apiextensionsv1.CustomResourceDefinition, written *apiextensionsv1.CustomResourceDefinitionVersion) (*version, error) {
	if written.Schema == nil || written.Schema.OpenAPIV3Schema == nil {
		return nil, errors.New("it has no openAPIV3Schema")
	}
	schema, internal, err := crdschema.Convert(written.Schema.OpenAPIV3Schema)
	if err != nil {
		return nil, err
	}
	schema = schema.DeepCopy()
	if err := defaulting.PruneDefaults(schema); err != nil {
		return nil, err
	}
	values, _, err := validation.NewSchemaValidator(internal)
	return &version{
		namespaced: crd.Spec.Scope == apiextensionsv1.NamespaceScoped,
		hasStatus:  written.Subresources != nil && written.Subresources.Status != nil,
		schema:     schema, values: values, rules: cel.NewValidator(schema, true, celconfig.PerCallLimit),
	}, err
}

func (v *version) admit(ctx context.Context, f *findings, stored *unstructured.Unstructured) *unstructured.Unstructured {
	object := f.document.DeepCopy()
	v.prune(f, object)
	defaulting.Default(object.Object, v.schema)
	v.prepare(object, stored)
	if !f.checkSize(object) {
		return nil
	}
	f.refuseAll(v.validate(ctx, object, stored))
	// The server defaults an object again when it reads it, which gives a new one its status.
	defaulting.Default(object.Object, v.schema)
	return object
}

// checkSize is false of an object that the server would not even read.
func (f *findings) checkSize(object *unstructured.Unstructured) bool {
	encoded, _ := object.MarshalJSON()
	switch size := len(encoded); {
	case size > maxRequestBytes:
		f.refuse("", "has %d KiB as JSON, and the API server reads at most %d; make it smaller", size>>10, maxRequestBytes>>10)
		return false
	case size > maxStoredBytes:
		f.warn("", "has %d KiB as JSON, and etcd stores %d unless it is set up for more; make it smaller", size>>10, maxStoredBytes>>10)
	}
	return true
}

// settle prunes and defaults what a conversion gave.
func (v *version) settle(object map[string]any) {
	pruning.Prune(object, v.schema, true)
	defaulting.PruneNonNullableNullsWithoutDefaults(object, v.schema)
	defaulting.Default(object, v.schema)
}

// prune is what the server does on decoding a request with strict field validation.
func (v *version) prune(f *findings, object *unstructured.Unstructured) {
	if !conform[metav1.ObjectMeta](f, object.Object["metadata"], "metadata", Error) {
		delete(object.Object, "metadata")
	}
	if metadata, found, err := objectmeta.GetObjectMeta(object.Object, true); found && err == nil {
		_ = objectmeta.SetObjectMeta(object.Object, metadata)
	}
	pruning.Prune(object.Object, v.schema, true)
	f.pruned(f.document.Object, object.Object, v.schema, "", nil)
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, v.schema)
	fault, unknown := objectmeta.CoerceWithOptions(nil, object.Object, v.schema, false, objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true})
	if fault != nil {
		f.refuseAll(field.ErrorList{fault})
	}
	for _, path := range unknown {
		f.refuse(path, "unknown field")
	}
}

// schemaShape is the shape of a schema.
type schemaShape struct {
	*structural.Structural
	isRoot bool
}

func (s schemaShape) fields() map[string]shape {
	fields := map[string]shape{}
	for name, property := range s.Properties {
		fields[name] = schemaShape{Structural: &property}
	}
	if s.isRoot {
		fields["apiVersion"], fields["kind"] = schemaShape{Structural: &structural.Structural{}}, schemaShape{Structural: &structural.Structural{}}
		fields["metadata"] = typeOf(reflect.TypeFor[metav1.ObjectMeta]())
	}
	return fields
}

// pruned reports what pruning took from written. The library's own list of paths would not say in which schema each was missed.
func (f *findings) pruned(written, kept any, schema *structural.Structural, path string, parent *place) {
	schema = cmp.Or(schema, &structural.Structural{})
	switch written := written.(type) {
	case []any:
		for i, item := range kept.([]any) {
			f.pruned(written[i], item, schema.Items, fmt.Sprintf("%s[%d]", path, i), parent)
		}
	case map[string]any:
		// A mapping where something else belongs loses all its keys, and is reported once, for its type.
		if schema.Type != "" && schema.Type != "object" {
			return
		}
		at := &place{path, schemaShape{schema, parent == nil}, parent}
		for key, value := range written {
			left, stays := kept.(map[string]any)[key]
			property, declared := schema.Properties[key]
			switch {
			case parent == nil && key == "metadata":
			case !stays:
				f.unknown(Error, at, key, "unknown field")
			case declared:
				f.pruned(value, left, &property, at.child(key), at)
			case schema.AdditionalProperties != nil:
				f.pruned(value, left, schema.AdditionalProperties.Structural, at.child(key), at)
			}
		}
	}
}

// prepare sets what kubectl and the server decide, and not the writer.
func (v *version) prepare(object, stored *unstructured.Unstructured) {
	namespace := ""
	if v.namespaced {
		namespace = cmp.Or(object.GetNamespace(), metav1.NamespaceDefault)
	}
	object.SetNamespace(namespace)
	if prefix := object.GetGenerateName(); object.GetName() == "" && prefix != "" {
		object.SetName(prefix[:min(len(prefix), maxGenerateName)] + generatedSuffix)
	}
	if v.hasStatus {
		delete(object.Object, "status")
	}
	object.SetManagedFields(nil)
	if object.SetGeneration(1); stored == nil {
		return
	}
	if status, has := stored.Object["status"]; has && v.hasStatus {
		object.Object["status"] = runtime.DeepCopyJSONValue(status)
	}
	before, after := maps.Clone(stored.Object), maps.Clone(object.Object)
	before["metadata"], after["metadata"] = nil, nil
	if object.SetGeneration(stored.GetGeneration()); !equality.Semantic.DeepEqual(before, after) {
		object.SetGeneration(stored.GetGeneration() + 1)
	}
}

// notEvaluated matches the errors of a rule that gave no answer.
var notEvaluated = regexp.MustCompile(` evaluating rule: |rule compile error|call arguments did not match|no further validation rules`)

func (v *version) validate(ctx context.Context, object, stored *unstructured.Unstructured) field.ErrorList {
	faults := apivalidation.ValidateObjectMetaAccessor(object, v.namespaced, apivalidation.NameIsDNSSubdomain, field.NewPath("metadata"))
	var old any
	var options []cel.Option
	if stored == nil {
		faults = append(faults, validation.ValidateCustomResource(nil, object.Object, v.values)...)
	} else {
		unchanged := common.NewCorrelatedObject(object.Object, stored.Object, &model.Structural{Structural: v.schema})
		old, options = stored.Object, []cel.Option{cel.WithRatcheting(unchanged)}
		faults = append(faults, validation.ValidateCustomResourceUpdate(nil, object.Object, old, v.values, validation.WithRatcheting(unchanged))...)
	}
	faults = append(faults, objectmeta.Validate(ctx, nil, object.Object, v.schema, false)...)
	if stored == nil || len(listtype.ValidateListSetsAndMaps(nil, v.schema, stored.Object)) == 0 {
		faults = append(faults, listtype.ValidateListSetsAndMaps(nil, v.schema, object.Object)...)
	}
	if v.rules == nil {
		return faults
	}
	// The server leaves the rules for a second try once the schema is broken. Here they run, and those that trip over that fault say nothing.
	broken, _ := v.rules.Validate(ctx, nil, v.schema, object.Object, old, celconfig.RuntimeCELCostBudget, options...)
	if len(faults) > 0 {
		broken = slices.DeleteFunc(broken, func(fault *field.Error) bool { return notEvaluated.MatchString(fault.Detail) })
	}
	return append(faults, broken...)
}
