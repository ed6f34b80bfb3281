package crossplane

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/troth-platform/troth/internal/importer/draft"
	"github.com/troth-platform/troth/internal/importer/source"
)

type props = apiextensionsv1.JSONSchemaProps

// An XRD's scopes. That of a Composition with no XRD is empty.
const (
	scopeNamespaced = "Namespaced"
	scopeCluster    = "Cluster"
	scopeLegacy     = "LegacyCluster"
)

const secretField = "writeConnectionSecretToRef"

// composite is the kind that a Composition composes, for which requests now stand.
type composite struct {
	schema.GroupVersionKind
	scope     string
	claimKind string
	// schema is that of a request, with the parts of its metadata that patches read.
	schema           props
	secretKeys       []string
	secretsNamespace string
}

type crdSpec struct {
	Group      string                                        `json:"group"`
	Names      apiextensionsv1.CustomResourceDefinitionNames `json:"names"`
	Scope      apiextensionsv1.ResourceScope                 `json:"scope"`
	Versions   []crdVersion                                  `json:"versions"`
	Conversion map[string]any                                `json:"conversion,omitempty"`
}

// serve gives the Promise its API, and reports whether it could.
func (c *composite) serve(d *draft.Draft, document *source.Document, typeRef source.Place) bool {
	var written source.Object[xrd]
	definition, at := &written.Spec, typeRef
	if document == nil {
		typeRef.Warn("the files hold no XRD of %s, so a request's spec may hold anything; give the XRD too, or write the schema in spec.api", c.Kind)
		open := xrdVersion{crdVersion: crdVersion{Name: c.Version, Served: true}}
		open.Schema.OpenAPIV3Schema = map[string]any{"properties": map[string]any{
			"spec": map[string]any{"default": map[string]any{}, "x-kubernetes-preserve-unknown-fields": true},
		}}
		definition.Names, definition.Versions = draft.Names(c.Kind), []xrdVersion{open}
		d.Derived(draft.APIField, at)
	} else {
		if at = document.Place.Child("spec"); !source.Decode(document.Object, &written, document.Place) {
			return false
		}
		c.adopt(definition, document.GroupVersionKind().Version, at)
		d.Copied(draft.APIField, document.Place)
	}
	spec := crdSpec{Group: c.Group, Names: *cmp.Or(definition.ClaimNames, &definition.Names), Scope: apiextensionsv1.NamespaceScoped, Conversion: definition.Conversion}
	for _, version := range definition.Versions {
		version.Storage, version.Schema.OpenAPIV3Schema = version.Name == c.Version, c.complete(version.Schema.OpenAPIV3Schema)
		spec.Versions = append(spec.Versions, version.crdVersion)
	}
	stored := slices.IndexFunc(spec.Versions, func(version crdVersion) bool { return version.Storage })
	if stored < 0 {
		typeRef.Child("apiVersion").Refuse("its XRD has no version %s; name one that it has", c.Version)
		return false
	}
	if err := json.Unmarshal(draft.Raw(spec.Versions[stored].Schema.OpenAPIV3Schema).Raw, &c.schema); err != nil {
		at.Child(fmt.Sprintf("versions[%d].schema.openAPIV3Schema", stored)).Refuse("%s", err)
		return false
	}
	c.addMetadata()
	d.ObjectMeta = draft.Metadata(strings.ToLower(spec.Names.Kind), written.Metadata, d.ObjectMeta)
	d.SetAPI(draft.Metadata(spec.Names.Plural+"."+spec.Group, definition.Metadata), spec)
	return true
}

func (c *composite) adopt(definition *xrd, version string, at source.Place) {
	c.secretKeys = definition.ConnectionSecretKeys
	if c.scope = cmp.Or(definition.Scope, scopeNamespaced); strings.HasPrefix(version, "v1") {
		c.scope = cmp.Or(definition.Scope, scopeLegacy)
	}
	switch {
	case !slices.Contains([]string{scopeNamespaced, scopeCluster, scopeLegacy}, c.scope):
		at.Child("scope").Refuse("must be Namespaced, Cluster or LegacyCluster")
	case definition.ClaimNames != nil:
		c.claimKind = definition.ClaimNames.Kind
		at.Child("names").Warn("requests have the claim's kind, %s, and %s is not served", c.claimKind, c.Kind)
	case c.scope != scopeNamespaced:
		at.Child("scope").Warn("requests are namespaced; give each a namespace, and a name that no request in another namespace has")
	}
	for i, version := range definition.Versions {
		if version.Subresources.Scale != nil {
			at.Child("versions").Index(i).Child("subresources.scale").Warn(draft.NoScale)
		}
	}
	if definition.DefaultCompositionUpdatePolicy == "Manual" {
		at.Child("defaultCompositionUpdatePolicy").Warn("requests follow the Promise's latest version, unless their ResourceBindings pin another")
	}
	if definition.DefaultCompositeDeletePolicy == "Foreground" {
		at.Child("defaultCompositeDeletePolicy").Warn("is left out, as no composite stands between a request and its objects")
	}
}

// complete adds to a schema what Crossplane does, as far as it still has a meaning.
func (c *composite) complete(root map[string]any) map[string]any {
	if root == nil {
		root = map[string]any{}
	}
	child := func(parent map[string]any, key string) map[string]any {
		fields, _ := parent[key].(map[string]any)
		if fields == nil {
			fields = map[string]any{}
		}
		parent[key] = fields
		return fields
	}
	spec := child(child(root, "properties"), "spec")
	if root["type"], spec["type"] = "object", "object"; spec["default"] == nil {
		root["required"] = []any{"spec"}
	}
	if c.scope == scopeLegacy && child(spec, "properties")[secretField] == nil {
		fields := map[string]props{"name": {Type: "string", Description: "The Secret, beside the request, that gets the connection details."}}
		if c.claimKind == "" {
			fields["namespace"] = props{Type: "string", Description: "The namespace on the worker for the Secrets of the request's objects."}
		}
		child(spec, "properties")[secretField] = props{Type: "object", Required: []string{"name"}, Properties: fields}
	}
	return root
}

func (c *composite) addMetadata() {
	text := props{Type: "string"}
	texts := props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &text}}
	c.schema.Properties["apiVersion"], c.schema.Properties["kind"] = text, text
	c.schema.Properties["metadata"] = props{
		Type: "object", Required: []string{"name", "namespace", "uid", "generation", "creationTimestamp"},
		Properties: map[string]props{
			"name": text, "namespace": text, "uid": text, "generateName": text, "creationTimestamp": text,
			"generation": {Type: "integer"}, "labels": texts, "annotations": texts,
		},
	}
	c.schema.Required = append(c.schema.Required, "apiVersion", "kind", "metadata")
}

// machinery are the fields of a composite's spec that steer Crossplane itself.
var machinery = []string{
	"crossplane", "compositionRef", "compositionSelector", "compositionRevisionRef", "compositionRevisionSelector", "compositionUpdatePolicy",
	"resourceRef", "resourceRefs", "environmentConfigRefs", "publishConnectionDetailsTo",
}

// read gives the part of a request that stands for a field of the composite, or nil if it can have none.
func (c *composite) read(from path) *term {
	request := certain("request", &c.schema)
	metadata := request.field("metadata")
	switch name := from.String(); {
	case c.claimKind != "" && (name == "metadata.name" || name == "metadata.labels[crossplane.io/composite]"):
		// A claim's composite has a name that no other has, and patches name cloud resources after it.
		unique, _ := format("%s-%s", []*term{metadata.field("name"), namespaceMark()})
		return unique
	case name == "metadata.labels[crossplane.io/composite]" || name == "metadata.labels[crossplane.io/claim-name]":
		return metadata.field("name")
	case name == "metadata.labels[crossplane.io/claim-namespace]":
		return metadata.field("namespace")
	case name == "kind":
		return constant(c.Kind)
	case from.startsWith("spec", "claimRef"):
		claim := &object{fields: map[string]node{
			"apiVersion": request.field("apiVersion"), "kind": request.field("kind"), "name": metadata.field("name"), "namespace": metadata.field("namespace"),
		}}
		return get(claim, from[2:])
	case from.startsWith("spec", secretField) && (c.claimKind != "" || c.secretsNamespace != ""):
		// Crossplane gives such a composite a Secret of its own, which is not the claim's.
		secret := &object{fields: map[string]node{"name": metadata.field("uid"), "namespace": metadata.field("namespace")}}
		if c.secretsNamespace != "" {
			secret.fields["namespace"] = c.secretsNamespace
		}
		if own := get(secret, from[2:]); c.claimKind != "" {
			return own
		}
		return get(request, from).or(get(secret, from[2:]))
	}
	return get(request, from)
}
