package workflow

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/workload"
	"github.com/troth-platform/troth/pipelines"
)

// runFromStartLabel is how Kratix notes a run that it has yet to start.
const runFromStartLabel = "internal.workflows.kratix.io/run-from-start"

// fromKratix reports whether the subject's last workflow, if any, was run by Kratix.
func (s *Subject) fromKratix() bool {
	return s.Status.Troth.Workflow.Action == "" && kube.HeldByKratix(s.Object)
}

// WouldRun foretells whether taking over a Promise, or a request at a version, runs a configure pipeline. It does no I/O.
func (e *Engine) WouldRun(object *unstructured.Unstructured, promise *api.Promise, revisions []api.PromiseRevision, version string) (bool, error) {
	status, err := StatusOf(object)
	if err != nil {
		return false, err
	}
	s := &Subject{Owner: pipelines.Owner{Promise: promise.Name}, Object: object, Status: status}
	if object.GetNamespace() != "" {
		s.Owner.Namespace, s.Owner.Name = object.GetNamespace(), object.GetName()
	}
	s.Terms, _ = e.TermsAt(promise, revisions, version)
	p, seen := progress{&s.Status, object.GetGeneration(), time.Now()}, e.situation(s, Gate{})
	s.adopt(p, seen)
	return plan(p, seen).launch, nil
}

// adopt takes over a workflow that Kratix completed or suspended for the present spec. Any other runs again.
func (s *Subject) adopt(p progress, seen situation) {
	if !s.fromKratix() || Labelled(s.Object, runFromStartLabel) {
		return
	}
	applied := s.Field("promiseVersion")
	// Kratix sets a Promise's observedGeneration only from its second generation, and only if it has an API.
	unrecorded := s.Owner.IsPromise() && (p.generation == 1 || s.Definition.CRD == nil)
	current := p.ObservedGeneration >= p.generation || unrecorded && p.ObservedGeneration == 0
	adopt(p, seen, current && (applied == "" || applied == s.Version))
}

func adopt(p progress, seen situation, upToDate bool) {
	listed := &p.Kratix.Workflows.Pipelines
	same := slices.EqualFunc(*listed, seen.pipelines, func(pipeline api.PipelineStatus, name string) bool { return pipeline.Name == name })
	completed := apimeta.IsStatusConditionTrue(p.Conditions, api.ConfigureWorkflowCompletedCondition)
	switch {
	case same && p.phase() == api.PipelineSuspended && seen.suspended && p.Kratix.Workflows.SuspendedGeneration >= p.generation:
	case seen.action == api.ActionConfigure && completed && upToDate && (same || len(*listed) == 0):
		// Earlier releases of Kratix do not list the pipelines.
		for i, name := range seen.pipelines {
			if i == len(*listed) {
				*listed = append(*listed, api.PipelineStatus{Name: name, LastTransitionTime: p.time()})
			}
			(*listed)[i].Phase = api.PipelineSucceeded
		}
		p.Workflows, p.WorkflowsSucceeded, p.WorkflowsFailed = int64(len(*listed)), int64(len(*listed)), 0
	default:
		return
	}
	p.begin(seen.origin)
	p.Troth.Workflow.AdoptedAt = p.time()
}

// asKratixWrote gives the file of a Work that Kratix made if it holds the same objects as ours, so that the store stays as it is.
func (e *Engine) asKratixWrote(ctx context.Context, work *api.Work, name string, ours []byte) []byte {
	if work == nil || work.Annotations[api.RunAnnotation] != "" || len(work.Spec.WorkloadGroups) != 1 {
		return ours
	}
	files, err := workload.Unpack(ctx, e.Live, work.Namespace, &work.Spec.WorkloadGroups[0])
	if err != nil || !sameObjects(files[name], ours) {
		return ours
	}
	return files[name]
}

func sameObjects(a, b []byte) bool {
	first, errFirst := manifest.Documents("", a)
	second, errSecond := manifest.Documents("", b)
	return errFirst == nil && errSecond == nil && reflect.DeepEqual(first, second)
}

// removeKratixJobs deletes the Jobs that Kratix ran for a subject, which the executor does not know.
func (e *Engine) removeKratixJobs(ctx context.Context, s *Subject) error {
	if !kube.HeldByKratix(s.Object) {
		return nil
	}
	labels := client.MatchingLabels{"app.kubernetes.io/managed-by": "Kratix", api.PromiseNameLabel: s.Owner.Promise}
	if !s.Owner.IsPromise() {
		labels[api.ResourceNameLabel] = s.Owner.Name
	}
	var jobs batchv1.JobList
	err := e.Live.List(ctx, &jobs, labels)
	for i := range jobs.Items {
		job := &jobs.Items[i]
		namespace, shared := job.Labels[api.ResourceNamespaceLabel]
		if s.Owner.IsPromise() || shared && namespace == s.Owner.Namespace || !shared && job.Namespace == s.Owner.Namespace {
			err = errors.Join(err, e.Remove(ctx, job))
		}
	}
	return err
}
