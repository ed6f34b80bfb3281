// Package render runs a Promise's workflows on this machine, with no cluster: on the manager's own
// engine, the local executor's containers, and stand-ins for the platform's API and for a worker.
package render

import (
	"cmp"
	"context"
	"io"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render/kinds"
	"github.com/troth-platform/troth/internal/render/platform"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local/engine"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// DefaultTimeout bounds the containers of one pipeline.
const DefaultTimeout = 10 * time.Minute

// Machine is what renders share. It may serve several at once.
type Machine struct {
	// Images is the default store if nil.
	Images *images.Store
	// Hooks says where the hooks of each pipeline are served. No other is called.
	Hooks Hooks
	// Timeout is DefaultTimeout if 0.
	Timeout time.Duration
	// Progress, if set, hears of slow work, and Logs gets each container's log once it has ended.
	Progress, Logs io.Writer

	// The runtime is looked for when a container first needs one.
	prepare sync.Once
	engine  engine.Engine
	unfit   error
	logging sync.Mutex
}

// Renderer renders the workflows of one Promise. It may render several at once.
type Renderer struct {
	machine   *Machine
	promise   *api.Promise
	rehearsal *workflow.Rehearsal
}

// For compiles a Promise. defaults are those of the platform's settings.
func (m *Machine) For(promise *api.Promise, defaults settings.Workflows) (*Renderer, error) {
	rehearsal, err := workflow.NewRehearsal(promise, defaults)
	return &Renderer{machine: m, promise: promise, rehearsal: rehearsal}, err
}

// Job is one workflow to render.
type Job struct {
	workflow.Part
	// Observed are objects on the worker, and Platform those on the platform.
	Observed, Platform []*unstructured.Unstructured
	// Preview, if set, makes it a dry run on a live platform.
	Preview *Preview
}

// Namesakes has the namespaces of requests so far, by kind and name.
type Namesakes map[string][]string

// Before takes in a request, which may be nil, and gives a Job's Earlier for it.
func (n Namesakes) Before(request *unstructured.Unstructured) []string {
	if request == nil {
		return nil
	}
	key := request.GroupVersionKind().GroupKind().String() + "/" + request.GetName()
	earlier := n[key]
	n[key] = append(earlier, cmp.Or(request.GetNamespace(), metav1.NamespaceDefault))
	return earlier
}

// Preview is what a dry run takes from a live platform.
type Preview struct {
	Platform platform.Backend
	// Types are those that the worker has said it serves.
	Types []kinds.Type
}

// Render runs a workflow until it ends or has to wait. A pipeline's failure is in the result, and is no error.
func (r *Renderer) Render(ctx context.Context, job Job) (*workflow.Rehearsed, error) {
	namespace := api.SystemNamespace
	if job.Request != nil {
		namespace = cmp.Or(job.Request.GetNamespace(), metav1.NamespaceDefault)
	}
	s := &stage{Machine: r.machine, worker: newWorker(append(r.dependencies(), job.Observed...), namespace), preview: job.Preview != nil}
	if job.Preview == nil {
		s.backend = r.memory(job, namespace)
	} else {
		s.backend, s.hopeful = job.Preview.Platform, true
		for _, known := range job.Preview.Types {
			s.types.Add(known)
		}
	}
	return r.rehearsal.Play(ctx, s, job.Part)
}

// dependencies are on a worker before any request's output is.
func (r *Renderer) dependencies() (objects []*unstructured.Unstructured) {
	for _, raw := range slices.Concat(r.promise.Spec.Dependencies, r.promise.Spec.WorkerClusterResources) {
		if object := (&unstructured.Unstructured{}); object.UnmarshalJSON(raw.Raw) == nil {
			// Nothing would apply it.
			delete(object.Object, "status")
			objects = append(objects, object)
		}
	}
	return objects
}

// memory is a platform with the Promise installed, the request made, and the job's other objects.
func (r *Renderer) memory(job Job, namespace string) *platform.Memory {
	var types kinds.Catalogue
	types.Add(kinds.Type{GroupVersionKind: api.GroupVersion.WithKind(api.PromiseKind), Plural: "promises"})
	if crd := r.rehearsal.CRD(); crd != nil {
		types.Declare(crd)
	}
	objects := slices.Clone(job.Platform)
	if job.Request != nil {
		objects = append(objects, job.Request)
	}
	return platform.NewMemory(types, objects, cmp.Or(r.promise.Spec.Workflows.Config.PipelineNamespace, namespace))
}

// stage is one render's workflow.Stage.
type stage struct {
	*Machine
	*worker
	backend platform.Backend
	preview bool
	// hooks remember each hook's last reply, by pipeline.
	hooks map[string]pipelines.Evaluator
}
