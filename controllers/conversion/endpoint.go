// Package conversion lets the API of a Promise evolve. It serves the conversion webhook of those that declare
// conversions, and moves stored requests to the storage version, however they are converted.
package conversion

import (
	"errors"
	"sync/atomic"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/names"
)

type crd = apiextensionsv1.CustomResourceDefinition

// PathPrefix starts the paths that Handler serves.
const PathPrefix = "/convert/"

// errNotServed is for a manager that has no address for webhooks.
var errNotServed = errors.New("spec.conversions needs the manager's webhooks; start it with --admission-address")

// Endpoint says how the API server reaches the webhook. Its zero value has no address yet.
type Endpoint struct {
	address atomic.Pointer[apiextensionsv1.WebhookClientConfig]
	waker   loop.Waker
}

// Set gives the address, which has no path, and the CA. CRDs follow a change.
func (e *Endpoint) Set(address apiextensionsv1.WebhookClientConfig) {
	e.address.Store(&address)
	e.waker.Wake(everyCRD)
}

// everyCRD is a key that no CRD has.
var everyCRD = client.ObjectKey{Name: "*"}

// Connect makes a CRD that has conversions attached call the webhook. Any other stays as it is.
func (e *Endpoint) Connect(target *crd) error {
	if !rules.Attached(target) {
		return nil
	}
	address := e.address.Load().DeepCopy()
	if address == nil {
		return errNotServed
	}
	// The API server holds converted requests in its cache until the CRD's spec changes, which new rules do through the path.
	path := PathPrefix + target.Name + "/" + revision(target)
	if address.Service != nil {
		address.Service.Path = &path
	} else {
		*address.URL += path
	}
	target.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{
		Strategy: apiextensionsv1.WebhookConverter,
		Webhook:  &apiextensionsv1.WebhookConversion{ClientConfig: address, ConversionReviewVersions: []string{"v1"}},
	}
	return nil
}

// revision changes whenever the result of a conversion might.
func revision(of *crd) string {
	parts := []string{of.Annotations[rules.Annotation], storageVersion(of)}
	for _, version := range of.Spec.Versions {
		// Read back first, so that the order of a default's keys does not count.
		var schema any
		if encoded, err := json.Marshal(version.Schema); err == nil && json.Unmarshal(encoded, &schema) == nil {
			encoded, _ = json.Marshal(schema)
			parts = append(parts, version.Name, string(encoded))
		}
	}
	return names.ID(parts...)
}

func storageVersion(of *crd) string {
	for _, version := range of.Spec.Versions {
		if version.Storage {
			return version.Name
		}
	}
	return ""
}

func versionOf(of *crd, name string) *apiextensionsv1.CustomResourceDefinitionVersion {
	for i := range of.Spec.Versions {
		if of.Spec.Versions[i].Name == name {
			return &of.Spec.Versions[i]
		}
	}
	return nil
}
