package workflow

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/telemetry"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
)

// +kubebuilder:rbac:groups="",resources=secrets,verbs=list;create

// output is what goes into one Work. Static dependencies have no pipeline.
type output struct {
	pipeline string
	run      pipelines.Ref
	groups   []pipelines.Group
	// awaited is true if other output of the workflow has yet to arrive.
	awaited bool
	// evaluated is set for a composition or a hook. It follows from the Work at the generation basis, and may replace no other.
	evaluated *pipelines.Output
	basis     int64
}

// PublishDependencies keeps the Work of a Promise's static dependencies, and gives it if there is one.
func (e *Engine) PublishDependencies(ctx context.Context, s *Subject) (*api.Work, error) {
	works, err := e.Works(ctx, s.Owner)
	if err != nil {
		return nil, err
	}
	// The run is the Promise's spec, so an unchanged one costs no packing.
	run := pipelines.Ref{ID: s.Definition.Hash, Namespace: api.SystemNamespace}
	switch work := workOf(works, ""); {
	case s.Definition.Dependencies == nil && work == nil:
		return nil, nil
	case s.Definition.Dependencies == nil && s.Staging.Unfinished:
		return work, nil
	case s.Definition.Dependencies == nil:
		return work, e.removeWork(ctx, work)
	case work != nil && work.DeletionTimestamp != nil:
		return work, nil
	case work != nil && work.Annotations[api.RunAnnotation] == run.ID:
		// No pipeline would ever seal them afresh.
		if outdated, err := workload.SealOutdated(ctx, e.Live, work); !outdated {
			return work, err
		}
	}
	name := layout.StaticDependenciesFile(s.Owner.Promise)
	files := map[string][]byte{name: e.asKratixWrote(ctx, workOf(works, ""), name, s.Definition.Dependencies)}
	err = e.publish(ctx, s, &works, output{run: run, groups: []pipelines.Group{{Directory: pipelines.RootDirectory, Files: files}}})
	return workOf(works, ""), err
}

// publish creates or updates the Work of one output, and keeps works up to date.
func (e *Engine) publish(ctx context.Context, s *Subject, works *[]api.Work, out output) error {
	publishing.RLock()
	defer publishing.RUnlock()
	work := workOf(*works, out.pipeline)
	if out.evaluated == nil {
		out.awaited = e.awaitsOthers(ctx, s, *works, out.pipeline)
	}
	if work == nil {
		created, err := e.createWork(ctx, s, out)
		if err == nil {
			*works = append(*works, *created)
		}
		return err
	}
	return e.updateWork(ctx, s, work, out)
}

func (e *Engine) createWork(ctx context.Context, s *Subject, out output) (*api.Work, error) {
	meta, prefix := newWorkMeta(s, out)
	if meta.Labels[api.ResourceNamespaceLabel] != "" {
		e.naming.Lock()
		defer e.naming.Unlock()
		namesakes, err := e.namesakes(ctx, s.Owner)
		if err != nil {
			return nil, err
		}
		if folder := folderFor(s.Owner, meta.Namespace, namesakes); folder != "" {
			metav1.SetMetaDataAnnotation(&meta, api.FolderAnnotation, folder)
		}
	}
	for attempt := 0; ; attempt++ {
		work := &api.Work{ObjectMeta: *meta.DeepCopy()}
		work.Name = names.Candidate(prefix, s.Owner.String()+"/"+out.pipeline, attempt)
		if err := e.fill(ctx, s, work, out); err != nil {
			return nil, err
		}
		if err := e.Create(ctx, work); err == nil {
			loop.Wrote(ctx, e.Client, work)
			return work, nil
		} else if !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
		taken := &api.Work{}
		if err := e.Live.Get(ctx, client.ObjectKeyFromObject(work), taken); err != nil {
			return nil, err
		}
		if owns(s.Owner, taken) && taken.Labels[api.PipelineNameLabel] == out.pipeline {
			return taken, e.updateWork(ctx, s, taken, out)
		}
	}
}

func newWorkMeta(s *Subject, out output) (meta metav1.ObjectMeta, namePrefix string) {
	meta = metav1.ObjectMeta{
		Namespace: out.run.Namespace, Finalizers: []string{api.CleanupFinalizer},
		Labels: map[string]string{api.PromiseNameLabel: s.Owner.Promise, api.WorkTypeLabel: api.WorkTypeStaticDependency},
	}
	parts := []string{s.Owner.Promise}
	if !s.Owner.IsPromise() {
		meta.Labels[api.ResourceNameLabel], parts = s.Owner.Name, append(parts, s.Owner.Name)
		if s.Definition.PipelineNamespace != "" || meta.Namespace != s.Owner.Namespace {
			meta.Labels[api.ResourceNamespaceLabel], parts = s.Owner.Namespace, append(parts, s.Owner.Namespace)
		}
	}
	if s.IsDryRun() {
		meta.Labels[api.DryRunLabel] = "true"
	}
	if out.pipeline != "" {
		meta.Labels[api.PipelineNameLabel], meta.Labels[api.WorkTypeLabel] = out.pipeline, s.Owner.WorkflowType()
	}
	return meta, strings.Join(append(parts, cmp.Or(out.pipeline, "static-deps")), "-")
}

// folderFor gives a request's folder in the store, or "" if it can have its own name.
func folderFor(owner pipelines.Owner, namespace string, namesakes []api.Work) string {
	var folder string
	for i := range namesakes {
		switch work := &namesakes[i]; {
		case work.Namespace != namespace:
		case owns(owner, work):
			return work.Annotations[api.FolderAnnotation]
		case work.Annotations[api.FolderAnnotation] == "":
			folder = owner.Name + "-" + names.Hash5(owner.Namespace)
		}
	}
	return folder
}

func (e *Engine) updateWork(ctx context.Context, s *Subject, work *api.Work, out output) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var live api.Work
		if err := e.Live.Get(ctx, client.ObjectKeyFromObject(work), &live); err != nil {
			return err
		}
		if *work = live; work.DeletionTimestamp != nil {
			return fmt.Errorf("its earlier Work %s is still being deleted", work.Name)
		}
		if s.IsDryRun() && !Labelled(work, api.DryRunLabel) {
			return fmt.Errorf("a dry run would replace the real output in Work %s; delete the request, and create it without the label %s", work.Name, api.DryRunLabel)
		}
		if out.evaluated != nil && work.Generation != out.basis {
			return loop.ErrStale
		}
		if out.evaluated == nil && work.Annotations[api.RunAnnotation] == out.run.ID {
			if outdated, err := workload.SealOutdated(ctx, e.Live, work); !outdated {
				return err
			}
		}
		earlier := workload.ChunksOf(work)
		e.guardMoves(ctx, &live, out)
		if s.pastBackup(out) {
			kube.Identify(api.WorkKind, &live)
		}
		if err := e.fill(ctx, s, &live, out); err != nil {
			return err
		}
		if err := e.keepEarlier(ctx, &live, work.Spec); err != nil {
			return err
		}
		if err := e.Update(ctx, &live); err != nil {
			return err
		}
		loop.Wrote(ctx, e.Client, &live)
		if *work = live; slices.Equal(earlier, workload.ChunksOf(work)) {
			return nil
		}
		return workload.Sweep(ctx, e.Live, work, workload.ChunksOf(work))
	})
}

// fill puts an output into work's spec, and creates the Chunks that it needs.
func (e *Engine) fill(ctx context.Context, s *Subject, work *api.Work, out output) error {
	work.Spec = api.WorkSpec{PromiseName: s.Owner.Promise, ResourceName: s.Owner.Name, Definition: s.definitionOf(out)}
	s.Annotate(&work.ObjectMeta, carried...)
	if s.Cleared != "" && !s.Unapproved && !s.IsDryRun() {
		metav1.SetMetaDataAnnotation(&work.ObjectMeta, api.ClearedAnnotation, s.Cleared)
	}
	if out.pipeline != "" {
		work.Spec.LastExecutionTimestamp = new(metav1.Now())
	}
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, api.RunAnnotation, out.run.ID)
	if delete(work.Annotations, loop.JourneyAnnotation); telemetry.Tracing(ctx) {
		work.Annotations[loop.JourneyAnnotation] = loop.Journey(s.Object)
	}
	packer := workload.Packer{Work: client.ObjectKeyFromObject(work)}
	for _, group := range out.groups {
		packed := emptyGroup(s, group)
		if err := packer.PackSealed(ctx, e.Live, &packed, group.Files); err != nil {
			return err
		}
		if out.evaluated != nil {
			packed.Observations = out.evaluated.Observations
		}
		work.Spec.WorkloadGroups = append(work.Spec.WorkloadGroups, packed)
	}
	if out.evaluated != nil {
		work.Spec.StepState = out.evaluated.State
	}
	return e.createChunks(ctx, packer.Chunks)
}

func (e *Engine) createChunks(ctx context.Context, chunks []troth.Chunk) error {
	for i := range chunks {
		if err := e.Create(ctx, &chunks[i]); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return nil
}

// emptyGroup is a group as a Work lists it, without its files.
func emptyGroup(s *Subject, group pipelines.Group) api.WorkloadGroup {
	return api.WorkloadGroup{ID: names.MD5(group.Directory), Directory: group.Directory, DestinationSelectors: selectors(s, group), Keep: s.wishes.keep}
}

// selectors adds the Promise's own to the root group only.
func selectors(s *Subject, group pipelines.Group) []api.SourcedSelector {
	var all []api.SourcedSelector
	if group.MatchLabels != nil || len(group.MatchExpressions) > 0 {
		source := api.SourceResourceWorkflow
		if s.Owner.IsPromise() {
			source = api.SourcePromiseWorkflow
		}
		all = append(all, api.SourcedSelector{Selector: api.Selector{MatchLabels: group.MatchLabels, MatchExpressions: group.MatchExpressions}, Source: source})
	}
	if group.Directory == pipelines.RootDirectory {
		for _, selector := range s.Definition.Selectors {
			all = append(all, api.SourcedSelector{Selector: *selector.DeepCopy(), Source: api.SourcePromise})
		}
	}
	return all
}
