package admission

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/lib/phrase"
)

// requestsPage bounds the requests that are in memory at once.
const requestsPage = 250

// eachRequest visits the stored requests of an API, at one version. A kind that is not served yet has none.
func eachRequest[T any, L interface {
	*T
	client.ObjectList
}](ctx context.Context, live client.Reader, served *crd, version string, visit func(L)) error {
	for next := ""; ; {
		page := L(new(T))
		page.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{Group: served.Spec.Group, Version: version, Kind: served.Spec.Names.Kind + "List"})
		err := live.List(ctx, page, client.Limit(requestsPage), client.Continue(next))
		// The manager gets its rights on a kind when it starts to serve it.
		if apimeta.IsNoMatchError(err) || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return nil
		} else if err != nil {
			return err
		}
		visit(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

// countRequests also names those that are protected.
func (j judge) countRequests(ctx context.Context, promise *api.Promise) (count int, protected []string, _ error) {
	served := apiOf(promise)
	if served == nil {
		return 0, nil, nil
	}
	err := eachRequest(ctx, j.live, served, definition.Resource(served).Version, func(page *metav1.PartialObjectMetadataList) {
		for _, one := range page.Items {
			// A Promise that was refused a kind has none of its requests.
			if owner := one.Labels[api.PromiseNameLabel]; owner != "" && owner != promise.Name {
				continue
			}
			if count++; api.IsProtected(one.Annotations) {
				protected = append(protected, one.Namespace+"/"+one.Name)
			}
		}
	})
	return count, protected, err
}

// someOf names the first few.
func someOf(names []string) string {
	return strings.Join(phrase.Abridge(slices.Sorted(slices.Values(names)), maxRequestsNamed), ", ")
}

// promiseDeletion says what goes with a Promise.
func (j judge) promiseDeletion(ctx context.Context, w write[api.Promise], v *verdict) error {
	if w.before.DeletionTimestamp != nil {
		return nil
	}
	switch count, protected, err := j.countRequests(ctx, w.before); {
	case len(protected) > 0:
		v.refuse(fmt.Sprintf("deleting it would delete its requests, and these are protected: %s; remove their annotation %s first", someOf(protected), api.ProtectedAnnotation))
	case err != nil:
		// Its controller holds the deletion if one is protected.
		v.warn(fmt.Sprintf("this also deletes the requests of Promise %s, which could not be counted: %v", w.before.Name, err))
	case count == 1:
		v.warn(fmt.Sprintf("this also deletes the 1 request of Promise %s, and what it runs on workers", w.before.Name))
	case count > 1:
		v.warn(fmt.Sprintf("this also deletes the %d requests of Promise %s, and what they run on workers", count, w.before.Name))
	}
	return nil
}

// checkStaged refuses to change a version that requests may be on, since that would pass the rollout by.
func (j judge) checkStaged(ctx context.Context, before, after *api.Promise, v *verdict) error {
	if after.Spec.Rollout == nil || before.UID == "" {
		return nil
	}
	stored := before
	if before.CurrentVersion() != after.CurrentVersion() {
		var revisions api.PromiseRevisionList
		if err := j.live.List(ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: after.Name}); err != nil {
			return err
		}
		revision := workflow.RevisionAt(revisions.Items, after.CurrentVersion())
		if revision == nil {
			return nil
		}
		stored = &api.Promise{Spec: revision.Spec.PromiseSpec}
	}
	if definition.Read(stored).Hash == definition.Read(after).Hash {
		return nil
	}
	count, _, err := j.countRequests(ctx, before)
	if count > 0 {
		v.refuse(fmt.Sprintf("version %q exists with another spec, and a change to it would reach its requests all at once; give the label %s a new value, or remove spec.rollout",
			after.CurrentVersion(), api.PromiseVersionLabel))
	}
	return err
}
