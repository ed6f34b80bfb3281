package preview

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render/kinds"
	"github.com/troth-platform/troth/lib/answer"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
)

// delivered is an owner's present output, and what workers have reported on it.
type delivered struct {
	// groups are by pipeline. A file that the user may not open is still sealed.
	groups    map[string][]workflow.RehearsedGroup
	published map[string]*pipelines.Output
	observed  []*unstructured.Unstructured
	types     []kinds.Type
	// works include those of its namesakes in other namespaces.
	works []api.Work
	// unreported are the pipelines that read their worker, and whose answers are not at hand.
	unreported []string
}

func (p *previewer) delivered(ctx context.Context, one subject) (*delivered, error) {
	selector := client.MatchingLabels{api.PromiseNameLabel: one.owner.Promise}
	scopes := []string{one.worksIn}
	if !one.owner.IsPromise() {
		selector[api.ResourceNameLabel] = one.owner.Name
	} else if one.worksIn != api.SystemNamespace {
		// Static dependencies stay there.
		scopes = append(scopes, api.SystemNamespace)
	}
	live := &delivered{groups: map[string][]workflow.RehearsedGroup{}, published: map[string]*pipelines.Output{}}
	for _, namespace := range scopes {
		var works api.WorkList
		if err := p.cluster.List(ctx, &works, client.InNamespace(namespace), selector); err != nil {
			return nil, err
		}
		live.works = append(live.works, works.Items...)
		for i := range works.Items {
			work := &works.Items[i]
			if owner, _ := workflow.OwnerOf(work); owner != one.owner || work.DeletionTimestamp != nil || workflow.Labelled(work, api.DryRunLabel) {
				continue
			}
			if err := errors.Join(p.readWork(ctx, work, live), p.readAnswers(ctx, work, live)); err != nil {
				return nil, err
			}
		}
	}
	return live, nil
}

func (p *previewer) readWork(ctx context.Context, work *api.Work, live *delivered) (err error) {
	pipeline, opened := work.Labels[api.PipelineNameLabel], map[string]map[string][]byte{}
	request := work.Spec.ResourceName
	if request != "" {
		request = cmp.Or(work.Annotations[api.FolderAnnotation], request)
	}
	for i := range work.Spec.WorkloadGroups {
		group := &work.Spec.WorkloadGroups[i]
		files, err := workload.Delivered(ctx, p.cluster, work.Namespace, group)
		if apierrors.IsForbidden(err) || errors.Is(err, seal.ErrLostKey) {
			files, err = workload.UnpackSealed(ctx, p.cluster, work.Namespace, group)
		}
		if err != nil {
			return err
		}
		folder, err := layout.GroupDir(work.Namespace, work.Spec.PromiseName, request, pipeline, group.ID)
		if err != nil {
			return err
		}
		live.groups[pipeline] = append(live.groups[pipeline], workflow.RehearsedGroup{
			Directory: group.Directory, Folder: folder, Labels: schedule.Wanted(group), Expressions: schedule.Expressions(group), Files: files,
		})
		opened[group.ID] = maps.Clone(files)
		maps.DeleteFunc(opened[group.ID], func(_ string, content []byte) bool { return seal.IsSealed(content) })
	}
	live.published[pipeline], err = workflow.Published(work, func(group *api.WorkloadGroup) (map[string][]byte, error) { return opened[group.ID], nil })
	return err
}

// readAnswers takes in what an agent has reported for a composition or a hook. A user who may not read that goes without.
func (p *previewer) readAnswers(ctx context.Context, work *api.Work, live *delivered) error {
	if len(work.Spec.WorkloadGroups) == 0 || len(work.Spec.WorkloadGroups[0].Observations) == 0 {
		return nil
	}
	group, pipeline := &work.Spec.WorkloadGroups[0], work.Labels[api.PipelineNameLabel]
	sheet, err := p.sheet(ctx, work, group)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) {
		err = nil
	}
	if len(sheet.Answers) == 0 {
		live.unreported = append(live.unreported, pipeline)
	}
	for _, asked := range group.Observations {
		told := sheet.Answers[asked.ID]
		if told.Kind != "" {
			live.types = append(live.types, kinds.Type{GroupVersionKind: schema.FromAPIVersionAndKind(asked.APIVersion, told.Kind), Plural: asked.Resource, Namespaced: told.Namespaced})
		}
		for _, object := range told.Objects {
			live.observed = append(live.observed, &unstructured.Unstructured{Object: object.Fields})
		}
	}
	return err
}

func (p *previewer) sheet(ctx context.Context, work *api.Work, group *api.WorkloadGroup) (answer.Sheet, error) {
	var placements api.WorkPlacementList
	if err := p.cluster.List(ctx, &placements, client.InNamespace(work.Namespace), client.MatchingLabels{api.WorkLabel: names.Label(work.Name)}); err != nil {
		return answer.Sheet{}, err
	}
	at := slices.IndexFunc(placements.Items, func(placement api.WorkPlacement) bool { return placement.Spec.ID == group.ID })
	if at < 0 {
		return answer.Sheet{}, nil
	}
	placement, report := &placements.Items[at], &troth.PlacementReport{}
	key := client.ObjectKey{Namespace: names.AgentNamespace(placement.Spec.TargetDestinationName), Name: layout.PlacementID(client.ObjectKeyFromObject(placement))}
	err := p.cluster.Get(ctx, key, report)
	return answer.Decode(report.Report.Answers), err
}
