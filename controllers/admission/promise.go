package admission

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
)

func (j judge) promise(ctx context.Context, w write[api.Promise], v *verdict) error {
	before, after := cmp.Or(w.before, &api.Promise{}), w.after
	v.refuse(intervalRefusals(before.Annotations, after.Annotations)...)
	if equality.Semantic.DeepEqual(before.Spec, after.Spec) {
		return j.checkStaged(ctx, before, after, v)
	}
	v.warn(specWarnings(&after.Spec)...)
	if err := newFault(before, after); err != nil {
		v.refuse(err.Error())
		return nil
	}
	v.refuse(nameRefusals(before, after)...)
	return errors.Join(j.checkAPI(ctx, before, after, v), j.checkJobs(ctx, before, after, v), j.checkRequirements(ctx, after, v), j.checkStaged(ctx, before, after, v))
}

// specWarnings name what works, but perhaps not as its author thinks.
func specWarnings(spec *api.PromiseSpec) (warnings []string) {
	var renames []string
	for _, field := range []struct {
		set          bool
		old, current string
	}{
		{spec.XaasCRD != nil, "xaasCrd", "api"},
		{len(spec.XaasRequestPipeline) > 0, "xaasRequestPipeline", "workflows.resource.configure"},
		{len(spec.ClusterSelector) > 0, "clusterSelector", "destinationSelectors"},
		{len(spec.WorkerClusterResources) > 0, "workerClusterResources", "dependencies"},
	} {
		if field.set {
			renames = append(renames, fmt.Sprintf("spec.%s for %s", field.current, field.old))
		}
	}
	if len(renames) > 0 {
		warnings = append(warnings, "the 2022 Promise format is deprecated; use "+strings.Join(renames, ", "))
	}
	for _, list := range pipelineLists {
		if count := len(*list.in(spec)); list.action == api.ActionDelete && count > 1 {
			warnings = append(warnings, fmt.Sprintf("%s lists %d pipelines, and only the first runs; put the others' containers in it", list.path(), count))
		}
	}
	return warnings
}

func (j judge) checkRequirements(ctx context.Context, promise *api.Promise, v *verdict) error {
	for i, required := range promise.Spec.RequiredPromises {
		other, err := find[api.Promise](ctx, j.live, required.Name)
		if err != nil {
			return err
		}
		if other == nil {
			v.warn(fmt.Sprintf("spec.requiredPromises[%d]: Promise %q is not installed; requests wait until it is", i, required.Name))
			continue
		}
		// The current version's revision may be a moment away.
		if slices.Contains([]string{"", other.CurrentVersion()}, required.Version) {
			continue
		}
		var revisions api.PromiseRevisionList
		if err := j.live.List(ctx, &revisions, client.MatchingLabels{api.PromiseNameLabel: other.Name}); err != nil {
			return err
		}
		if workflow.RevisionAt(revisions.Items, required.Version) == nil {
			v.warn(fmt.Sprintf("spec.requiredPromises[%d]: Promise %q is at version %q and has no revision at %q; requests wait until it has",
				i, other.Name, other.CurrentVersion(), required.Version))
		}
	}
	return nil
}
