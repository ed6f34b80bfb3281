package outline

import (
	"fmt"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/trace"
)

var rolloutStates = map[api.RolloutPhase]trace.State{
	api.RolloutProgressing: trace.Active, api.RolloutPaused: trace.Pending, api.RolloutWaiting: trace.Active,
	api.RolloutHalted: trace.Failed, api.RolloutComplete: trace.Done,
}

// Rollout gives how far one has come, and what has failed.
func Rollout(status *api.RolloutStatus) Node {
	root := Node{State: rolloutStates[status.Phase], Title: "Rollout of " + status.Target, Text: string(status.Phase)}
	if status.Undoing() {
		root.Title = fmt.Sprintf("Undo of %s, back to %s", status.Latest, status.Target)
	}
	if status.Wave != "" {
		root.Text += ", in the wave " + status.Wave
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
		branch := Node{State: state, Title: part.kind + "s", Text: fmt.Sprintf("%d of %d moved, %d ready, %d failed", count.Updated, count.Total, count.Ready, count.Failed)}
		list := func(issues []api.RolloutIssue, state trace.State, lead string) {
			for _, issue := range issues {
				if issue.Kind == part.kind {
					branch.add(Node{State: state, Title: issue.Name, Text: lead + issue.Message})
				}
			}
		}
		list(status.Failures, trace.Failed, "")
		list(status.PassedOver, Aside, "passed over: ")
		root.add(branch)
	}
	return root
}
