package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/offline"
)

const parallelSchemas = 8

type props = apiextensionsv1.JSONSchemaProps

// discover finds the kinds of request without reading a Promise or a CRD: they are those whose published schema has status.troth.
func (c *Catalog) discover(ctx context.Context, cluster *caller.Client, namespace string) error {
	remembered := memory.NewMemCacheClient(cluster.Discovery)
	groups, err := remembered.ServerGroups()
	if err != nil {
		return err
	}
	versions := map[string][]metav1.GroupVersionForDiscovery{}
	for _, group := range groups.Groups {
		versions[group.Name] = group.Versions
	}
	// An aggregated API that is down serves no Promise.
	lists, err := discovery.ServerPreferredNamespacedResources(remembered)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return err
	}
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	if namespace != "" && cluster.Create(ctx, review) == nil && !review.Status.Incomplete {
		c.narrowedTo = namespace
	}
	found, failures := make([][]Offer, len(lists)), make([]error, len(lists))
	var group errgroup.Group
	group.SetLimit(parallelSchemas)
	for i, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil || cluster.Scheme().IsGroupRegistered(version.Group) {
			continue
		}
		usable := slices.DeleteFunc(list.APIResources, func(resource metav1.APIResource) bool {
			return c.narrowedTo != "" && !mentions(review.Status.ResourceRules, version.Group, resource.Name)
		})
		if len(usable) > 0 {
			group.Go(func() error {
				found[i], failures[i] = asStored(ctx, cluster, version, usable, versions[version.Group])
				return nil
			})
		}
	}
	err = errors.Join(group.Wait(), ctx.Err())
	for i, list := range lists {
		c.LeftOut.Note(caller.Part{ID: "kinds", Of: list.GroupVersion, What: "the kinds of " + list.GroupVersion}, failures[i])
	}
	c.Items = append(c.Items, slices.Concat(found...)...)
	uses := map[string]int{}
	for _, offer := range c.Items {
		uses[offer.Name]++
	}
	for i := range c.Items {
		if offer := &c.Items[i]; uses[offer.Name] > 1 {
			offer.Name = offer.Qualified()
		}
	}
	return err
}

func mentions(rules []authorizationv1.ResourceRule, group, resource string) bool {
	covers := func(listed []string, wanted string) bool {
		return slices.Contains(listed, wanted) || slices.Contains(listed, "*")
	}
	return slices.ContainsFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return covers(rule.APIGroups, group) && covers(rule.Resources, resource)
	})
}

// asStored gives each kind of request at its storage version. A write at any other may drop fields, and even a read needs the conversion webhook.
// A kind that is stored at a version which is not served stays at the preferred one.
func asStored(ctx context.Context, cluster *caller.Client, preferred schema.GroupVersion, resources []metav1.APIResource, versions []metav1.GroupVersionForDiscovery) ([]Offer, error) {
	offers, err := published(ctx, cluster, preferred, resources)
	if len(offers) == 0 || len(versions) < 2 {
		return offers, err
	}
	// The aggregated documents leave the hashes out.
	hashed, err := cluster.Discovery.ServerResourcesForGroupVersion(preferred.String())
	if err != nil {
		return nil, err
	}
	for _, version := range versions {
		stored := schema.GroupVersion{Group: preferred.Group, Version: version.Version}
		moved := slices.DeleteFunc(slices.Clone(hashed.APIResources), func(resource metav1.APIResource) bool {
			return resource.StorageVersionHash != storageHash(stored.WithKind(resource.Kind)) ||
				!slices.ContainsFunc(offers, func(offer Offer) bool { return offer.Kind == resource.Kind })
		})
		if stored == preferred || len(moved) == 0 {
			continue
		}
		better, err := published(ctx, cluster, stored, moved)
		if err != nil {
			return nil, err
		}
		offers = append(slices.DeleteFunc(offers, func(offer Offer) bool {
			return slices.ContainsFunc(moved, func(resource metav1.APIResource) bool { return resource.Kind == offer.Kind })
		}), better...)
	}
	return offers, nil
}

// storageHash is how discovery names a storage version. Kubernetes does not promise the formula, so a test holds it to a real server.
func storageHash(kind schema.GroupVersionKind) string {
	sum := sha256.Sum256([]byte(kind.GroupVersion().String() + "/" + kind.Kind))
	return base64.StdEncoding.EncodeToString(sum[:8])
}

// published reads the OpenAPI document of one version of a group.
func published(ctx context.Context, cluster *caller.Client, version schema.GroupVersion, resources []metav1.APIResource) (offers []Offer, _ error) {
	encoded, err := cluster.Discovery.RESTClient().Get().AbsPath("/openapi/v3/apis", version.Group, version.Version).
		SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return nil, err
	}
	var document struct {
		Components struct {
			Schemas map[string]struct {
				props
				Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
			} `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(encoded, &document); err != nil {
		return nil, err
	}
	for _, root := range document.Components.Schemas {
		if _, ours := root.Properties["status"].Properties["troth"]; !ours {
			continue
		}
		for _, resource := range resources {
			if slices.Contains(root.Kinds, metav1.GroupVersionKind(version.WithKind(resource.Kind))) {
				offer := Offer{Name: strings.ToLower(resource.Kind)}
				offer.serve(offline.NewAPI(crdOf(version, resource, withoutReferences(root.props))))
				offers = append(offers, offer)
			}
		}
	}
	return offers, nil
}

func crdOf(version schema.GroupVersion, resource metav1.APIResource, root props) *apiextensionsv1.CustomResourceDefinition {
	return &apiextensionsv1.CustomResourceDefinition{Spec: apiextensionsv1.CustomResourceDefinitionSpec{
		Group: version.Group, Scope: apiextensionsv1.NamespaceScoped,
		Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: resource.Kind, Plural: resource.Name, Singular: resource.SingularName, ShortNames: resource.ShortNames},
		Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
			Name: version.Version, Served: true, Storage: true,
			Schema:       &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &root},
			Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		}},
	}}
}

// withoutReferences undoes the one thing that the server adds and no CRD may have: a reference, for each object's metadata.
func withoutReferences(of props) props {
	if of.Ref != nil || slices.ContainsFunc(of.AllOf, func(part props) bool { return part.Ref != nil }) {
		return props{Type: "object"}
	}
	for name, property := range of.Properties {
		of.Properties[name] = withoutReferences(property)
	}
	if of.Items != nil && of.Items.Schema != nil {
		*of.Items.Schema = withoutReferences(*of.Items.Schema)
	}
	if of.AdditionalProperties != nil && of.AdditionalProperties.Schema != nil {
		*of.AdditionalProperties.Schema = withoutReferences(*of.AdditionalProperties.Schema)
	}
	return of
}
