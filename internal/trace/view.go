// Package trace follows a request or a Promise to its runs, its output, its stores and its workers, and says what
// keeps it from being ready and what to do next. Gather reads what the caller may; every decision is a pure function of that.
package trace

import (
	"encoding/json"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/lib/schedule"
)

// View is all that is known of a subject. Its texts come from users, pipelines and workers, and are not escaped.
type View struct {
	request.Summary
	// Cause is absent while it is ready.
	Cause *Cause `json:"cause,omitempty"`
	// Next is what to do, the likeliest first.
	Next []Advice `json:"next,omitempty"`
	// Stages is its way in brief.
	Stages []Stage `json:"stages"`
	// Waits is what its deletion has yet to get past, in order.
	Waits []Wait `json:"waits,omitempty"`
	// Action is that of the workflow which Pipelines belong to.
	Action    api.WorkflowAction `json:"action,omitempty"`
	Pipelines []Pipeline         `json:"pipelines,omitempty"`
	Outputs   []Output           `json:"outputs,omitempty"`
	// Notes say who approved it, and what its annotations ask for.
	Notes []string `json:"notes,omitempty"`
	// Rollout is a Promise's latest.
	Rollout *api.RolloutStatus `json:"rollout,omitempty"`
	Results
	LeftOut caller.Omissions `json:"leftOut,omitempty"`
}

// State is how one part of the way stands.
type State string

// The states.
const (
	// Pending means that it has not begun.
	Pending State = "Pending"
	Active  State = "Active"
	Done    State = "Done"
	Failed  State = "Failed"
	// Unknown means that nothing reports on it.
	Unknown State = "Unknown"
)

// Standing is a state, and the same in words.
type Standing struct {
	State   State  `json:"state"`
	Message string `json:"message,omitempty"`
}

// Cause is the deepest reason why a subject is not ready.
type Cause struct {
	Message string `json:"message"`
	// Log is the end of a failed container's.
	Log []string `json:"log,omitempty"`
}

// Advice is one thing to do.
type Advice struct {
	Text string `json:"text"`
	// Command, if there is one, is quoted for a shell.
	Command string `json:"command,omitempty"`
}

// Results are what the pipelines give back to whoever made the request.
type Results struct {
	// Values are the keys that they have set in the status.
	Values map[string]json.RawMessage `json:"values,omitempty"`
	// ConnectionSecrets name the Secrets, beside the request, that hold its connection details.
	ConnectionSecrets []string `json:"connectionSecrets,omitempty"`
}

// Pipeline is one step of the workflow.
type Pipeline struct {
	Name string `json:"name"`
	Standing
	Since time.Time `json:"since,omitzero"`
	// Evaluated is true of a composition or a hook, which has no runs.
	Evaluated bool `json:"evaluated,omitempty"`
	// Runs are those that are kept, newest first.
	Runs []runlog.Run `json:"runs,omitempty"`
}

// Output is a group of files that are placed together. For a caller who may not read Works, one stands for them all.
type Output struct {
	// Work is namespace/name.
	Work string `json:"work,omitempty"`
	// Pipeline is absent for a Promise's dependencies.
	Pipeline  string `json:"pipeline,omitempty"`
	Directory string `json:"directory,omitempty"`
	// Wants are the labels that a Destination must have.
	Wants []Want `json:"wants,omitempty"`
	// Expressions must hold beside those labels. They are written as for kubectl's --selector.
	Expressions string `json:"expressions,omitempty"`
	// Keep lists the kinds that stay on the worker when they leave it.
	Keep []string `json:"keep,omitempty"`
	// Placements are in order of need for attention.
	Placements []Placement `json:"placements"`
	// Candidates are the Destinations that it is not on, the nearest to a match first.
	Candidates []Candidate `json:"candidates,omitempty"`
}

// Want is one label of an output's selectors.
type Want struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Source is promise, promise-workflow or resource-workflow.
	Source string `json:"source,omitempty"`
}

// Candidate says whether a Destination would take an output.
type Candidate struct {
	Destination string            `json:"destination"`
	Matches     bool              `json:"matches"`
	Obstacle    schedule.Obstacle `json:"obstacle,omitempty"`
	Message     string            `json:"message"`

	// Limit says what may keep a request from one that matches, such as a cordon.
	Limit string `json:"limit,omitempty"`
	// distance counts what would have to change for a match.
	distance int
}

// Placement is an output on one Destination.
type Placement struct {
	Destination string `json:"destination"`
	// Name is the WorkPlacement's.
	Name     string            `json:"name,omitempty"`
	Delivery api.DeliveryState `json:"delivery"`
	// Chosen says why the Destination was, and Move how a move stands.
	Chosen string `json:"chosen,omitempty"`
	Move   string `json:"move,omitempty"`
	// Fit says whether the Destination matches now.
	Fit    *Candidate `json:"fit,omitempty"`
	Store  Store      `json:"store"`
	Worker Worker     `json:"worker"`
}

// Store is a placement's files in the state store.
type Store struct {
	Standing
	// Name is Kind/name.
	Name string `json:"name,omitempty"`
	// Revision is the commit, or a bucket's content hash, that last changed them.
	Revision string `json:"revision,omitempty"`
	// Folder is absent in the layouts where placements share one.
	Folder string `json:"folder,omitempty"`
	// Trouble is set if the store is not ready, although no write of these files has failed.
	Trouble string `json:"trouble,omitempty"`
}

// Worker is a placement's objects on the worker.
type Worker struct {
	Standing
	Count api.ObjectCount `json:"count,omitzero"`
	// Objects are those of the files, with any in trouble first. An agent names only the first of those.
	Objects []Object `json:"objects,omitempty"`
	// MoreObjects counts those that are not listed.
	MoreObjects int `json:"moreObjects,omitempty"`
}

// Object is one object of an output.
type Object struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	State     State  `json:"state"`
}

// Explain makes the view of what was seen.
func Explain(seen *Seen) View {
	s := seen.Subject
	view := View{
		Summary: s.Summary(), Cause: CauseOf(s), Stages: Stages(s), Waits: Waits(s), Action: s.Status.Troth.Workflow.Action,
		Pipelines: pipelinesOf(s, seen.Runs), Outputs: outputsOf(seen), Results: ResultsOf(s), LeftOut: seen.LeftOut,
		Notes: Notes(s), Rollout: s.Status.Troth.Rollout,
	}
	view.Next = next(seen, &view)
	return view
}
