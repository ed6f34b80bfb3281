// Package draft holds a Promise that a format has translated, with the source of each of its parts.
package draft

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/source"
)

// Where the parts of a Promise are, as admission's messages name them.
const (
	APIField     = "spec.api"
	ComposeField = "spec.workflows.resource.configure[0].spec.compose"
	WebhookField = "spec.workflows.resource.configure[0].spec.webhook"
)

// NoScale is the warning for a scale subresource.
const NoScale = "is left out, as a Promise's API has none; kubectl scale and autoscalers cannot resize a request, so edit its spec"

// Draft is a Promise that has yet to be checked.
type Draft struct {
	api.Promise
	// From is the document that it is mainly made of.
	From source.Place
	// Composition is that of its step, if it has one. Replaces is the kind that its requests stand for.
	Composition *api.Composition
	Replaces    schema.GroupKind
	origins     map[string]origin
}

type origin struct {
	source.Place
	// alike is true if the fields below have the same names in the source and in the Promise.
	alike bool
}

// New starts a Promise that has the labels and annotations of its sources.
func New(name string, from source.Place, sources ...metav1.ObjectMeta) *Draft {
	d := &Draft{From: from, origins: map[string]origin{}}
	d.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
	d.ObjectMeta = Metadata(strings.ToLower(name), sources...)
	return d
}

// Metadata keeps what authors write of objects' metadata, and leaves what servers and kubectl add.
func Metadata(name string, sources ...metav1.ObjectMeta) metav1.ObjectMeta {
	merged := metav1.ObjectMeta{Name: name, Labels: map[string]string{}, Annotations: map[string]string{}}
	for _, one := range sources {
		maps.Copy(merged.Labels, one.Labels)
		maps.Copy(merged.Annotations, one.Annotations)
	}
	delete(merged.Annotations, corev1.LastAppliedConfigAnnotation)
	return merged
}

// SetAPI gives the Promise a CRD with this spec.
func (d *Draft) SetAPI(metadata metav1.ObjectMeta, spec any) {
	d.Spec.API = Raw(map[string]any{
		"apiVersion": apiextensionsv1.SchemeGroupVersion.String(), "kind": "CustomResourceDefinition", "metadata": metadata, "spec": spec,
	})
}

// SetStep makes one pipeline the workflow of the Promise's requests.
func (d *Draft) SetStep(name string, spec api.PipelineSpec) {
	d.Spec.Workflows.Resource.Configure = []runtime.RawExtension{*Raw(api.Pipeline{
		APIVersion: api.GroupVersion.String(), Kind: api.PipelineKind, Metadata: metav1.ObjectMeta{Name: name}, Spec: spec,
	})}
}

// SetComposition makes a composition the workflow of the Promise's requests.
func (d *Draft) SetComposition(composition *api.Composition) {
	d.Composition = composition
	d.SetStep("resources", api.PipelineSpec{Compose: composition})
}

// Raw embeds a value that was read from JSON, or is made of the API's types.
func Raw(value any) *runtime.RawExtension {
	raw, _ := json.Marshal(value) //nolint:errchkjson // Such values always have JSON.
	return &runtime.RawExtension{Raw: raw}
}

// Copied records that a field of the Promise has the same shape as its source.
func (d *Draft) Copied(field string, from source.Place) { d.origins[field] = origin{from, true} }

// Derived records the source of a field that has another shape.
func (d *Draft) Derived(field string, from source.Place) { d.origins[field] = origin{from, false} }

// Blame refuses the source of a field of the Promise.
func (d *Draft) Blame(field, cause string) {
	switch from, below, known := d.source(field); {
	case !known:
		from.Refuse("gives a Promise with an invalid %s: %s", field, cause)
	case below == "":
		from.Refuse("%s", cause)
	default:
		from.Refuse("gives an invalid %s: %s", below, cause)
	}
}

// Warn says at its source how a field of the Promise differs.
func (d *Draft) Warn(field, difference string) {
	from, below, _ := d.source(field)
	from.Warn("%s", strings.TrimSpace(below+" "+difference))
}

// source gives the nearest place that a field is from, and the part of the field's path that the place does not name.
func (d *Draft) source(field string) (from source.Place, below string, known bool) {
	for end := len(field); end > 0; end = strings.LastIndexAny(field[:end], ".[") {
		from, known := d.origins[field[:end]]
		if below = strings.TrimPrefix(field[end:], "."); known && from.alike {
			return from.Child(below), "", true
		} else if known {
			return from.Place, below, true
		}
	}
	return d.From, field, false
}
