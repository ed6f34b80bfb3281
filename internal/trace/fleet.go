package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
)

// RolloutAdvice says what to do about a Promise's rollout.
func RolloutAdvice(promise string, status *api.RolloutStatus) (advice []Advice) {
	rollout := func(verb string) string { return request.Command("troth", "rollout", verb, promise) }
	if issues := slices.Concat(status.Failures, status.PassedOver); len(issues) > 0 {
		look := Advice{"See how that worker stands", "troth worker list"}
		if namespace, name, isRequest := strings.Cut(issues[0].Name, "/"); isRequest {
			look = Advice{"See what is wrong with the first", request.Command("troth", "explain", promise+"/"+name, "-n", namespace)}
		}
		advice = append(advice, look)
	}
	switch {
	case status.Phase == api.RolloutPaused:
		advice = append(advice, Advice{"Let it go on", rollout("resume")})
	case status.Phase != api.RolloutHalted:
	case status.Previous != "" && status.Previous != status.Target:
		advice = append(advice, Advice{"Apply a better version, or go back to " + status.Previous, rollout("undo")})
	default:
		advice = append(advice, Advice{Text: "Remove the cause, and it goes on by itself; or raise spec.rollout.maxFailures"})
	}
	return advice
}

func (a adviser) forRollout() []Advice {
	status := a.Subject.Status.Troth.Rollout
	if status == nil || status.Phase == api.RolloutProgressing {
		return []Advice{{"Wait, or follow it", request.Command("troth", "rollout", "status", a.Subject.Name)}}
	}
	return RolloutAdvice(a.Subject.Name, status)
}

func (a adviser) forApproval() []Advice {
	generation := strconv.FormatInt(a.Subject.Object.GetGeneration(), 10)
	return []Advice{{"Ask someone who may approve it to run", a.Subject.Hint("approve", "--generation", generation)}}
}

// Notes puts in words what a request's annotations and its approval say of it.
func Notes(s *request.Subject) (notes []string) {
	annotations := s.Object.GetAnnotations()
	if approval := s.Status.Troth.Approval; approval != nil && approval.Approver != "" && approval.ApprovedAt != nil {
		notes = append(notes, fmt.Sprintf("Approved by %s at %s", approval.Approver, approval.ApprovedAt.UTC().Format(time.RFC3339)))
	}
	if api.IsProtected(annotations) {
		notes = append(notes, "Protected from deletion")
	}
	for _, told := range [][2]string{{api.DependsOnAnnotation, "Depends on "}, {api.BesideAnnotation, "Placed beside "}, {api.KeepAnnotation, "Keeps on deletion: "}} {
		if value := annotations[told[0]]; value != "" && !s.IsPromise() {
			notes = append(notes, told[1]+value)
		}
	}
	return notes
}

// limitOf says what keeps a Destination that matches from taking further requests, if anything.
func limitOf(destination *api.Destination) string {
	switch {
	case destination.Spec.Drain != nil:
		return "is being drained"
	case destination.Spec.Unschedulable:
		return "is cordoned"
	case destination.Spec.Capacity != nil:
		return fmt.Sprintf("takes at most %d requests", destination.Spec.Capacity.Requests)
	}
	return ""
}
