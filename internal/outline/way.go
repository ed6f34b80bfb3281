package outline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/trace"
)

// How much of a list is shown, unless all is asked for.
const (
	entriesShown = 5
	objectsShown = 8
)

// brief keeps a tree from repeating a long cause.
func brief(view *trace.View, message string) string {
	const short = 60
	if view.Cause != nil && len(message) > short && strings.HasSuffix(view.Cause.Message, message) {
		return "see the cause above"
	}
	return message
}

// some keeps the first nodes, and counts the others.
func (o Outliner) some(nodes []Node, most int, what string) []Node {
	if o.All || len(nodes) <= most+1 {
		return nodes
	}
	return append(nodes[:most], Node{Text: fmt.Sprintf("and %d more %s (%s lists them)", len(nodes)-most, what, o.More)})
}

func (o Outliner) waits(view *trace.View) Node {
	var waits []Node
	for _, wait := range view.Waits {
		title := strings.TrimSpace(string(wait.For) + " " + wait.Name)
		if wait.For == trace.StoreHolder {
			title = "Store of " + wait.Name
		}
		waits = append(waits, Node{State: wait.State, Title: title, Text: brief(view, wait.Message)})
	}
	return Node{State: trace.Active, Title: "Its deletion waits for", Children: o.some(waits, entriesShown, "things")}
}

func (o Outliner) way(view *trace.View) Node {
	root := Node{State: StateOf(view.Readiness), Title: NameOf(view), Text: strings.TrimSpace("Promise " + view.Promise + " " + view.Version)}
	if view.Namespace == "" {
		root.Text = view.Version
	}
	root.Details = view.Notes
	outputs := slices.Clone(view.Outputs)
	for _, pipeline := range view.Pipelines {
		branch := o.pipeline(view, pipeline)
		outputs = slices.DeleteFunc(outputs, func(output trace.Output) bool {
			own := output.Pipeline == pipeline.Name && view.Action == api.ActionConfigure
			if own && (pipeline.State == trace.Done || pipeline.Evaluated) {
				branch.add(o.output(view, output, "Output"))
			} else if own {
				branch.add(o.output(view, output, "Earlier output"))
			}
			return own
		})
		root.add(branch)
	}
	for _, output := range outputs {
		switch {
		case output.Work == "":
			if view.Reason == string(api.DeliveryNoDestination) {
				root.add(Node{State: trace.Failed, Title: "Destination", Text: "none matches"})
			}
			root.add(o.placements(view, output)...)
		case output.Pipeline == "":
			root.add(o.output(view, output, "Dependencies"))
		default:
			root.add(o.output(view, output, "Output of "+output.Pipeline))
		}
	}
	return root
}

func (o Outliner) pipeline(view *trace.View, pipeline trace.Pipeline) Node {
	branch := Node{State: pipeline.State, Title: "Pipeline " + pipeline.Name, Text: brief(view, pipeline.Message)}
	if view.Action == api.ActionDelete {
		branch.Title = "Delete pipeline " + pipeline.Name
	}
	if !pipeline.Since.IsZero() && !pipeline.Evaluated {
		branch.Text += " (" + Age(pipeline.Since, o.Now) + " ago)"
	}
	for i, run := range pipeline.Runs {
		if i == 0 || o.All {
			where := "as Job " + run.Job
			if run.Job == "" {
				where = "on the local executor"
			}
			branch.Details = append(branch.Details, fmt.Sprintf("Run %d, %s", run.Number, where))
		}
	}
	return branch
}

var sources = map[string]string{
	api.SourcePromise: "the Promise", api.SourcePromiseWorkflow: "the Promise's pipeline", api.SourceResourceWorkflow: "the pipeline",
}

func (o Outliner) output(view *trace.View, output trace.Output, title string) Node {
	branch := Node{State: trace.Pending, Title: title, Text: "no selectors", Details: []string{"Work " + output.Work}}
	if output.Directory != "" && output.Directory != "." {
		branch.Title += " in " + output.Directory + "/"
	}
	var wants []string
	for _, want := range output.Wants {
		wants = append(wants, fmt.Sprintf("%s=%s (from %s)", want.Key, want.Value, cmp.Or(sources[want.Source], "its Work")))
	}
	if output.Expressions != "" {
		wants = append(wants, output.Expressions)
	}
	if len(output.Keep) > 0 {
		branch.Details = append(branch.Details, "Stays on the worker: "+strings.Join(output.Keep, ", "))
	}
	if len(wants) > 0 {
		branch.Text = "for " + strings.Join(wants, ", ")
	}
	if len(output.Placements) > 0 {
		branch.State = output.Placements[0].State()
	} else if view.Reason == string(api.DeliveryNoDestination) {
		branch.State = trace.Failed
	}
	branch.add(o.placements(view, output)...)
	var others []Node
	for _, candidate := range output.Candidates {
		other := Node{Title: "Not on " + candidate.Destination, Text: "it " + candidate.Message}
		switch placed := len(output.Placements); {
		case !candidate.Matches:
		case candidate.Limit != "":
			other.Text = "it matches, and " + candidate.Limit
		case placed == 0 || view.Namespace == "":
			other.Title = "Not yet on " + candidate.Destination
		case placed > 1:
			other.Text = "it matches too, but the request has its copies"
		default:
			other.Text = "it matches too, but a request's output goes to one"
		}
		others = append(others, other)
	}
	branch.add(o.some(others, entriesShown, "Destinations")...)
	return branch
}

func (o Outliner) placements(view *trace.View, output trace.Output) (branches []Node) {
	for _, placement := range output.Placements {
		branch := Node{State: placement.State(), Title: "Destination " + placement.Destination}
		switch fit := placement.Fit; {
		case placement.Delivery == api.DeliveryNoDestination:
			branch.Text = "it no longer exists"
		case fit != nil && fit.Matches:
			branch.Text = "it " + fit.Message
		case fit != nil:
			branch.Text = "the output stays, although it " + fit.Message
		}
		if o.All && placement.Name != "" {
			branch.Details = []string{"WorkPlacement " + placement.Name}
		}
		if placement.Chosen != "" {
			branch.Details = append(branch.Details, "Chosen since "+placement.Chosen)
		}
		if placement.Move != "" {
			branch.Details = append(branch.Details, placement.Move)
		}
		branch.add(o.store(view, placement.Store), o.worker(view, placement.Worker))
		branches = append(branches, branch)
	}
	return o.some(branches, entriesShown, "placements")
}

func (o Outliner) store(view *trace.View, store trace.Store) Node {
	branch := Node{State: store.State, Title: cmp.Or(store.Name, "Store"), Text: brief(view, store.Message)}
	if store.Folder != "" {
		branch.Details = append(branch.Details, store.Folder)
	}
	if store.Trouble != "" {
		branch.add(Node{State: trace.Failed, Text: "The store is not ready now: " + store.Trouble})
	}
	return branch
}

func (o Outliner) worker(view *trace.View, worker trace.Worker) Node {
	branch := Node{State: worker.State, Title: "Worker", Text: brief(view, worker.Message)}
	if worker.State != trace.Done && worker.Count.Total > 0 {
		branch.Details = []string{fmt.Sprintf("%d of %d objects healthy", worker.Count.Ready, worker.Count.Total)}
	}
	var objects []Node
	for _, object := range worker.Objects {
		objects = append(objects, Node{State: object.State, Text: object.String()})
	}
	if branch.add(o.some(objects, objectsShown, "objects")...); worker.MoreObjects > 0 {
		branch.add(Node{Text: fmt.Sprintf("and %d more, which are not listed", worker.MoreObjects)})
	}
	return branch
}
