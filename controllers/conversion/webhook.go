package conversion

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/conversion/rules"
)

const (
	// maxReviewBytes has room for a list, though the API server sends stored requests one at a time.
	maxReviewBytes = 32 << 20
	maxCompiled    = 1024
)

// webhook reads CRDs from the API server and never from a cache, so it answers on any replica, and before any cache has filled.
type webhook struct {
	live client.Reader
	// compiled maps a CRD's name and revision to its *served.
	compiled *lru.Cache
}

type served struct {
	name, storage string
	converter     *rules.Converter
}

// Handler answers the API server's conversion reviews, under PathPrefix.
func Handler(live client.Reader) http.Handler {
	routes := http.NewServeMux()
	routes.Handle("POST "+PathPrefix+"{crd}/{revision}", &webhook{live: live, compiled: lru.New(maxCompiled)})
	return routes
}

func (w *webhook) ServeHTTP(reply http.ResponseWriter, call *http.Request) {
	var review apiextensionsv1.ConversionReview
	err := json.NewDecoder(http.MaxBytesReader(reply, call.Body, maxReviewBytes)).Decode(&review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	}
	if err != nil {
		http.Error(reply, "The body is not a ConversionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	response := &apiextensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	api, err := w.find(call.Context(), call.PathValue("crd"), call.PathValue("revision"))
	if err == nil {
		response.ConvertedObjects, err = w.convert(call.Context(), api, review.Request)
	}
	if err != nil {
		response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	review.Request, review.Response = nil, response
	reply.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(reply).Encode(&review) //nolint:errchkjson // The caller has gone.
}

// find gives a CRD's latest revision if it does not know the one that is asked for. The API server is then about to catch up.
func (w *webhook) find(ctx context.Context, name, wanted string) (*served, error) {
	if known, found := w.compiled.Get(name + "/" + wanted); found {
		return known.(*served), nil
	}
	var live crd
	if err := w.live.Get(ctx, client.ObjectKey{Name: name}, &live); err != nil {
		return nil, err
	}
	key := name + "/" + revision(&live)
	if known, found := w.compiled.Get(key); found {
		return known.(*served), nil
	}
	converter, err := rules.Of(&live)
	if err != nil {
		return nil, err
	}
	api := &served{name: name, storage: storageVersion(&live), converter: converter}
	w.compiled.Add(key, api)
	return api, nil
}

func (w *webhook) convert(ctx context.Context, api *served, review *apiextensionsv1.ConversionRequest) ([]runtime.RawExtension, error) {
	to, err := schema.ParseGroupVersion(review.DesiredAPIVersion)
	if err != nil {
		return nil, err
	}
	results := make([]runtime.RawExtension, len(review.Objects))
	for i, encoded := range review.Objects {
		request := &unstructured.Unstructured{}
		if err := errors.Join(ctx.Err(), request.UnmarshalJSON(encoded.Raw)); err != nil {
			return nil, err
		}
		converted, err := api.converter.Convert(request, to.Version)
		if err != nil {
			return nil, err
		}
		if shortfall := rules.ShortfallOf(converted); shortfall != nil && to.Version == api.storage && w.neverStored(ctx, api, request) {
			return nil, fmt.Errorf("%s %s cannot be stored: %s", request.GetKind(), client.ObjectKeyFromObject(request), shortfall)
		}
		results[i].Object = converted
	}
	return results, nil
}

// neverStored tells a write, which may be refused, from a read, whose failure would break every list that has the
// request. A review does not say which it is for, but a request at a version that is not stored has not been read.
func (w *webhook) neverStored(ctx context.Context, api *served, request *unstructured.Unstructured) bool {
	var live crd
	err := w.live.Get(ctx, client.ObjectKey{Name: api.name}, &live)
	return err == nil && !slices.Contains(live.Status.StoredVersions, request.GroupVersionKind().Version)
}
