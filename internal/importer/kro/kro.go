// Package kro translates a ResourceGraphDefinition into a Promise with a compose step.
package kro

import (
	"cmp"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
)

const (
	group                    = "kro.run"
	deletionPolicyAnnotation = "kro.run/deletion-policy"
)

type definition struct {
	Schema    instanceSchema `json:"schema"`
	Resources []resource     `json:"resources"`
}

type instanceSchema struct {
	Group                    string                                           `json:"group"`
	APIVersion               string                                           `json:"apiVersion"`
	Kind                     string                                           `json:"kind"`
	Plural                   string                                           `json:"plural"`
	Scope                    apiextensionsv1.ResourceScope                    `json:"scope"`
	ShortNames               []string                                         `json:"shortNames"`
	Categories               []string                                         `json:"categories"`
	Metadata                 metav1.ObjectMeta                                `json:"metadata"`
	AdditionalPrinterColumns []apiextensionsv1.CustomResourceColumnDefinition `json:"additionalPrinterColumns"`
	Types                    map[string]any                                   `json:"types"`
	Spec                     map[string]any                                   `json:"spec"`
	Status                   map[string]any                                   `json:"status"`
	// Validation has the rules for a whole spec, in kro's earlier releases.
	Validation []struct {
		Expression string `json:"expression"`
		Message    string `json:"message"`
	} `json:"validation"`
}

type resource struct {
	ID          string              `json:"id"`
	Template    map[string]any      `json:"template"`
	ExternalRef *api.ExternalRef    `json:"externalRef"`
	IncludeWhen []string            `json:"includeWhen"`
	ReadyWhen   []string            `json:"readyWhen"`
	ForEach     []map[string]string `json:"forEach"`
}

// Import translates each ResourceGraphDefinition, and each ResourceGroup, which is its former name.
func Import(documents source.Documents) (drafts []*draft.Draft) {
	for _, kind := range []string{"ResourceGraphDefinition", "ResourceGroup"} {
		for _, document := range documents.Of(schema.GroupKind{Group: group, Kind: kind}) {
			document.Used = true
			var written source.Object[definition]
			if !source.Decode(document.Object, &written, document.Place) {
				continue
			}
			graph, at := &written.Spec, document.Place.Child("spec")
			if graph.Schema.Kind == "" || graph.Schema.APIVersion == "" {
				at.Child("schema").Refuse("needs a kind and an apiVersion")
				continue
			}
			d := draft.New(graph.Schema.Kind, document.Place, written.Metadata)
			graph.Schema.serve(d, at.Child("schema"))
			d.SetComposition(graph.compose(at))
			d.Derived("metadata.name", at.Child("schema.kind"))
			d.Copied(draft.ComposeField, at)
			d.Copied(draft.ComposeField+".status", at.Child("schema.status"))
			drafts = append(drafts, d)
		}
	}
	return drafts
}

func (s *instanceSchema) serve(d *draft.Draft, at source.Place) {
	if s.Scope == apiextensionsv1.ClusterScoped {
		at.Child("scope").Warn("requests are namespaced; give each a namespace, and a name that no request in another namespace has")
	} else if s.Scope != "" && s.Scope != apiextensionsv1.NamespaceScoped {
		at.Child("scope").Refuse("must be Namespaced or Cluster")
	}
	for i, column := range s.AdditionalPrinterColumns {
		if column.JSONPath == ".status.state" && s.Status["state"] == nil {
			at.Child("additionalPrinterColumns").Index(i).Warn("stays empty, as a request has no status.state; use .status.troth.ready.status")
		}
	}
	names := draft.Names(s.Kind)
	names.Plural, names.ShortNames, names.Categories = cmp.Or(s.Plural, names.Plural), s.ShortNames, s.Categories
	apiGroup, version := cmp.Or(s.Group, group), s.APIVersion
	if before, after, found := strings.Cut(version, "/"); found {
		apiGroup, version = before, after
	}
	spec := openAPI(s.Spec, s.Types, at)
	for i, written := range s.Validation {
		rule := strings.TrimSpace(written.Expression)
		if inner, wrapped := strings.CutPrefix(rule, "${"); wrapped {
			rule = strings.TrimSpace(strings.TrimSuffix(inner, "}"))
		}
		if spec.XValidations = append(spec.XValidations, apiextensionsv1.ValidationRule{Rule: rule, Message: written.Message}); parse(rule) == nil {
			at.Child("validation").Index(i).Child("expression").Refuse("is not CEL")
		}
	}
	root := &props{Type: "object", Properties: map[string]props{"spec": spec}}
	d.Replaces = schema.GroupKind{Group: apiGroup, Kind: s.Kind}
	d.SetAPI(draft.Metadata(names.Plural+"."+apiGroup, s.Metadata), apiextensionsv1.CustomResourceDefinitionSpec{
		Group: apiGroup, Names: names, Scope: apiextensionsv1.NamespaceScoped,
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: version, Served: true, Storage: true, AdditionalPrinterColumns: s.AdditionalPrinterColumns,
			Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: root},
		}},
	})
	d.Derived(draft.APIField, at)
	d.Derived(fmt.Sprintf("%s.spec.versions[0].schema.openAPIV3Schema.properties[spec]", draft.APIField), at.Child("spec"))
}

func (g *definition) compose(at source.Place) *api.Composition {
	names, composition := g.renaming(at.Child("resources")), &api.Composition{}
	for i, r := range g.Resources {
		composition.Resources = append(composition.Resources, r.translate(names, at.Child("resources").Index(i)))
	}
	if status := names.status(g.Schema.Status, at.Child("schema.status")); len(status) > 0 {
		composition.Status = draft.Raw(status)
	}
	return composition
}

// disown removes the references to the instance. A worker does not have it, and would collect the object as garbage.
func (r *resource) disown(at source.Place) {
	metadata, _ := r.Template["metadata"].(map[string]any)
	owners, _ := metadata["ownerReferences"].([]any)
	var others []any
	for i, owner := range owners {
		fields, _ := owner.(map[string]any)
		if uid, _ := fields["uid"].(string); strings.Contains(uid, "schema.metadata.uid") {
			at.Index(i).Warn("is left out, as the request is not on the worker; the object is deleted with the request all the same")
		} else {
			others = append(others, owner)
		}
	}
	if len(others) > 0 {
		metadata["ownerReferences"] = others
	} else if len(owners) > 0 {
		delete(metadata, "ownerReferences")
	}
}

func (r *resource) translate(names renaming, at source.Place) api.ComposedResource {
	translated := api.ComposedResource{ID: names.of(r.ID), IncludeWhen: names.texts(r.IncludeWhen), ReadyWhen: names.texts(r.ReadyWhen)}
	if len(r.ReadyWhen) == 0 { // To kro, what exists is ready.
		translated.ReadyWhen = []string{"${true}"}
	}
	for _, dimension := range r.ForEach {
		renamed := map[string]string{}
		for variable, list := range dimension {
			renamed[names.of(variable)] = names.text(list)
		}
		translated.ForEach = append(translated.ForEach, renamed)
	}
	if r.Template != nil {
		r.disown(at.Child("template.metadata.ownerReferences"))
		translated.Template = draft.Raw(names.value(r.Template))
	}
	if policy, set, _ := unstructured.NestedString(r.Template, "metadata", "annotations", deletionPolicyAnnotation); set && policy != "Delete" {
		at.Child("template.metadata.annotations").Key(deletionPolicyAnnotation).
			Refuse("the object would be deleted with its request; to keep it, replace the annotation with troth.dev/kept: \"true\"")
	}
	if r.ExternalRef != nil {
		translated.ExternalRef = r.ExternalRef.DeepCopy()
		wanted := &translated.ExternalRef.Metadata
		wanted.Name, wanted.Namespace = names.text(wanted.Name), names.text(wanted.Namespace)
		if selector := wanted.Selector; selector != nil {
			for key, value := range selector.MatchLabels {
				selector.MatchLabels[key] = names.text(value)
			}
			for i := range selector.MatchExpressions {
				requirement := &selector.MatchExpressions[i]
				requirement.Key, requirement.Values = names.text(requirement.Key), names.texts(requirement.Values)
			}
			if wanted.Namespace == "" {
				at.Child("externalRef.metadata").Warn("selects objects in the request's namespace only; name a namespace to read another")
			}
		}
	}
	return translated
}
