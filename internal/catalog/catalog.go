// Package catalog says what a platform offers: its Promises, their kinds, and the fields of a request.
// It works for a caller who may not read Promises, from what an API server tells everyone.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/offline"
)

var promisesPart = caller.Part{ID: "promises", What: "the Promises' versions and status"}

// ErrNoPlatform is the error for a cluster that does not serve Promises.
var ErrNoPlatform = errors.New("this cluster has no Promise API; choose the platform with --context or --kubeconfig, or run troth install")

// ErrNoOffer is in the error for a word that names no Promise which the caller can see, or none that takes requests.
var ErrNoOffer = errors.New("no such offer")

// noOffer is an ErrNoOffer in its own words.
type noOffer string

func (n noOffer) Error() string { return string(n) }
func (noOffer) Unwrap() error   { return ErrNoOffer }

// Catalog is what a caller can see of the Promises.
type Catalog struct {
	// Items are in order of name.
	Items   []Offer          `json:"items"`
	LeftOut caller.Omissions `json:"leftOut,omitempty"`

	// narrowedTo is set if only the kinds that the caller may use in this namespace are listed.
	narrowedTo string
}

// Offer is one Promise.
type Offer struct {
	// Name is the Promise's, or for a caller who may not read that, the kind in lower case.
	Name string `json:"name"`
	// APIVersion and Kind are those of its requests. They are absent for a Promise with no API.
	APIVersion  string `json:"apiVersion,omitempty"`
	Kind        string `json:"kind,omitempty"`
	Description string `json:"description,omitempty"`
	Version     string `json:"version,omitempty"`
	// Status is Available or Unavailable, and absent for a caller who may not read the Promise.
	Status string `json:"status,omitempty"`
	// Message says why it is unavailable.
	Message string `json:"message,omitempty"`

	// API checks requests. It is nil if there is none, or the Promise is invalid.
	API *offline.API `json:"-"`
}

// Read gives the catalog. For a caller who may not list Promises, it has the kinds on which they have a right in namespace, or with none all.
func Read(ctx context.Context, c *caller.Client, namespace string) (*Catalog, error) {
	catalog := &Catalog{Items: []Offer{}}
	var promises api.PromiseList
	switch err := c.List(ctx, &promises); {
	case apimeta.IsNoMatchError(err):
		return nil, ErrNoPlatform
	case apierrors.IsForbidden(err):
		catalog.LeftOut.Note(promisesPart, err)
		if err := catalog.discover(ctx, c, namespace); err != nil {
			return nil, fmt.Errorf("cannot find the kinds of request: %w", err)
		}
	case err != nil:
		return nil, fmt.Errorf("cannot list the Promises: %w", err)
	}
	for i := range promises.Items {
		catalog.Items = append(catalog.Items, OfferOf(&promises.Items[i]))
	}
	slices.SortFunc(catalog.Items, func(a, b Offer) int { return cmp.Compare(a.Name, b.Name) })
	return catalog, nil
}

// OfferOf describes a Promise.
func OfferOf(promise *api.Promise) Offer {
	served := promise.Status.PromiseSummary
	offer := Offer{
		Name: promise.Name, APIVersion: served.APIVersion, Kind: served.Kind,
		Version: promise.Labels[api.PromiseVersionLabel], Status: cmp.Or(served.Status, api.PromiseUnavailable),
	}
	if ready := promise.Status.Troth.Ready; ready != nil && offer.Status != api.PromiseAvailable {
		offer.Message = ready.Message
	}
	// After a bad edit, the requests of the kind that was served before are still there.
	wanted, err := offline.APIOf(promise)
	if err != nil {
		return offer
	}
	// An edit that was refused, or waits for a pause to end, has not moved them to its storage version.
	now, next := offer.GroupVersionKind(), wanted.Kind()
	if offer.Kind == "" || now == next || now.GroupKind() == next.GroupKind() && offer.Status == api.PromiseAvailable {
		offer.serve(wanted)
	}
	return offer
}

func (o *Offer) serve(served *offline.API) {
	o.API = served
	o.APIVersion, o.Kind = served.Kind().ToAPIVersionAndKind()
	if root := o.Schema(); root != nil {
		o.Description = strings.TrimSpace(cmp.Or(root.Description, root.Properties["spec"].Description))
	}
}

// GroupVersionKind is that of its requests.
func (o *Offer) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(o.APIVersion, o.Kind)
}

// Schema is that of a whole request, or nil.
func (o *Offer) Schema() *apiextensionsv1.JSONSchemaProps {
	if o.API == nil {
		return nil
	}
	for _, version := range o.API.CRD.Spec.Versions {
		if version.Name == o.GroupVersionKind().Version && version.Schema != nil {
			return version.Schema.OpenAPIV3Schema
		}
	}
	return nil
}

// Qualified is kind.group, which no other offer has.
func (o *Offer) Qualified() string { return strings.ToLower(o.Kind + "." + o.GroupVersionKind().Group) }

// aliases are the words by which kubectl knows the kind.
func (o *Offer) aliases() (aliases []string) {
	words := []string{o.Kind}
	if o.API != nil {
		names := o.API.CRD.Spec.Names
		words = slices.Concat(words, []string{names.Plural, names.Singular}, names.ShortNames)
	}
	kind := o.GroupVersionKind()
	for _, word := range words {
		if word = strings.ToLower(word); word != "" {
			aliases = append(aliases, word, word+"."+kind.Group, word+"."+kind.Version+"."+kind.Group)
		}
	}
	return aliases
}

// Find takes a Promise's name, or any of kubectl's words for its kind.
func (c *Catalog) Find(word string) (*Offer, error) {
	var found *Offer
	var names, rivals []string
	for i := range c.Items {
		offer := &c.Items[i]
		if offer.Name == word {
			return offer, nil
		}
		// The Promise web-app usually has the kind WebApp, which is all that some callers see.
		spelt := strings.EqualFold(offer.Name, word) || offer.Kind != "" && strings.EqualFold(offer.Kind, strings.ReplaceAll(word, "-", ""))
		if names = append(names, offer.Name); spelt || slices.Contains(offer.aliases(), strings.ToLower(word)) {
			found, rivals = offer, append(rivals, offer.Name)
		}
	}
	if len(rivals) == 1 {
		return found, nil
	} else if len(rivals) > 1 {
		return nil, fmt.Errorf("%q is the kind of several Promises; use one of %s", word, strings.Join(rivals, ", "))
	}
	if failure := c.LeftOut.Failure(); failure != nil {
		return nil, fmt.Errorf("the kind of request %q was not found: %w", word, failure)
	}
	missing := fmt.Sprintf("there is no Promise or kind of request %q", word)
	if c.narrowedTo != "" {
		missing += " that you may use in namespace " + c.narrowedTo
	}
	if likely := offline.Suggest(word, names); likely != "" {
		return nil, noOffer(missing + "; did you mean " + likely + "?")
	}
	if c.narrowedTo != "" {
		return nil, noOffer(missing + "; troth catalog -n " + c.narrowedTo + " lists them")
	}
	return nil, noOffer(missing + "; troth catalog lists them")
}

// FindKind is Find for a Promise that takes requests.
func (c *Catalog) FindKind(word string) (*Offer, error) {
	offer, err := c.Find(word)
	if err == nil && offer.Kind == "" {
		return nil, noOffer(fmt.Sprintf("the Promise %s serves no API, so it has no requests; see troth explain promise/%[1]s", offer.Name))
	}
	return offer, err
}

// Gaps says which kinds of request may be missing from the catalog.
func (c *Catalog) Gaps() (gaps caller.Omissions) {
	if c.narrowedTo != "" {
		gaps = append(gaps, caller.Omission{Part: caller.Part{ID: "otherKinds", What: "any other kinds of request"}, Forbidden: true, Message: "you have no right on them in namespace " + c.narrowedTo})
	}
	return append(gaps, slices.DeleteFunc(slices.Clone(c.LeftOut), func(omission caller.Omission) bool { return omission.Part == promisesPart })...)
}
