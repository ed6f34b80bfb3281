package index

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/pipelines"
)

const (
	dependencyField = "dependency"
	maxReferences   = 32
)

// References reads an annotation that names requests in a namespace, as PROMISE/NAME with commas between.
func References(annotations map[string]string, key, namespace string) (requests []pipelines.Owner, _ error) {
	if annotations[key] == "" {
		return nil, nil
	}
	for written := range strings.SplitSeq(annotations[key], ",") {
		promise, name, _ := strings.Cut(strings.TrimSpace(written), "/")
		if len(validation.IsDNS1123Subdomain(promise))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("the annotation %s has %q; name a request in the same namespace as PROMISE/NAME, such as postgresql/orders", key, written)
		}
		if requests = append(requests, pipelines.Owner{Promise: promise, Namespace: namespace, Name: name}); len(requests) > maxReferences {
			return nil, fmt.Errorf("the annotation %s names more than %d requests; name fewer", key, maxReferences)
		}
	}
	return requests, nil
}

// Dependencies are the requests that the owner of a Work or a binding depends on.
func Dependencies(object client.Object) []pipelines.Owner {
	// Only what could be read is copied there.
	requests, _ := References(object.GetAnnotations(), api.DependsOnAnnotation, cmp.Or(object.GetLabels()[api.ResourceNamespaceLabel], object.GetNamespace()))
	return requests
}

func addDependencies(ctx context.Context, cache client.FieldIndexer, kind client.Object) error {
	return cache.IndexField(ctx, kind, dependencyField, func(object client.Object) (values []string) {
		for _, request := range Dependencies(object) {
			values = append(values, request.String())
		}
		return values
	})
}

// Blocker gives the first by name of the requests that have to go before this one, if there is any. Those in a circle with it have no order.
// Bindings and Works tell of them, since a kind's own cache may not have filled.
func Blocker(ctx context.Context, cache client.Reader, request pipelines.Owner) (blocker pipelines.Owner, found bool, err error) {
	direct, err := dependants(ctx, cache, request)
	for _, candidate := range direct {
		reached := sets.New(candidate)
		for queue := []pipelines.Owner{candidate}; len(queue) > 0 && !reached.Has(request); queue = queue[1:] {
			further, err := dependants(ctx, cache, queue[0])
			if err != nil {
				return blocker, false, err
			}
			queue = append(queue, slices.DeleteFunc(further, reached.Has)...)
			reached.Insert(queue...)
		}
		if !reached.Has(request) {
			return candidate, true, nil
		}
	}
	return blocker, false, err
}

func dependants(ctx context.Context, cache client.Reader, request pipelines.Owner) ([]pipelines.Owner, error) {
	var works api.WorkList
	var bindings api.ResourceBindingList
	on := client.MatchingFields{dependencyField: request.String()}
	if err := cmp.Or(cache.List(ctx, &works, on, client.UnsafeDisableDeepCopy), cache.List(ctx, &bindings, on, client.UnsafeDisableDeepCopy)); err != nil {
		return nil, err
	}
	found := sets.New[pipelines.Owner]()
	for i := range works.Items {
		owner, _ := OwnerOf(&works.Items[i])
		found.Insert(owner)
	}
	for i := range bindings.Items {
		found.Insert(BoundBy(&bindings.Items[i]))
	}
	return slices.SortedFunc(maps.Keys(found), func(a, b pipelines.Owner) int { return cmp.Compare(a.String(), b.String()) }), nil
}

// DependantMessage says what a deletion waits for.
func DependantMessage(dependant pipelines.Owner) string {
	return fmt.Sprintf("Waiting for %s/%s, which depends on it, to go; delete that, or take this request out of its annotation %s",
		dependant.Promise, dependant.Name, api.DependsOnAnnotation)
}
