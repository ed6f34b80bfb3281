package dryrun

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/delivery"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
)

// summaryGroup's MD5 gives the folder bbee8.
const summaryGroup = "dry-run-summary"

// output holds a request's files, by pipeline and then by path.
type output map[string]map[string][]byte

func (r *reconciler) output(ctx context.Context, request pipelines.Owner) (output, error) {
	works, err := r.Works(ctx, request)
	if err != nil {
		return nil, err
	}
	all := output{}
	for i := range works {
		work := &works[i]
		if work.DeletionTimestamp != nil || work.Labels[api.WorkTypeLabel] != api.WorkTypeResource {
			continue
		}
		if all[work.Labels[api.PipelineNameLabel]], err = r.files(ctx, work); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func (r *reconciler) files(ctx context.Context, work *api.Work) (map[string][]byte, error) {
	all := map[string][]byte{}
	for i := range work.Spec.WorkloadGroups {
		files, err := workload.Unpack(ctx, r.Live, work.Namespace, &work.Spec.WorkloadGroups[i])
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", r.Describe(work), err)
		}
		maps.Copy(all, files)
	}
	return all, nil
}

func summaryFile(run *api.DryRun) string {
	if run.Labels[api.DryRunParentLabel] != "" {
		return "kratix-dry-run-summary-" + names.Label(run.Name) + ".md"
	}
	return "kratix-dry-run-summary.md"
}

func summaryName(run *api.DryRun) string {
	return names.Trim("dry-run-summary-"+run.Name) + "-" + names.ID(run.Name)
}

// summaryOf gives the Work of a DryRun's summary, or nil.
func (r *reconciler) summaryOf(ctx context.Context, run *api.DryRun) (*api.Work, error) {
	var work api.Work
	err := r.Live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: summaryName(run)}, &work)
	if err != nil || work.Labels[api.DryRunOwnerLabel] != names.Label(run.Name) {
		return nil, client.IgnoreNotFound(err)
	}
	return &work, nil
}

// publish keeps the Work of the summary, and gives Completed.
func (r *reconciler) publish(ctx context.Context, run *api.DryRun, made inventory, proposed output, below parts) (loop.Verdict, error) {
	work := made.summary
	// A component that was overdue may finish while the summary is being written.
	basis := []string{below.verdict.Message}
	for _, one := range below.all {
		basis = append(basis, one.DryRun, one.Phase)
	}
	if id := names.ID(basis...); work == nil || work.Annotations[api.RunAnnotation] != id {
		text, err := r.summarize(ctx, run, proposed, partialSteps(made.request), below)
		if err != nil {
			return loop.Verdict{}, err
		}
		if work, err = r.store(ctx, run, work, id, text); err != nil {
			return loop.Verdict{}, fmt.Errorf("storing the summary: %w", err)
		}
	}
	if work.DeletionTimestamp != nil || work.Status.ObservedGeneration != work.Generation || len(work.Status.Destinations) == 0 ||
		!apimeta.IsStatusConditionTrue(work.Status.Conditions, meta.ReadyCondition) {
		return loop.Unknown(runningReason, "Writing the summary: "+deliveryOf(work).Message), nil
	}
	return loop.True(writtenReason, fmt.Sprintf("%s is on Destination %s, with the output of %s", summaryFile(run), work.Status.Destinations[0].Name, temporaryName(run))), nil
}

func deliveryOf(work *api.Work) loop.Verdict {
	if len(work.Status.Destinations) == 0 {
		return delivery.Verdict([]api.Delivery{delivery.Writing("")})
	}
	return delivery.Verdict(work.Status.Destinations)
}

func (r *reconciler) summarize(ctx context.Context, run *api.DryRun, proposed output, partial map[string]string, below parts) (string, error) {
	live, err := r.output(ctx, target(run))
	if err != nil {
		return "", err
	}
	var text summary
	text.request(target(run), live, proposed, partial)
	text.components(below)
	for _, one := range below.all {
		if one.child == nil || !condition(one.child, api.CompletedCondition).Holds() {
			continue
		}
		work, err := r.summaryOf(ctx, one.child)
		if err != nil {
			return "", err
		}
		var files map[string][]byte
		if work != nil {
			if files, err = r.files(ctx, work); err != nil {
				return "", err
			}
		}
		text.fold(summaryFile(one.child), string(files[summaryFile(one.child)]))
	}
	return text.String(), nil
}

// store makes a Work that no request owns: with no label for a pipeline, its folder has none either.
func (r *reconciler) store(ctx context.Context, run *api.DryRun, work *api.Work, id, text string) (*api.Work, error) {
	packer := workload.Packer{Work: client.ObjectKey{Namespace: run.Namespace, Name: summaryName(run)}}
	group := api.WorkloadGroup{ID: names.MD5(summaryGroup), Directory: pipelines.RootDirectory}
	if err := packer.Pack(&group, map[string][]byte{summaryFile(run): []byte(text)}); err != nil {
		return nil, err
	}
	for chunk := range slices.Values(packer.Chunks) {
		if err := r.Create(ctx, &chunk); client.IgnoreAlreadyExists(err) != nil {
			return nil, err
		}
	}
	fill := func() {
		work.Annotations[api.RunAnnotation] = id
		work.Spec = api.WorkSpec{PromiseName: run.Spec.PromiseRef.Name, ResourceName: temporaryName(run), WorkloadGroups: []api.WorkloadGroup{group}}
	}
	if work != nil {
		return work, r.Edit(ctx, work, fill)
	}
	work = &api.Work{ObjectMeta: madeFor(run, api.DryRunOwnerLabel, summaryName(run))}
	work.Finalizers = []string{api.CleanupFinalizer}
	fill()
	return work, r.Create(ctx, work)
}
