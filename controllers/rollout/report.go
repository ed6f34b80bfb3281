package rollout

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines/container"
)

func (c census) count(kind string, all []Member) api.RolloutCount {
	among := func(members []Member, counts func(Member) bool) (count int32) {
		for _, m := range members {
			if m.Kind == kind && counts(m) {
				count++
			}
		}
		return count
	}
	each := func(Member) bool { return true }
	return api.RolloutCount{
		Total: among(all, each), Updated: among(all, func(m Member) bool { return m.Arrived }), Ready: among(c.ready, each), Failed: among(c.failed, each),
	}
}

func issues(members []Member) (listed []api.RolloutIssue) {
	for _, m := range members[:min(len(members), maxIssues)] {
		listed = append(listed, api.RolloutIssue{Kind: m.Kind, Name: m.Name, Message: gist(m.Ready.Message)})
	}
	return listed
}

// gist is a cause on one line, with the end of any log.
func gist(message string) string {
	message, _, _ = strings.Cut(message, "\nChange the spec or the Promise")
	words, log := container.SplitCause(message)
	if words, _, _ = strings.Cut(words, "\n"); len(log) > 0 {
		words += ": " + log[len(log)-1]
	}
	return strings.ToValidUTF8(words[:min(len(words), maxIssueBytes)], "")
}

func describe(m Member) string {
	return fmt.Sprintf("%s %s: %s", m.Kind, m.Name, gist(m.Ready.Message))
}

func progress(status *api.RolloutStatus) string {
	text := "Version " + status.Target
	if status.Undoing() {
		text = "Going back from version " + status.Latest + " to " + status.Target
	}
	text += fmt.Sprintf(": %d of %d requests", status.Requests.Ready, status.Requests.Total)
	if count := status.Destinations; count.Total > 0 {
		text += fmt.Sprintf(" and %d of %d Destinations", count.Ready, count.Total)
	}
	return text + " are ready. "
}

func completion(status *api.RolloutStatus) string {
	if status.Undoing() {
		return fmt.Sprintf("Version %s is undone, and %s is in its place", status.Latest, status.Target)
	}
	return fmt.Sprintf("Version %s is rolled out", status.Target)
}

// Verdict is a Promise's readiness, given what it would be with no rollout.
func Verdict(status *api.RolloutStatus, own loop.Verdict) loop.Verdict {
	switch {
	case status.Phase == api.RolloutHalted:
		return loop.False(api.RolloutHaltedReason, status.Message)
	case own.Status == metav1.ConditionFalse:
	case status.Phase != api.RolloutComplete:
		return loop.Unknown(api.RollingOutReason, status.Message)
	case status.Undoing():
		own.Message = status.Message + ". " + own.Message
	}
	return own
}
