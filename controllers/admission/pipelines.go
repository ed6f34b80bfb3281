package admission

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/job"
)

// +kubebuilder:rbac:groups=batch,resources=jobs,verbs=create
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get

const (
	maxPipelineID   = 60
	parallelDryRuns = 8
)

// pipelineList is one of a Promise's four lists of pipelines.
type pipelineList struct {
	workflowType string
	action       api.WorkflowAction
}

var (
	resourceConfigure = pipelineList{api.WorkTypeResource, api.ActionConfigure}
	pipelineLists     = []pipelineList{
		{api.WorkTypePromise, api.ActionConfigure}, {api.WorkTypePromise, api.ActionDelete},
		resourceConfigure, {api.WorkTypeResource, api.ActionDelete},
	}
)

func (l pipelineList) path() *field.Path {
	return field.NewPath("spec", "workflows", l.workflowType, string(l.action))
}

func (l pipelineList) in(spec *api.PromiseSpec) *[]runtime.RawExtension {
	actions := &spec.Workflows.Resource
	if l.workflowType == api.WorkTypePromise {
		actions = &spec.Workflows.Promise
	}
	if l.action == api.ActionDelete {
		return &actions.Delete
	}
	return &actions.Configure
}

// holds compares bytes, as the API server encodes equal values alike.
func (l pipelineList) holds(spec *api.PromiseSpec, pipeline runtime.RawExtension) bool {
	return slices.ContainsFunc(*l.in(spec), func(one runtime.RawExtension) bool { return bytes.Equal(one.Raw, pipeline.Raw) })
}

func (l pipelineList) holdsName(spec *api.PromiseSpec, name string) bool {
	return slices.ContainsFunc(*l.in(spec), func(one runtime.RawExtension) bool {
		var named struct {
			Metadata struct {
				Name string `json:"name"`
			} `json:"metadata"`
		}
		return json.Unmarshal(one.Raw, &named) == nil && named.Metadata.Name == name
	})
}

// parse gives nil for a pipeline that is not valid.
func parse(written runtime.RawExtension) *api.Pipeline {
	parsed, err := pipelines.Parse([]runtime.RawExtension{written}, nil)
	if err != nil {
		return nil
	}
	return parsed[0]
}

// listed is a pipeline and its place in a Promise.
type listed struct {
	pipelineList
	at       *field.Path
	pipeline *api.Pipeline
}

// changedPipelines are those under spec.workflows that run containers, and are new or edited.
func changedPipelines(before, after *api.Promise) (changed []listed) {
	for _, list := range pipelineLists {
		for i, written := range *list.in(&after.Spec) {
			if pipeline := parse(written); pipeline != nil && !pipeline.Spec.IsEvaluated() && !list.holds(&before.Spec, written) {
				changed = append(changed, listed{list, list.path().Index(i), pipeline})
			}
		}
	}
	return changed
}

// run stands for any run of the pipeline.
func (l listed) run(promise *api.Promise, namespace string) *pipelines.Run {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
	object.SetName(promise.Name)
	owner := pipelines.Owner{Promise: promise.Name}
	if l.workflowType == api.WorkTypeResource {
		owner.Namespace, owner.Name = namespace, "request"
	}
	return &pipelines.Run{
		Ref:    pipelines.Ref{ID: names.ID("admission", l.at.String()), Owner: owner, Namespace: namespace},
		Action: l.action, Pipeline: l.pipeline, Object: object,
	}
}

func nameRefusals(before, after *api.Promise) (refusals []string) {
	for _, one := range changedPipelines(before, after) {
		if id := one.run(after, "").PipelineID(); len(id) > maxPipelineID && !one.holdsName(&before.Spec, one.pipeline.Metadata.Name) {
			refusals = append(refusals, fmt.Sprintf("%s: %q has %d characters, and <promise>-<type>-<action>-<pipeline> may have %d; shorten the name of the pipeline or of the Promise",
				one.at, id, len(id), maxPipelineID))
		}
	}
	return refusals
}

// checkJobs asks the API server whether it would take the Jobs of the pipelines that changed.
func (j judge) checkJobs(ctx context.Context, before, after *api.Promise, v *verdict) error {
	namespace, err := j.jobNamespace(ctx, before, after, v)
	if err != nil {
		return err
	}
	changed := changedPipelines(before, after)
	if !slices.Equal(before.Spec.XaasRequestPipeline, after.Spec.XaasRequestPipeline) {
		legacy := only(func(to, from *api.PromiseSpec) { to.XaasRequestPipeline = from.XaasRequestPipeline }, after)
		for _, pipeline := range definition.Read(legacy).Resource.Configure {
			changed = append(changed, listed{resourceConfigure, field.NewPath("spec", "xaasRequestPipeline"), pipeline})
		}
	}
	refusals := make([]string, len(changed))
	var group errgroup.Group
	group.SetLimit(parallelDryRuns)
	for i, one := range changed {
		group.Go(func() error {
			run := one.run(after, namespace)
			run.Defaults = j.defaults
			sketch, err := job.Sketch(run)
			if err == nil {
				err = j.live.Create(ctx, sketch, client.DryRunAll)
			}
			if !isRefusal(err) {
				return err
			}
			refusals[i] = fmt.Sprintf("%s: the API server refuses the Job of pipeline %s, whose containers are its initContainers: %v", one.at, one.pipeline.Metadata.Name, err)
			return nil
		})
	}
	err = group.Wait()
	v.refuse(slices.DeleteFunc(refusals, func(refusal string) bool { return refusal == "" })...)
	return err
}

// jobNamespace gives a namespace that exists, in which to try Jobs. The system namespace stands in for those of requests.
func (j judge) jobNamespace(ctx context.Context, before, after *api.Promise, v *verdict) (string, error) {
	name := after.Spec.Workflows.Config.PipelineNamespace
	if name == "" || !hasPipelines(&after.Spec) {
		return api.SystemNamespace, nil
	}
	namespace, err := find[corev1.Namespace](ctx, j.live, name)
	if err != nil || namespace != nil && namespace.DeletionTimestamp == nil {
		return name, err
	}
	report := v.refuse
	if name == before.Spec.Workflows.Config.PipelineNamespace && hasPipelines(&before.Spec) {
		report = v.warn
	}
	state := "is not found"
	if namespace != nil {
		state = "is being deleted"
	}
	report(fmt.Sprintf("spec.workflows.config.pipelineNamespace: the namespace %q %s, so no pipeline can run; create it, or name another", name, state))
	return api.SystemNamespace, nil
}

func hasPipelines(spec *api.PromiseSpec) bool {
	return len(spec.XaasRequestPipeline) > 0 || slices.ContainsFunc(pipelineLists, func(list pipelineList) bool { return len(*list.in(spec)) > 0 })
}

// isRefusal tells the API server's judgement of an object from a failure to get one.
func isRefusal(err error) bool {
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
}
