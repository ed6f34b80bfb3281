package workflow

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/workload"
)

const maxKeptKinds = 32

// keptKind is the form of spec.deletion.keep too.
var keptKind = regexp.MustCompile(`^(all|[A-Z][A-Za-z0-9]*([.][a-z0-9.-]+)?)$`)

// carried are a request's annotations that its Works repeat, for the controllers that do not read requests.
var carried = []string{api.BesideAnnotation, api.DependsOnAnnotation, api.ProtectedAnnotation}

// wishes are what a request and its Promise ask of its output, beside the files. A change runs no pipeline.
type wishes struct {
	annotations map[string]string
	keep        []string
	// unreadable is set if an annotation is malformed. The others are then incomplete.
	unreadable error
}

func wishesOf(request *unstructured.Unstructured, promise *api.Promise) (w wishes) {
	written := request.GetAnnotations()
	beside, err := index.References(written, api.BesideAnnotation, request.GetNamespace())
	switch {
	case len(beside) > 1:
		err = fmt.Errorf("the annotation %s names several requests; name one", api.BesideAnnotation)
	case len(beside) == 1 && beside[0].Promise == promise.Name && beside[0].Name == request.GetName():
		err = fmt.Errorf("the annotation %s names the request itself; name another", api.BesideAnnotation)
	case err == nil:
		_, err = index.References(written, api.DependsOnAnnotation, request.GetNamespace())
	}
	keep := sets.New(promise.Spec.Deletion.Keep...)
	if kinds := written[api.KeepAnnotation]; kinds != "" {
		for kind := range strings.SplitSeq(kinds, ",") {
			if keep.Insert(strings.TrimSpace(kind)); !keptKind.MatchString(strings.TrimSpace(kind)) || len(keep) > 2*maxKeptKinds {
				err = fmt.Errorf("the annotation %s has %q; give %s, or up to %d kinds such as PersistentVolumeClaim,StatefulSet.apps", api.KeepAnnotation, kind, api.KeepAll, maxKeptKinds)
				// A run that is under way still publishes, and must lose nothing.
				keep = sets.New(api.KeepAll)
				break
			}
		}
	}
	if w.unreadable = err; len(keep) > 0 {
		w.keep = sets.List(keep)
	}
	w.annotations = map[string]string{}
	for _, key := range carried {
		if value, set := written[key]; set && (err == nil || key == api.ProtectedAnnotation) {
			w.annotations[key] = value
		}
	}
	return w
}

// Misannotated is zero unless one of a request's annotations cannot be read. Nothing may then start, or be deleted.
func (s *Subject) Misannotated() loop.Verdict {
	if s.wishes.unreadable == nil {
		return loop.Verdict{}
	}
	return loop.False(api.InvalidAnnotationReason, "Nothing starts while "+s.wishes.unreadable.Error())
}

// Annotate makes those of keys on an object that belongs to a request what they are on the request.
func (s *Subject) Annotate(object *metav1.ObjectMeta, keys ...string) {
	for _, key := range keys {
		if value, set := s.wishes.annotations[key]; set {
			metav1.SetMetaDataAnnotation(object, key, value)
		} else if s.wishes.unreadable == nil || key == api.ProtectedAnnotation {
			delete(object.Annotations, key)
		}
	}
}

// CarryWishes brings a request's Works into line with its annotations and its Promise's deletion policy.
func (e *Engine) CarryWishes(ctx context.Context, s *Subject) error {
	var works api.WorkList
	if err := e.List(ctx, &works, index.WorksOf(s.Owner), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	var edited bool
	for i := range works.Items {
		cached := &works.Items[i]
		meta := metav1.ObjectMeta{Annotations: maps.Clone(cached.Annotations)}
		s.Annotate(&meta, carried...)
		outdated := s.wishes.unreadable == nil && cached.DeletionTimestamp == nil &&
			slices.ContainsFunc(cached.Spec.WorkloadGroups, func(group api.WorkloadGroup) bool { return !slices.Equal(group.Keep, s.wishes.keep) })
		if !outdated && maps.Equal(meta.Annotations, cached.Annotations) {
			continue
		}
		work := cached.DeepCopy()
		if err := e.Edit(ctx, work, func() {
			for j := 0; outdated && j < len(work.Spec.WorkloadGroups); j++ {
				work.Spec.WorkloadGroups[j].Keep = s.wishes.keep
			}
			work.Annotations = meta.Annotations
		}); client.IgnoreNotFound(err) != nil {
			return err
		}
		loop.Wrote(ctx, e.Client, work)
		edited = true
	}
	if edited {
		return loop.ErrStale
	}
	return nil
}

// AwaitKept reports whether every placement that is to keep objects has said so to its worker. Until then the status says so.
func (e *Engine) AwaitKept(ctx context.Context, s *Subject) (told bool, _ error) {
	if len(s.wishes.keep) == 0 {
		return true, nil
	}
	works, err := e.liveWorks(ctx, s.Owner)
	if err != nil {
		return false, err
	}
	for i := range works {
		work := &works[i]
		var placements api.WorkPlacementList
		if err := e.List(ctx, &placements, index.PlacementsOf(client.ObjectKeyFromObject(work)), client.UnsafeDisableDeepCopy); err != nil {
			return false, err
		}
		for j := range placements.Items {
			if placement := &placements.Items[j]; e.untold(ctx, work, placement, s.wishes.keep) {
				return false, s.ReportDeletion(ctx, loop.Unknown("", fmt.Sprintf("Waiting for %s to learn what to keep", placement.Spec.TargetDestinationName)))
			}
		}
	}
	return true, nil
}

// untold is false of a placement that has failed, which may last. Its tombstone says what to keep too.
func (e *Engine) untold(ctx context.Context, work *api.Work, placement *api.WorkPlacement, keep []string) bool {
	if work.DeletionTimestamp != nil || placement.DeletionTimestamp != nil || workload.GroupAt(work, "", placement.Spec.ID) == nil {
		return false
	}
	return !slices.Equal(placement.Spec.Keep, keep) || placement.Status.ObservedGeneration != placement.Generation ||
		placement.Status.Delivery.State == api.DeliveryProgressing && delivery.Unread(ctx, e.Client, placement)
}
