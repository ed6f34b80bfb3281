package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion/rules"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// RehearsalTime is when everything in a rehearsal happens, so that equal input gives equal output.
var RehearsalTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// Stage is what a rehearsal has in place of an executor and a worker.
type Stage interface {
	// Run runs a pipeline's containers once. They may patch stored. The error is why they failed.
	Run(ctx context.Context, run *pipelines.Run, stored *unstructured.Unstructured) (*bundle.Bundle, error)
	// Hook evaluates a pipeline that has a webhook.
	Hook(pipeline *api.Pipeline) pipelines.Evaluator
	// Deliver gives the worker all the output of one pipeline, and returns its answers to the observations.
	Deliver(pipeline string, output *pipelines.Output) map[string]pipelines.Answer
}

// Rehearsal takes one Promise's workflows from start to end in memory, with the transitions that the Engine makes over many reconciles.
// It may play several parts at once.
type Rehearsal struct {
	engine  *Engine
	promise *api.Promise
	read    *definition.Definition
}

// Part is one workflow to rehearse.
type Part struct {
	// Request is as the API server holds it, at the version that the pipelines read, with whatever status earlier runs left. It is nil for the Promise's own workflow.
	Request *unstructured.Unstructured
	Delete  bool
	// Published is what compositions and hooks start from, by pipeline.
	Published map[string]*pipelines.Output
	// Works are those of all requests of its name, and Earlier the namespaces of such requests that are made before it. They decide its folder.
	Works   []api.Work
	Earlier []string
}

// folder is what stands for the request's name in a store's paths.
func (p Part) folder(s *Subject) string {
	if s.Owner.IsPromise() {
		return ""
	}
	works := slices.Clone(p.Works)
	for _, namespace := range p.Earlier {
		other := pipelines.Owner{Promise: s.Owner.Promise, Namespace: namespace, Name: s.Owner.Name}
		if other == s.Owner || s.Definition.PipelineNamespace == "" {
			break
		}
		if !slices.ContainsFunc(p.Works, func(work api.Work) bool { return work.Namespace == s.namespace() && owns(other, &work) }) {
			// By then it has a Work, which has taken the plain name if that was free.
			works = append(works, api.Work{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace()}})
		}
	}
	return cmp.Or(folderFor(s.Owner, s.namespace(), works), s.Owner.Name)
}

// NewRehearsal fails for a Promise that the platform would call invalid.
func NewRehearsal(promise *api.Promise, defaults settings.Workflows) (*Rehearsal, error) {
	engine := &Engine{Settings: settings.Settings{Workflows: defaults}}
	read := engine.Definitions.Of(promise)
	if read.Invalid != nil {
		return nil, fmt.Errorf("the Promise %s is not valid: %w", promise.Name, read.Invalid)
	}
	return &Rehearsal{engine: engine, promise: promise, read: read}, nil
}

// CRD is the Promise's as the platform would serve it, or nil if it has no API. It must not be changed.
func (r *Rehearsal) CRD() *apiextensionsv1.CustomResourceDefinition { return r.read.CRD }

// Play runs a workflow until it ends or has to wait. A pipeline's failure is in the result, and is no error.
func (r *Rehearsal) Play(ctx context.Context, stage Stage, part Part) (*Rehearsed, error) {
	ctx = logr.NewContext(ctx, logr.Discard())
	s, err := r.subject(part)
	if err != nil {
		return nil, err
	}
	play := &performance{
		Stage: stage, s: s, p: progress{&s.Status, s.Object.GetGeneration(), RehearsalTime}, began: time.Now().Truncate(time.Second),
		published: map[string]*pipelines.Output{}, result: &Rehearsed{Owner: s.Owner, Action: s.action(), Outcome: Succeeded, request: part.folder(s)},
	}
	maps.Copy(play.published, part.Published)
	if err := cmp.Or(play.workflow(ctx), ctx.Err()); err != nil {
		return nil, err
	}
	play.result.Status, err = s.authorsStatus()
	return play.result, err
}

// subject gives an object as its controller would have it when its workflow starts.
func (r *Rehearsal) subject(part Part) (s *Subject, err error) {
	object, plural := &unstructured.Unstructured{}, "promises"
	if part.Request == nil {
		object.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(r.promise)
		object.SetGroupVersionKind(api.GroupVersion.WithKind(api.PromiseKind))
		object.SetNamespace("")
	} else if object, err = r.readable(part.Request); err == nil {
		plural = r.read.CRD.Spec.Names.Plural
		object.SetNamespace(cmp.Or(object.GetNamespace(), metav1.NamespaceDefault))
		SetLabel(object, api.PromiseNameLabel, r.promise.Name)
	}
	if err != nil {
		return nil, err
	}
	kube.Hold(object)
	object.SetUID(cmp.Or(object.GetUID(), madeUpUID(object)))
	object.SetGeneration(max(object.GetGeneration(), 1))
	object.SetResourceVersion(cmp.Or(object.GetResourceVersion(), "1"))
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(metav1.NewTime(RehearsalTime))
	}
	if object.SetDeletionTimestamp(nil); part.Delete {
		object.SetDeletionTimestamp(new(metav1.NewTime(RehearsalTime)))
	}
	s, err = r.engine.subject(object, plural, r.promise)
	s.Status.Troth.Workflow.DryRun = false
	return s, err
}

func madeUpUID(object *unstructured.Unstructured) types.UID {
	hash := names.MD5(object.GetKind() + "/" + object.GetNamespace() + "/" + object.GetName())
	return types.UID(fmt.Sprintf("%s-%s-%s-%s-%s", hash[:8], hash[8:12], hash[12:16], hash[16:20], hash[20:]))
}

// readable gives a copy of a request, with the defaults that its pipelines expect.
func (r *Rehearsal) readable(request *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if r.read.CRD == nil {
		return nil, fmt.Errorf("the Promise %s has no API, and so no requests", r.promise.Name)
	}
	if shortfall := rules.ShortfallOf(request); shortfall != nil {
		return nil, errors.New("the request cannot be converted for its pipelines: " + shortfall.String())
	}
	shown := request.DeepCopy()
	rules.Default(shown.Object, definition.Schema(r.read.CRD))
	return shown, nil
}

// authorsStatus is the status less what the platform keeps there, and less the conditions' times.
func (s *Subject) authorsStatus() (map[string]any, error) {
	status, _ := s.Object.Object["status"].(map[string]any)
	status = merged(status, nil)
	for _, key := range append(pipelines.SharedStatusKeys(), pipelines.PlatformStatusKeys()...) {
		delete(status, key)
	}
	if s.Owner.IsPromise() {
		clear(status)
	}
	if s.Status.Message != "" {
		status[messageField] = s.Status.Message
	}
	var conditions []any
	for _, condition := range lasting(&s.Status).Conditions {
		if slices.Contains([]string{api.ConfigureWorkflowCompletedCondition, api.DeleteWorkflowCompletedCondition}, condition.Type) {
			continue
		}
		fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&condition)
		if err != nil {
			return nil, err
		}
		delete(fields, "lastTransitionTime")
		conditions = append(conditions, fields)
	}
	if len(conditions) > 0 {
		status["conditions"] = conditions
	}
	return status, nil
}
