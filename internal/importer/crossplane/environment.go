package crossplane

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/source"
)

func (r *run) environment() party {
	return party{write: writer(&r.shared), read: func(from path, at source.Place) *term {
		value := get(r.shared, from)
		if value == nil {
			at.Warn("nothing before it puts %s in the environment; the patch is left out", from)
		}
		return value
	}}
}

// prepare fills the environment. Its EnvironmentConfigs are read on the worker, and later ones win.
func (r *run) prepare(e *environment, at source.Place) {
	merge := func(value *term) {
		writer(&r.shared)(write{value, merging{merges: true}}, nil, at)
	}
	if e.DefaultData != nil {
		merge(constant(e.DefaultData))
	}
	if e.Policy.Resolution == "Optional" {
		at.Child("policy.resolution").Warn("the resources that read the environment wait until its EnvironmentConfigs are on the worker")
	}
	if e.Policy.Resolve == "IfNotPresent" {
		at.Child("policy.resolve").Warn("the EnvironmentConfigs are chosen anew whenever they or the request change")
	}
	for i := range e.EnvironmentConfigs {
		if config := r.environmentConfig(&e.EnvironmentConfigs[i], at.Child("environmentConfigs").Index(i)); config != "" {
			merge(certain(config+".data", nil).ofKind(kindObject))
		}
	}
	// These patches are between the composite and the environment, and have names from the side of each.
	in, out := route{from: r.composite(), to: r.environment()}, route{from: r.environment(), to: r.composite()}
	routes := map[string]route{
		"FromCompositeFieldPath": in, "ToEnvironmentFieldPath": in, "CombineFromComposite": {in.from, in.to, true},
		"ToCompositeFieldPath": out, "FromEnvironmentFieldPath": out, "CombineToComposite": {out.from, out.to, true},
	}
	for i := range e.Patches {
		e.Patches[i].apply(routes, at.Child("patches").Index(i))
	}
}

// environmentConfig adds an externalRef, and gives the expression for the object.
func (r *run) environmentConfig(config *environmentConfig, at source.Place) string {
	wanted, id := api.ExternalRefMetadata{}, r.ids.Take("environment")
	object := id
	switch kind := cmp.Or(config.Type, "Reference"); {
	case kind == "Reference":
		wanted.Name = constant(config.Ref.Name).template()
	case kind == "Selector" && cmp.Or(config.Selector.Mode, "Single") == "Single":
		wanted.Selector, object = r.selector(config, at.Child("selector.matchLabels")), id+"[0]"
	default:
		at.Refuse("must be a Reference, or a Selector in the mode Single; name each EnvironmentConfig")
		return ""
	}
	at.Warn("is read on the worker, which must have this EnvironmentConfig")
	r.externals = append(r.externals, external{at: at, ComposedResource: api.ComposedResource{
		ID: id, ExternalRef: &api.ExternalRef{APIVersion: group + "/v1beta1", Kind: "EnvironmentConfig", Metadata: wanted},
	}})
	return object
}

func (r *run) selector(config *environmentConfig, at source.Place) *metav1.LabelSelector {
	labels := map[string]string{}
	for i, label := range config.Selector.MatchLabels {
		value := constant(label.Value)
		if label.Type != "Value" {
			value = r.composite().readField(label.ValueFromFieldPath, label.FromFieldPathPolicy != "Optional", at.Index(i).Child("valueFromFieldPath"))
		}
		if value != nil {
			labels[label.Key] = value.template()
		}
	}
	return &metav1.LabelSelector{MatchLabels: labels}
}
