// Package metacontroller translates a CompositeController and its parent's CRD into a Promise with a webhook step.
package metacontroller

import (
	"encoding/json"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
)

const group = "metacontroller.k8s.io"

type controller struct {
	ParentResource struct {
		APIVersion          string                `json:"apiVersion"`
		Resource            string                `json:"resource"`
		LabelSelector       *metav1.LabelSelector `json:"labelSelector"`
		IgnoreStatusChanges bool                  `json:"ignoreStatusChanges"`
		RevisionHistory     any                   `json:"revisionHistory"`
	} `json:"parentResource"`
	ChildResources []struct {
		APIVersion     string `json:"apiVersion"`
		Resource       string `json:"resource"`
		UpdateStrategy struct {
			Method       api.UpdateMethod `json:"method"`
			StatusChecks map[string]any   `json:"statusChecks"`
		} `json:"updateStrategy"`
	} `json:"childResources"`
	Hooks struct {
		Sync            *hook `json:"sync"`
		Finalize        *hook `json:"finalize"`
		Customize       *hook `json:"customize"`
		PreUpdateChild  *hook `json:"preUpdateChild"`
		PostUpdateChild *hook `json:"postUpdateChild"`
	} `json:"hooks"`
	EndpointConfigs     []endpoint `json:"endpointConfigs"`
	ResyncPeriodSeconds int32      `json:"resyncPeriodSeconds"`
	GenerateSelector    bool       `json:"generateSelector"`
}

// Import translates each CompositeController.
func Import(documents source.Documents) (drafts []*draft.Draft) {
	for _, document := range documents.Of(schema.GroupKind{Group: group, Kind: "DecoratorController"}) {
		document.Used = true
		document.Place.Refuse("adds to objects of an existing kind, and a Promise serves a kind of its own; keep it in Metacontroller")
	}
	for _, document := range documents.Of(schema.GroupKind{Group: group, Kind: "CompositeController"}) {
		document.Used = true
		var written source.Object[controller]
		if !source.Decode(document.Object, &written, document.Place) {
			continue
		}
		c, at := &written.Spec, document.Place.Child("spec")
		d, step := draft.New(written.Metadata.Name, document.Place, written.Metadata), c.webhook(at)
		d.SetStep("hook", api.PipelineSpec{Webhook: step})
		d.Copied(draft.WebhookField, at)
		for _, name := range []string{"sync", "finalize", "customize"} {
			d.Copied(draft.WebhookField+"."+name, at.Child("hooks."+name+".webhook"))
		}
		c.serveParent(d, documents, at.Child("parentResource"))
		drafts = append(drafts, d)
	}
	return drafts
}

func (c *controller) webhook(at source.Place) *api.Webhook {
	const onlyRolling = "is left out, as it has an effect only on rolling updates"
	step := &api.Webhook{
		Finalize: c.hook(c.Hooks.Finalize, at, "finalize"), Customize: c.hook(c.Hooks.Customize, at, "customize"),
		GenerateSelector: c.GenerateSelector, ResyncPeriodSeconds: c.ResyncPeriodSeconds, IgnoreStatusChanges: c.ParentResource.IgnoreStatusChanges,
	}
	if sync := c.hook(c.Hooks.Sync, at, "sync"); sync != nil {
		step.Sync = *sync
	}
	for i, child := range c.ChildResources {
		strategy := child.UpdateStrategy
		step.ChildResources = append(step.ChildResources, api.ChildResource{
			APIVersion: child.APIVersion, Resource: child.Resource, UpdateStrategy: api.UpdateStrategy{Method: strategy.Method},
		})
		if len(strategy.StatusChecks) > 0 {
			at.Child("childResources").Index(i).Child("updateStrategy.statusChecks").Warn(onlyRolling)
		}
	}
	if c.ParentResource.RevisionHistory != nil {
		at.Child("parentResource.revisionHistory").Warn(onlyRolling)
	}
	if selector := c.ParentResource.LabelSelector; selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) > 0 {
		at.Child("parentResource.labelSelector").Refuse("a Promise serves every request of its kind; remove it, and have the hook return no children for the others")
	}
	if c.Hooks.PreUpdateChild != nil {
		at.Child("hooks.preUpdateChild").Warn("is left out, as Metacontroller never calls it")
	}
	if c.Hooks.PostUpdateChild != nil {
		at.Child("hooks.postUpdateChild").Warn("is left out, as Metacontroller never calls it")
	}
	for i, e := range c.EndpointConfigs {
		if !e.used {
			at.Child("endpointConfigs").Index(i).Warn("is left out, as no hook takes its settings")
		}
	}
	return step
}

// serveParent makes the parent's CRD the Promise's API, with its spec as it is written.
func (c *controller) serveParent(d *draft.Draft, documents source.Documents, at source.Place) {
	parentGroup, version, _ := strings.Cut(c.ParentResource.APIVersion, "/")
	name := c.ParentResource.Resource + "." + parentGroup
	crds := documents.Of(apiextensionsv1.Kind("CustomResourceDefinition"))
	crds = slices.DeleteFunc(crds, func(crd *source.Document) bool { return crd.GetName() != name })
	if len(crds) == 0 {
		at.Refuse("the files hold no CustomResourceDefinition of %s in %s; give it too, as the parent must be a custom resource",
			c.ParentResource.Resource, c.ParentResource.APIVersion)
		return
	}
	document := crds[max(0, slices.IndexFunc(crds, func(crd *source.Document) bool { return crd.GroupVersionKind().Version == "v1" }))]
	for _, crd := range crds {
		if crd.Used = true; crd != document {
			crd.Place.Warn("is left out, as the API is taken from %s", document.Place)
		}
	}
	var written source.Object[map[string]any]
	if !source.Decode(document.Object, &written, document.Place) {
		return
	}
	if document.GroupVersionKind().Version == "v1beta1" {
		if written.Spec = upgrade(written.Spec, document.Place.Child("spec")); written.Spec == nil {
			return
		}
	}
	var spec apiextensionsv1.CustomResourceDefinitionSpec
	if err := json.Unmarshal(draft.Raw(written.Spec).Raw, &spec); err != nil {
		document.Place.Child("spec").Refuse("%s", err)
		return
	}
	if spec.Scope != apiextensionsv1.NamespaceScoped {
		document.Place.Child("spec.scope").Refuse("requests are namespaced; write Namespaced, and give each hook version: v2, " +
			"with which it is still shown objects of all namespaces, by namespace/name")
		return
	}
	versions, _ := written.Spec["versions"].([]any)
	for i, served := range spec.Versions {
		if served.Storage && served.Name != version {
			at.Child("apiVersion").Refuse("a hook is sent requests at the storage version, %s; have it read that version, or store this one", served.Name)
		}
		if served.Subresources != nil && served.Subresources.Scale != nil && i < len(versions) {
			document.Place.Child("spec.versions").Index(i).Child("subresources.scale").Warn(draft.NoScale)
			if fields, is := versions[i].(map[string]any); is {
				unstructured.RemoveNestedField(fields, "subresources", "scale")
			}
		}
	}
	d.Name = strings.ToLower(spec.Names.Kind)
	d.SetAPI(draft.Metadata(name, written.Metadata), written.Spec)
	d.Copied(draft.APIField, document.Place)
}
