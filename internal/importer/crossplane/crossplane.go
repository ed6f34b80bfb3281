// Package crossplane translates a Composition that patches and transforms, with its XRD, into a Promise with a compose step.
//
// It runs the patches as Crossplane would, but on expressions in place of values. What each resource is left with is its template.
package crossplane

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
)

const group = "apiextensions.crossplane.io"

// Import translates each Composition.
func Import(documents source.Documents) (drafts []*draft.Draft) {
	definitions := documents.Of(schema.GroupKind{Group: group, Kind: "CompositeResourceDefinition"})
	compositions := documents.Of(schema.GroupKind{Group: group, Kind: "Composition"})
	for _, document := range compositions {
		document.Used = true
		var definition *source.Document
		if at := slices.IndexFunc(definitions, func(d *source.Document) bool { return defines(d) == composes(document) }); at >= 0 {
			definition, definitions[at].Used = definitions[at], true
		}
		if !isChosen(document, compositions, definition) {
			continue
		}
		if d := translate(document, definition, documents); d != nil {
			drafts = append(drafts, d)
		}
	}
	for _, definition := range definitions {
		if !definition.Used {
			definition.Used = true
			definition.Place.Refuse("the files hold no Composition of %s that is not another XRD's; give one too", defines(definition))
		}
	}
	if len(compositions) > 0 {
		for _, function := range documents.Of(schema.GroupKind{Group: "pkg.crossplane.io", Kind: "Function"}) {
			function.Used = true
			function.Place.Warn("is left out, as the Promise calls no function")
		}
	}
	return drafts
}

func textAt(d *source.Document, path string) string {
	if d == nil {
		return ""
	}
	text, _, _ := unstructured.NestedString(d.Object, strings.Split(path, ".")...)
	return text
}

func defines(definition *source.Document) schema.GroupKind {
	return schema.GroupKind{Group: textAt(definition, "spec.group"), Kind: textAt(definition, "spec.names.kind")}
}

func composes(composition *source.Document) schema.GroupKind {
	return schema.FromAPIVersionAndKind(textAt(composition, "spec.compositeTypeRef.apiVersion"), textAt(composition, "spec.compositeTypeRef.kind")).GroupKind()
}

// isChosen picks one of a kind's Compositions, since a request cannot choose among them.
func isChosen(document *source.Document, all source.Documents, definition *source.Document) bool {
	rivals := slices.DeleteFunc(slices.Clone(all), func(other *source.Document) bool { return composes(other) != composes(document) })
	given := func(name string) bool {
		return slices.ContainsFunc(rivals, func(rival *source.Document) bool { return rival.GetName() == name })
	}
	enforced, usual := textAt(definition, "spec.enforcedCompositionRef.name"), textAt(definition, "spec.defaultCompositionRef.name")
	switch {
	case enforced != "" && !given(enforced):
		definition.Place.Child("spec.enforcedCompositionRef").Refuse("the files hold no Composition %s; give it, or remove this field", enforced)
	case enforced != "" && enforced != document.GetName():
		document.Place.Warn("is left out, as its XRD enforces %s", enforced)
	case enforced == "" && rivals[0] != document:
		document.Place.Refuse("composes the same kind as %s, and a Promise has one composition; import them one at a time", rivals[0].GetName())
	default:
		if cmp.Or(enforced, usual, document.GetName()) != document.GetName() {
			definition.Place.Child("spec.defaultCompositionRef").Warn("every request gets %s, not %s", document.GetName(), usual)
		}
		return true
	}
	return false
}

func translate(document, definition *source.Document, documents source.Documents) *draft.Draft {
	var written source.Object[composition]
	if !source.Decode(document.Object, &written, document.Place) {
		return nil
	}
	spec, at := &written.Spec, document.Place.Child("spec")
	kind := spec.CompositeTypeRef.GroupVersionKind()
	if kind.Group == "" || kind.Kind == "" {
		at.Child("compositeTypeRef").Refuse("needs a kind, and an apiVersion with a group")
		return nil
	}
	if name := spec.StoreConfigRef.Name; name != "" && name != "default" {
		at.Child("publishConnectionDetailsWithStoreConfigRef").Refuse("connection details go only to a Secret beside the request; remove it")
	}
	d := draft.New(kind.Kind, document.Place, written.Metadata)
	xr := &composite{GroupVersionKind: kind, secretsNamespace: spec.WriteConnectionSecretsToNamespace}
	if !xr.serve(d, definition, at.Child("compositeTypeRef")) {
		return nil
	}
	for _, example := range documents.Of(kind.GroupKind()) {
		if xr.claimKind != "" {
			example.Used = true
			example.Place.Warn("is left out; to make it a request, change its kind to the claim's, %s", xr.claimKind)
		}
	}
	d.Replaces = kind.GroupKind()
	d.SetComposition(settle(spec, xr, at).compose(d))
	return d
}
