package conversion

import (
	"context"
	"fmt"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

// Lens shows one request at another version, while its status and metadata go on changing. Its functions give copies.
type Lens struct {
	Show func(*unstructured.Unstructured) *unstructured.Unstructured
	// Store is the way back. It is nil unless the Promise declares its conversions.
	Store func(*unstructured.Unstructured) *unstructured.Unstructured
}

// Lenses makes the lenses of one kind. Its zero value is ready for use.
type Lenses struct {
	lock      sync.Mutex
	converter *rules.Converter
	// compiled is the resourceVersion of the CRD that converter was made of.
	compiled string
}

// UnreadableError says that requests cannot be shown at a version until their Promise changes.
type UnreadableError struct{ cause string }

func (e *UnreadableError) Error() string { return e.cause }

// For gives a lens onto a version. Only the author's own webhook needs a call to the API server.
func (l *Lenses) For(ctx context.Context, requests dynamic.Interface, api *crd, request *unstructured.Unstructured, version string) (Lens, error) {
	resource, own := definition.Resource(api).GroupResource().WithVersion(version), request.GroupVersionKind().Version
	switch {
	case versionOf(api, version) == nil:
		return Lens{}, &UnreadableError{"the API does not have " + version}
	case versionOf(api, own) == nil:
		return Lens{}, loop.ErrStale
	case rules.Attached(api):
		converter, err := l.converterOf(api)
		return Lens{Show: converting(converter, version), Store: converting(converter, own)}, err
	case !callsWebhook(api):
		return Lens{Show: func(request *unstructured.Unstructured) *unstructured.Unstructured {
			shown := request.DeepCopy()
			shown.SetAPIVersion(resource.GroupVersion().String())
			return shown
		}}, nil
	case !isServed(api, version):
		return Lens{}, &UnreadableError{"the API does not serve " + version}
	}
	read, err := requests.Resource(resource).Namespace(request.GetNamespace()).Get(ctx, request.GetName(), metav1.GetOptions{})
	switch {
	case gone(err) || err == nil && read.GetResourceVersion() != request.GetResourceVersion():
		return Lens{}, loop.ErrStale
	case err != nil:
		return Lens{}, fmt.Errorf("reading it at %s: %w", version, err)
	}
	return Lens{Show: func(request *unstructured.Unstructured) *unstructured.Unstructured {
		return updated(read, request.DeepCopy())
	}}, nil
}

func converting(converter *rules.Converter, version string) func(*unstructured.Unstructured) *unstructured.Unstructured {
	return func(request *unstructured.Unstructured) *unstructured.Unstructured {
		// It fails only for a version that the API lacks.
		converted, _ := converter.Convert(request, version)
		return converted
	}
}

// updated is a request as it was read, with the metadata and the platform's status that it has now.
func updated(read, now *unstructured.Unstructured) *unstructured.Unstructured {
	shown := runtime.DeepCopyJSON(read.Object)
	shown["metadata"] = now.Object["metadata"]
	for _, key := range pipelines.SharedStatusKeys() {
		if value, found, _ := unstructured.NestedFieldNoCopy(now.Object, "status", key); found {
			_ = unstructured.SetNestedField(shown, value, "status", key)
		}
	}
	return &unstructured.Unstructured{Object: shown}
}

func (l *Lenses) converterOf(api *crd) (*rules.Converter, error) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if l.compiled != api.ResourceVersion {
		converter, err := rules.Of(api)
		if err != nil {
			return nil, err
		}
		l.converter, l.compiled = converter, api.ResourceVersion
	}
	return l.converter, nil
}
