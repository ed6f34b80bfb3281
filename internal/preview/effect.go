package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/render"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/filediff"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/pipelines"
)

// Report is the outcome of a preview. Its JSON is that of troth diff.
type Report struct {
	// Differs is true if anything would change, or cannot be shown to stay.
	Differs bool     `json:"differs"`
	Effects []Effect `json:"effects"`
}

// Effect is what would become of the output of one Promise or request.
type Effect struct {
	pipelines.Owner
	Changes []Change `json:"changes"`
	// Incomplete is true if some output could not be compared. Notes say why.
	Incomplete bool     `json:"incomplete,omitempty"`
	Notes      []string `json:"notes,omitempty"`
	// Error is why a pipeline failed, or could not be run.
	Error string `json:"error,omitempty"`
}

// Reselected is the type of a change to the labels that a group's Destination must have.
const Reselected filediff.Verb = "Reselected"

// Change is one file that would differ, or one group whose selectors would.
type Change struct {
	Type filediff.Verb `json:"type"`
	// Path is below a Destination's root, in the layout nestedByMetadata.
	Path string `json:"path"`
	// Diff is unified, and has no value of a Secret. Where there is none, Message says why.
	Diff    string `json:"diff,omitempty"`
	Message string `json:"message,omitempty"`
}

// compare takes in a result. live has the present output, by pipeline.
func (e *Effect) compare(live map[string][]workflow.RehearsedGroup, result *workflow.Rehearsed) {
	switch result.Outcome {
	case workflow.Failed:
		e.Error = result.Message
		return
	case workflow.Waiting:
		e.Incomplete, e.Notes = true, append(e.Notes, "The rest of its output is not compared. "+result.Message)
	case workflow.Succeeded:
	}
	before, after, wanted := map[string][]byte{}, render.Files(result), map[string]string{}
	for _, pipeline := range result.Pipelines {
		for _, group := range pipeline.Groups {
			wanted[group.Folder] = schedule.Describe(group.Labels, group.Expressions...)
		}
	}
	// A step is not given its sealed files, so their absence says nothing if it may have kept them.
	carried := map[string]bool{}
	for _, pipeline := range slices.Sorted(maps.Keys(live)) {
		// The platform removes a pipeline's output only once the workflow has succeeded without it.
		at := slices.IndexFunc(result.Pipelines, func(one workflow.RehearsedPipeline) bool { return one.Name == pipeline })
		if at < 0 && result.Outcome != workflow.Succeeded {
			continue
		}
		for _, group := range live[pipeline] {
			for name, content := range layout.Under(group.Folder, group.Files) {
				before[name], carried[name] = content, at >= 0 && result.Pipelines[at].Carries
			}
			had := schedule.Describe(group.Labels, group.Expressions...)
			if selector, stays := wanted[group.Folder]; stays && selector != had {
				e.Changes = append(e.Changes, Change{Type: Reselected, Path: group.Folder, Message: e.reselection(had, selector)})
			}
		}
	}
	for _, change := range filediff.Between(before, after) {
		if seal.IsSealed(before[change.Path]) {
			if change.Verb == filediff.Removed && !carried[change.Path] {
				e.Changes = append(e.Changes, Change{Type: change.Verb, Path: change.Path, Message: "Not shown: it holds a Secret."})
			} else {
				e.Incomplete, e.Notes = true, append(e.Notes, change.Path+" is not compared: it holds a Secret, and opening it takes the platform's keys.")
			}
			continue
		}
		from, to := "live/"+change.Path, "proposed/"+change.Path
		switch change.Verb {
		case filediff.Added:
			from = "/dev/null"
		case filediff.Removed:
			to = "/dev/null"
		case filediff.Modified:
		}
		diff, withheld := change.Masked().Unified(from, to)
		e.Changes = append(e.Changes, Change{Type: change.Verb, Path: change.Path, Diff: diff, Message: withheld})
	}
}

func (e *Effect) reselection(before, after string) string {
	text := fmt.Sprintf("It would ask for a Destination with %s, in place of %s.", cmp.Or(after, "any labels"), cmp.Or(before, "any labels"))
	if !e.IsPromise() {
		text += " A request's output stays on the one that it has."
	}
	return text
}

// Failed reports whether any workflow failed.
func (r Report) Failed() bool {
	return slices.ContainsFunc(r.Effects, func(effect Effect) bool { return effect.Error != "" })
}

// Draw shows the changes, and nothing if there are none.
func (r Report) Draw(screen terminal.Screen) {
	for _, effect := range r.Effects {
		if len(effect.Changes) > 0 {
			_, _ = fmt.Fprintln(screen, screen.Paint(terminal.Yellow, "# "+render.Describe(effect.Owner)))
		}
		for _, change := range effect.Changes {
			if change.Diff == "" {
				_, _ = fmt.Fprintln(screen, screen.Paint(terminal.Bold, terminal.Line(fmt.Sprintf("%s %s: %s", change.Type, change.Path, change.Message))))
			}
			render.DrawDiff(screen, "", change.Diff)
		}
	}
}

// Remarks gives the notes and errors, each with its owner.
func (r Report) Remarks() (remarks []string) {
	for _, effect := range r.Effects {
		for _, note := range effect.Notes {
			remarks = append(remarks, fmt.Sprintf("note: %s: %s", render.Describe(effect.Owner), note))
		}
		if effect.Error != "" {
			remarks = append(remarks, fmt.Sprintf("error: %s: %s", render.Describe(effect.Owner), strings.TrimSpace(effect.Error)))
		}
	}
	return remarks
}
