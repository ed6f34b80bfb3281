package offline

import (
	"context"
	"fmt"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/controllers/conversion/rules"
)

// API admits the objects of one CRD. It is safe for concurrent use.
type API struct {
	// CRD is as the API server holds it. Do not change it.
	CRD *apiextensionsv1.CustomResourceDefinition
	// versions are compiled when they are first needed.
	versions map[string]func() (*version, error)
}

// NewAPI is for a CRD that a cluster has accepted.
func NewAPI(crd *apiextensionsv1.CustomResourceDefinition) *API {
	a := &API{CRD: crd, versions: map[string]func() (*version, error){}}
	for i := range crd.Spec.Versions {
		a.versions[crd.Spec.Versions[i].Name] = sync.OnceValues(func() (*version, error) { return compile(crd, &crd.Spec.Versions[i]) })
	}
	return a
}

// APIOf is for a Promise that a cluster has accepted. One with no API is an error.
func APIOf(promise *api.Promise) (*API, error) {
	crd, err := admission.ServedCRD(promise)
	if err != nil {
		return nil, fmt.Errorf("the Promise %s is invalid: %w", promise.Name, err)
	}
	if crd == nil {
		return nil, fmt.Errorf("the Promise %s has no spec.api, so it takes no requests", promise.Name)
	}
	return NewAPI(crd), nil
}

// Kind has the version at which pipelines read requests.
func (a *API) Kind() schema.GroupVersionKind {
	return admission.PipelineResource(a.CRD).GroupVersion().WithKind(a.CRD.Spec.Names.Kind)
}

// Serves is true of an object of its group and kind, at any version.
func (a *API) Serves(d *Document) bool {
	return d.GroupVersionKind().GroupKind() == a.Kind().GroupKind()
}

// Create gives an object as a cluster would hold it once created: pruned, defaulted, at generation 1, with the status that its schema defaults to,
// and in the namespace default if it names none. It has no uid, resourceVersion or time unless it was written with them. It is nil if there is an error.
func (a *API) Create(ctx context.Context, d *Document) (*unstructured.Unstructured, Problems) {
	return a.Update(ctx, d, nil)
}

// Update is Create for an object that replaces stored, which must be at the same version. Rules that read oldSelf
// are checked too, and a value that is unchanged may stay invalid. The result keeps the status of stored.
func (a *API) Update(ctx context.Context, d *Document, stored *unstructured.Unstructured) (*unstructured.Unstructured, Problems) {
	f := &findings{document: d}
	object := a.admit(ctx, f, stored)
	if f.refused() {
		object = nil
	}
	return object, f.problems.sorted()
}

// admit gives what is left of the object also after an error, unless it is of another kind or too large.
func (a *API) admit(ctx context.Context, f *findings, stored *unstructured.Unstructured) *unstructured.Unstructured {
	d, wanted := f.document, a.Kind()
	if d.GetKind() != wanted.Kind {
		f.refuse("kind", "must be %s, not %q", wanted.Kind, d.GetKind()).Suggestion = wanted.Kind
		return nil
	}
	var served []string
	for _, one := range a.CRD.Spec.Versions {
		if !one.Served {
			continue
		}
		if served = append(served, wanted.Group+"/"+one.Name); served[len(served)-1] != d.GetAPIVersion() {
			continue
		}
		if one.Deprecated {
			f.warn("apiVersion", "%s", deprecation(d, one.DeprecationWarning))
		}
		compiled, err := a.versions[one.Name]()
		if err != nil {
			f.refuse("apiVersion", "the schema of %s cannot be used: %v", d.GetAPIVersion(), err)
			return nil
		}
		return compiled.admit(ctx, f, stored)
	}
	f.refuse("apiVersion", "%q does not serve %s; use %s", d.GetAPIVersion(), wanted.Kind, strings.Join(served, " or ")).Suggestion = wanted.GroupVersion().String()
	return nil
}

func deprecation(d *Document, own *string) string {
	if own != nil {
		return *own
	}
	return fmt.Sprintf("%s %s is deprecated", d.GetAPIVersion(), d.GetKind())
}

// ForPipelines gives an admitted request at the version of Kind, as the API server would convert it.
func (a *API) ForPipelines(request *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return a.At(request, a.Kind().Version)
}

// At gives a stored request as the API server would return it at a version: converted, pruned and defaulted.
func (a *API) At(request *unstructured.Unstructured, version string) (*unstructured.Unstructured, error) {
	from, to := request.GroupVersionKind(), a.Kind().GroupKind().WithVersion(version)
	converted := request.DeepCopy()
	switch conversion := a.CRD.Spec.Conversion; {
	case a.versions[version] == nil:
		return nil, fmt.Errorf("the API of %s has no version %s", to.Kind, version)
	case from == to:
	case rules.Attached(a.CRD):
		converter, err := rules.Of(a.CRD)
		if err != nil {
			return nil, err
		}
		if converted, err = converter.Convert(request, to.Version); err != nil {
			return nil, err
		}
	case conversion != nil && conversion.Strategy == apiextensionsv1.WebhookConverter:
		return nil, fmt.Errorf("only a webhook in the cluster converts %s from %s to %s; write the request at %[3]s", to.Kind, from.Version, to.Version)
	}
	compiled, err := a.versions[to.Version]()
	if err != nil {
		return nil, err
	}
	converted.SetGroupVersionKind(to)
	compiled.settle(converted.Object)
	return converted, nil
}
