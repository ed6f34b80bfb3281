package draw

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

// How much of a list is shown, unless all is asked for.
const (
	entriesShown = 5
	objectsShown = 8
)

// Explainer draws the view of a subject.
type Explainer struct {
	terminal.Screen
	Now time.Time
	// All leaves nothing out of long lists and texts.
	All bool
}

// Explain draws the verdict and what to do first, and then the whole way.
func (e Explainer) Explain(view *trace.View) {
	e.Verdict(view)
	if len(view.Waits) > 0 {
		fmt.Fprintln(e)
		e.waits(view).draw(e.Screen, "", "")
	}
	if tree := e.way(view); len(tree.children)+len(tree.details) > 0 {
		fmt.Fprintln(e)
		tree.draw(e.Screen, "", "")
	}
	if view.Rollout != nil {
		fmt.Fprintln(e)
		rolloutTree(view.Rollout).draw(e.Screen, "", "")
	}
	if len(view.Values)+len(view.ConnectionSecrets) > 0 {
		fmt.Fprintln(e)
		Results(e.Screen, view.Results)
	}
	if len(view.LeftOut) > 0 {
		fmt.Fprintln(e)
		LeftOut(e.Screen, view.LeftOut)
	}
}

// brief keeps a tree from repeating a long cause.
func brief(view *trace.View, message string) string {
	const short = 60
	if view.Cause != nil && len(message) > short && strings.HasSuffix(view.Cause.Message, message) {
		return "see the cause above"
	}
	return message
}

// some keeps the first nodes, and counts the others.
func (e Explainer) some(nodes []node, most int, what string) []node {
	if e.All || len(nodes) <= most+1 {
		return nodes
	}
	return append(nodes[:most], node{mark: aside, text: fmt.Sprintf("and %d more %s (--all lists them)", len(nodes)-most, what)})
}

func (e Explainer) waits(view *trace.View) *node {
	var waits []node
	for _, wait := range view.Waits {
		title := strings.TrimSpace(string(wait.For) + " " + wait.Name)
		if wait.For == trace.StoreHolder {
			title = "Store of " + wait.Name
		}
		waits = append(waits, node{mark: marks[wait.State], title: title, text: brief(view, wait.Message)})
	}
	return &node{mark: marks[trace.Active], title: "Its deletion waits for", children: e.some(waits, entriesShown, "things")}
}

func (e Explainer) way(view *trace.View) *node {
	root := &node{mark: markOf(view.Readiness), title: nameOf(view), text: strings.TrimSpace("Promise " + view.Promise + " " + view.Version)}
	if view.Namespace == "" {
		root.text = view.Version
	}
	root.details = view.Notes
	outputs := slices.Clone(view.Outputs)
	for _, pipeline := range view.Pipelines {
		branch := e.pipeline(view, pipeline)
		outputs = slices.DeleteFunc(outputs, func(output trace.Output) bool {
			own := output.Pipeline == pipeline.Name && view.Action == api.ActionConfigure
			if own && (pipeline.State == trace.Done || pipeline.Evaluated) {
				branch.add(e.output(view, output, "Output"))
			} else if own {
				branch.add(e.output(view, output, "Earlier output"))
			}
			return own
		})
		root.add(branch)
	}
	for _, output := range outputs {
		switch {
		case output.Work == "":
			if view.Reason == string(api.DeliveryNoDestination) {
				root.add(node{mark: marks[trace.Failed], title: "Destination", text: "none matches"})
			}
			root.add(e.placements(view, output)...)
		case output.Pipeline == "":
			root.add(e.output(view, output, "Dependencies"))
		default:
			root.add(e.output(view, output, "Output of "+output.Pipeline))
		}
	}
	return root
}

func (e Explainer) pipeline(view *trace.View, pipeline trace.Pipeline) node {
	branch := node{mark: marks[pipeline.State], title: "Pipeline " + pipeline.Name, text: brief(view, pipeline.Message)}
	if view.Action == api.ActionDelete {
		branch.title = "Delete pipeline " + pipeline.Name
	}
	if !pipeline.Since.IsZero() && !pipeline.Evaluated {
		branch.text += " (" + age(pipeline.Since, e.Now) + " ago)"
	}
	for i, run := range pipeline.Runs {
		if i == 0 || e.All {
			where := "as Job " + run.Job
			if run.Job == "" {
				where = "on the local executor"
			}
			branch.details = append(branch.details, fmt.Sprintf("Run %d, %s", run.Number, where))
		}
	}
	return branch
}

var sources = map[string]string{
	api.SourcePromise: "the Promise", api.SourcePromiseWorkflow: "the Promise's pipeline", api.SourceResourceWorkflow: "the pipeline",
}

func (e Explainer) output(view *trace.View, output trace.Output, title string) node {
	branch := node{mark: marks[trace.Pending], title: title, text: "no selectors", details: []string{"Work " + output.Work}}
	if output.Directory != "" && output.Directory != "." {
		branch.title += " in " + output.Directory + "/"
	}
	var wants []string
	for _, want := range output.Wants {
		wants = append(wants, fmt.Sprintf("%s=%s (from %s)", want.Key, want.Value, cmp.Or(sources[want.Source], "its Work")))
	}
	if output.Expressions != "" {
		wants = append(wants, output.Expressions)
	}
	if len(output.Keep) > 0 {
		branch.details = append(branch.details, "Stays on the worker: "+strings.Join(output.Keep, ", "))
	}
	if len(wants) > 0 {
		branch.text = "for " + strings.Join(wants, ", ")
	}
	if len(output.Placements) > 0 {
		branch.mark = marks[output.Placements[0].State()]
	} else if view.Reason == string(api.DeliveryNoDestination) {
		branch.mark = marks[trace.Failed]
	}
	branch.add(e.placements(view, output)...)
	var others []node
	for _, candidate := range output.Candidates {
		other := node{mark: aside, title: "Not on " + candidate.Destination, text: "it " + candidate.Message}
		switch placed := len(output.Placements); {
		case !candidate.Matches:
		case candidate.Limit != "":
			other.text = "it matches, and " + candidate.Limit
		case placed == 0 || view.Namespace == "":
			other.title = "Not yet on " + candidate.Destination
		case placed > 1:
			other.text = "it matches too, but the request has its copies"
		default:
			other.text = "it matches too, but a request's output goes to one"
		}
		others = append(others, other)
	}
	branch.add(e.some(others, entriesShown, "Destinations")...)
	return branch
}

func (e Explainer) placements(view *trace.View, output trace.Output) (branches []node) {
	for _, placement := range output.Placements {
		branch := node{mark: marks[placement.State()], title: "Destination " + placement.Destination}
		switch fit := placement.Fit; {
		case placement.Delivery == api.DeliveryNoDestination:
			branch.text = "it no longer exists"
		case fit != nil && fit.Matches:
			branch.text = "it " + fit.Message
		case fit != nil:
			branch.text = "the output stays, although it " + fit.Message
		}
		if e.All && placement.Name != "" {
			branch.details = []string{"WorkPlacement " + placement.Name}
		}
		if placement.Chosen != "" {
			branch.details = append(branch.details, "Chosen since "+placement.Chosen)
		}
		if placement.Move != "" {
			branch.details = append(branch.details, placement.Move)
		}
		branch.add(e.store(view, placement.Store), e.worker(view, placement.Worker))
		branches = append(branches, branch)
	}
	return e.some(branches, entriesShown, "placements")
}

func (e Explainer) store(view *trace.View, store trace.Store) node {
	branch := node{mark: marks[store.State], title: cmp.Or(store.Name, "Store"), text: brief(view, store.Message)}
	if store.Folder != "" {
		branch.details = append(branch.details, store.Folder)
	}
	if store.Trouble != "" {
		branch.add(node{mark: marks[trace.Failed], text: "The store is not ready now: " + store.Trouble})
	}
	return branch
}

func (e Explainer) worker(view *trace.View, worker trace.Worker) node {
	branch := node{mark: marks[worker.State], title: "Worker", text: brief(view, worker.Message)}
	if worker.State != trace.Done && worker.Count.Total > 0 {
		branch.details = []string{fmt.Sprintf("%d of %d objects healthy", worker.Count.Ready, worker.Count.Total)}
	}
	var objects []node
	for _, object := range worker.Objects {
		objects = append(objects, node{mark: marks[object.State], text: object.String()})
	}
	if branch.add(e.some(objects, objectsShown, "objects")...); worker.MoreObjects > 0 {
		branch.add(node{mark: aside, text: fmt.Sprintf("and %d more, which are not listed", worker.MoreObjects)})
	}
	return branch
}
