package draw

import (
	"fmt"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/internal/trace"
)

var rolloutMarks = map[api.RolloutPhase]mark{
	api.RolloutProgressing: marks[trace.Active], api.RolloutPaused: marks[trace.Pending], api.RolloutWaiting: marks[trace.Active],
	api.RolloutHalted: marks[trace.Failed], api.RolloutComplete: marks[trace.Done],
}

// Rollout draws how one stands, and what to do.
func Rollout(screen terminal.Screen, status *api.RolloutStatus, advice []trace.Advice) {
	tree := rolloutTree(status)
	tree.details = append([]string{status.Message}, tree.details...)
	tree.draw(screen, "", "")
	for i, one := range advice {
		if i == 0 {
			fmt.Fprintln(screen)
		}
		if hang(screen, "", 0, one.Text, terminal.Plain); one.Command != "" {
			fmt.Fprintln(screen, "  "+terminal.Line(one.Command))
		}
	}
}

func rolloutTree(status *api.RolloutStatus) *node {
	root := &node{mark: rolloutMarks[status.Phase], title: "Rollout of " + status.Target, text: string(status.Phase)}
	if status.Undoing() {
		root.title = fmt.Sprintf("Undo of %s, back to %s", status.Latest, status.Target)
	}
	if status.Wave != "" {
		root.text += ", in the wave " + status.Wave
	}
	for _, part := range []struct {
		kind  string
		count api.RolloutCount
	}{{"Destination", status.Destinations}, {"Request", status.Requests}} {
		if part.count.Total == 0 {
			continue
		}
		count, state := part.count, trace.Active
		if count.Failed > 0 {
			state = trace.Failed
		} else if count.Ready == count.Total {
			state = trace.Done
		}
		branch := node{mark: marks[state], title: part.kind + "s", text: fmt.Sprintf("%d of %d moved, %d ready, %d failed", count.Updated, count.Total, count.Ready, count.Failed)}
		list := func(issues []api.RolloutIssue, sign mark, lead string) {
			for _, issue := range issues {
				if issue.Kind == part.kind {
					branch.add(node{mark: sign, title: issue.Name, text: lead + issue.Message})
				}
			}
		}
		list(status.Failures, marks[trace.Failed], "")
		list(status.PassedOver, aside, "passed over: ")
		root.add(branch)
	}
	return root
}
