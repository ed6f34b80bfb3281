package conversion

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/pager"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
)

// maxErrors ends a pass early, as its cause is then likely to be the same for every request.
const maxErrors = 20

// migration brings the requests of one generation of a CRD up to date, one write at a time.
type migration struct {
	dynamic dynamic.Interface
	api     *crd
	due     time.Time
	// rewritten has the generation of each request that a further pass need not write again.
	rewritten map[types.UID]int64
}

func newMigration(requests dynamic.Interface, api *crd, due time.Time) *migration {
	return &migration{dynamic: requests, api: api, due: due, rewritten: map[types.UID]int64{}}
}

func (m *migration) at(version, namespace string) dynamic.ResourceInterface {
	return m.dynamic.Resource(definition.Resource(m.api).GroupResource().WithVersion(version)).Namespace(namespace)
}

// run makes one pass. Its error names a request that is left, and is the same while nothing changes.
func (m *migration) run(ctx context.Context) error {
	// Listed first, since writing them all can take longer than a list may be continued.
	var requests []*unstructured.Unstructured
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return m.at(definition.Resource(m.api).Version, metav1.NamespaceAll).List(ctx, options)
	})
	if err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		requests = append(requests, item.(*unstructured.Unstructured))
		return nil
	}); err != nil {
		return fmt.Errorf("listing the requests: %w", err)
	}
	var left []string
	for errs := 0; len(requests) > 0 && errs < maxErrors; requests = requests[1:] {
		switch shortfall, err := m.move(ctx, requests[0]); {
		case gone(err):
		case err != nil:
			errs++
			left = append(left, fmt.Sprintf("%s: %v", client.ObjectKeyFromObject(requests[0]), err))
		case shortfall != nil:
			left = append(left, fmt.Sprintf("%s: %s", client.ObjectKeyFromObject(requests[0]), shortfall))
		}
	}
	switch len(left) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("one request cannot be moved to %s, %s", storageVersion(m.api), left[0])
	}
	return fmt.Errorf("%d requests are not moved to %s, such as %s", len(left)+len(requests), storageVersion(m.api), left[0])
}

// gone tells a request that has been deleted from a version that is not served yet.
func gone(err error) bool {
	return apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err)
}

func (m *migration) move(ctx context.Context, request *unstructured.Unstructured) (*rules.Shortfall, error) {
	shortfall := rules.ShortfallOf(request)
	if m.rewritten[request.GetUID()] == request.GetGeneration() || shortfall != nil && shortfall.Lossy {
		return shortfall, nil
	}
	if len(outdated(m.api)) > 0 {
		version := request.GroupVersionKind().Version
		if from := rules.MarkedFrom(request); isServed(m.api, from) {
			// By way of its old version it meets the rules again, and loses its mark if it or they have been mended.
			version = from
		}
		// The API server stores even an empty patch if the result is encoded differently. One of the status changes no generation.
		if _, err := m.at(version, request.GetNamespace()).Patch(ctx, request.GetName(), types.MergePatchType, []byte("{}"), metav1.PatchOptions{}, "status"); err != nil {
			return nil, err
		}
	}
	if shortfall != nil || slices.ContainsFunc(request.GetManagedFields(), m.isOfDroppedVersion) {
		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error { return m.refresh(ctx, request) }); err != nil {
			return nil, err
		}
	}
	m.rewritten[request.GetUID()] = request.GetGeneration()
	return rules.ShortfallOf(request), nil
}

func isServed(api *crd, name string) bool {
	version := versionOf(api, name)
	return version != nil && version.Served
}

func (m *migration) isOfDroppedVersion(entry metav1.ManagedFieldsEntry) bool {
	return versionOf(m.api, schema.FromAPIVersionAndKind(entry.APIVersion, "").Version) == nil
}

// refresh reads a request again, and forgets who managed its fields at a dropped version. Server-side apply would fail to convert it to that.
func (m *migration) refresh(ctx context.Context, request *unstructured.Unstructured) error {
	endpoint := m.at(request.GroupVersionKind().Version, request.GetNamespace())
	live, err := endpoint.Get(ctx, request.GetName(), metav1.GetOptions{})
	if err != nil {
		return err
	}
	request.Object = live.DeepCopy().Object
	entries := slices.DeleteFunc(live.GetManagedFields(), m.isOfDroppedVersion)
	if len(entries) == len(live.GetManagedFields()) {
		return nil
	}
	if len(entries) == 0 {
		// An empty list would mean no change.
		entries = []metav1.ManagedFieldsEntry{{}}
	}
	request.SetManagedFields(entries)
	patch, err := client.MergeFromWithOptions(live, client.MergeFromWithOptimisticLock{}).Data(request)
	if err == nil {
		_, err = endpoint.Patch(ctx, request.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	}
	return err
}
