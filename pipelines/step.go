// Package pipelines defines the contract between a workflow and whatever runs
// its steps: what a run is given, how it is followed, and what it returns.
package pipelines

import (
	"context"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// Owner is the object that a workflow runs for: a request, or with no Name the Promise itself.
type Owner struct {
	Promise   string `json:"promise"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// IsPromise tells a Promise from a request.
func (o Owner) IsPromise() bool { return o.Name == "" }

// WorkflowType is promise or resource.
func (o Owner) WorkflowType() string {
	if o.IsPromise() {
		return api.WorkTypePromise
	}
	return api.WorkTypeResource
}

// String is distinct for each owner.
func (o Owner) String() string { return strings.Join([]string{o.Promise, o.Namespace, o.Name}, "/") }

// Ref identifies one run of one pipeline.
type Ref struct {
	// ID is unique, and is safe as a file name and as a label value.
	ID    string `json:"id"`
	Owner Owner  `json:"owner"`
	// Namespace is where the run takes place.
	Namespace string `json:"namespace"`
}

// RunID is the ID of an object's run, which is counted from 1.
func RunID(object types.UID, run int64) string {
	return names.ID(string(object), strconv.FormatInt(run, 10))
}

// Revision identifies a Promise's spec. One that is edited keeps its Version, and gets another Hash.
type Revision struct {
	Version string `json:"version"`
	Hash    string `json:"hash"`
}

// Run is everything that a step is given.
type Run struct {
	Ref
	Action   api.WorkflowAction
	Pipeline *api.Pipeline
	// Object is the Promise or request as the run starts.
	Object *unstructured.Unstructured
	// Plural is the resource name of Object's kind.
	Plural string
	// Inputs is a hash of the spec and Promise that the workflow started from.
	Inputs string
	// Revision is that of the Promise which Pipeline comes from.
	Revision Revision
	// SharedNamespace is true when the Promise sets pipelineNamespace.
	SharedNamespace bool
	// DryRun is true when the output goes only to a dry-run Destination.
	DryRun bool
	// Shown, if set, is what the step reads in place of Object.
	Shown *unstructured.Unstructured
	// Defaults apply where the pipeline sets nothing.
	Defaults settings.Workflows
}

// PipelineID names a pipeline within the platform, and by default its service account.
func (r *Run) PipelineID() string {
	return strings.Join([]string{r.Owner.Promise, r.Owner.WorkflowType(), string(r.Action), r.Pipeline.Metadata.Name}, "-")
}

// Phase is how a run stands. Success has none: it arrives through Sink.Deliver.
type Phase int

// The phases of a run.
const (
	// Absent means that the executor has no such run under way, and that Start would begin it.
	Absent Phase = iota
	// Active means that the run is under way, or is delivering its result.
	Active
	// Failed means that the run has given up.
	Failed
	// Queued means that the run waits for its turn. Start begins it if that has come.
	Queued
	// Interrupted means that the run has ended through no fault of its own, and that another should take its place.
	Interrupted
)

// State is what an executor knows of a run.
type State struct {
	Phase Phase
	// Cause says why the run failed, or what troubles an active one: the
	// container, its exit code and its last log lines, or why it cannot start.
	// It changes only when the trouble does, so it holds no times or counters.
	Cause string
	// RecheckAfter, if set, asks for another look even if nothing wakes the owner.
	RecheckAfter time.Duration
}

// Executor runs steps. Every method returns promptly, and repeating a call changes nothing.
type Executor interface {
	// Start begins a run. If it finished before a restart, its result is delivered again instead.
	Start(ctx context.Context, run *Run) error
	// State reports on a run. The executor wakes the owner whenever the answer changes.
	State(ctx context.Context, ref Ref) (State, error)
	// Stop ends a run whose result is no longer wanted.
	Stop(ctx context.Context, ref Ref) error
	// Prune removes an owner's runs but for the newest keep of each pipeline. With 0 it ends and removes them all.
	Prune(ctx context.Context, owner Owner, keep int) error
}

// Pools is what an Executor adds if it keeps pods up between runs.
type Pools interface {
	// Retain closes a Promise's pools but for those of its current revision, and of the other versions that it still has.
	Retain(promise string, current Revision, versions []string)
	// Obstacle says why runs like this one are Jobs though they are meant to be warm, or "" if they are not. It needs no Object.
	// The answer is not known while it depends on a registry that no run has asked. The Promise is woken when it changes.
	Obstacle(like *Run) (why string, known bool)
}

// Sink is the workflow's side of an Executor.
type Sink interface {
	// Wake makes the owner's controller look at its run again.
	Wake(owner Owner)
	// Deliver hands over what a run's containers left. It returns nil once that
	// is stored or no longer wanted. After an error, deliver again.
	Deliver(ctx context.Context, ref Ref, result *bundle.Bundle) error
}
