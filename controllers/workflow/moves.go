package workflow

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/workload"
)

// contents has the objects of each of a Work's groups, by its directory.
type contents map[string]sets.Set[string]

// add takes in the objects that files mention, also if some do not parse.
func (c contents) add(directory string, files map[string][]byte) {
	objects, _ := manifest.Parse(files)
	c[directory] = sets.New[string]()
	for _, object := range objects {
		c[directory].Insert(object.GroupVersionKind().GroupKind().String() + "/" + object.GetNamespace() + "/" + object.GetName())
	}
}

// mayMove tells whether an object that leaves a group could be pruned there before it is written elsewhere.
// awaited is true if other output of the workflow has yet to arrive.
func mayMove(before, after contents, awaited bool) bool {
	for directory, had := range before {
		has, stays := after[directory]
		dropped := had.Difference(has)
		if awaited && len(dropped) > 0 {
			return true
		}
		// A group that goes altogether waits for the other groups of its Work anyway.
		for _, elsewhere := range after {
			if stays && len(elsewhere.Intersection(dropped)) > 0 {
				return true
			}
		}
	}
	return false
}

// awaitsOthers tells whether output other than this pipeline's has yet to arrive.
func (e *Engine) awaitsOthers(ctx context.Context, s *Subject, works []api.Work, pipeline string) bool {
	listed := s.Definition.For(s.Owner, api.ActionConfigure)
	return len(listed) > 0 && listed[len(listed)-1].Metadata.Name != pipeline || slices.ContainsFunc(works, func(work api.Work) bool {
		return work.Labels[api.PipelineNameLabel] != pipeline && work.DeletionTimestamp == nil && !e.hasArrived(ctx, &work)
	})
}

// guardMoves marks a Work that is about to get out as its output, if an object may be moving from it.
func (e *Engine) guardMoves(ctx context.Context, work *api.Work, out output) {
	if !out.awaited && len(out.groups) < 2 {
		return
	}
	before, after, unknown := contents{}, contents{}, false
	for i := range work.Spec.WorkloadGroups {
		group := &work.Spec.WorkloadGroups[i]
		files, err := workload.Unpack(ctx, e.Live, work.Namespace, group)
		unknown = unknown || err != nil
		before.add(group.Directory, files)
	}
	for _, group := range out.groups {
		after.add(group.Directory, group.Files)
	}
	if unknown || mayMove(before, after, out.awaited) {
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, api.KeepDroppedAnnotation, "true")
	}
}

// endMoves lets the workers prune, once all output of a finished workflow has arrived.
func (e *Engine) endMoves(ctx context.Context, s *Subject, works []api.Work) error {
	keeps := func(work api.Work) bool { return work.Annotations[api.KeepDroppedAnnotation] != "" }
	if !slices.ContainsFunc(works, keeps) || slices.ContainsFunc(works, func(work api.Work) bool {
		return (s.lists(&work) || work.Labels[api.WorkTypeLabel] == api.WorkTypeStaticDependency) && !e.hasArrived(ctx, &work)
	}) {
		return nil
	}
	for i := range works {
		work := &works[i]
		if !keeps(*work) || work.DeletionTimestamp != nil {
			continue
		}
		if err := e.Edit(ctx, work, func() { delete(work.Annotations, api.KeepDroppedAnnotation) }); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}
