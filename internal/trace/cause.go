package trace

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
)

// wayOut finds the advice for kubectl's users with which a status message ends. A view gives commands in its place.
var wayOut = regexp.MustCompile(`(?:\n(?:Change the spec or the Promise, or label|To delete without)[^\n]*|` +
	`; (?:if the worker is lost for good, annotate|label or register one|make room, or register|mend the store, or delete|remove the label kratix\.io/)[^\n]*)+$`)

func bare(message string) string { return wayOut.ReplaceAllString(message, "") }

// CauseOf says why a subject is not ready, and is nil if it is.
func CauseOf(s *request.Subject) *Cause {
	verdict := s.Verdict()
	if verdict.Holds() {
		return nil
	}
	cause := &Cause{Message: bare(verdict.Message)}
	if verdict.Reason == api.PausedReason {
		if cause.Message = "Its Promise is paused"; s.IsPromise() || s.Labelled(api.PausedLabel) {
			cause.Message = "It is paused"
		}
	}
	if stuck := stuckBehind(s); stuck != nil {
		cause.Message += "\nMeanwhile, earlier output is stuck: " + strings.TrimPrefix(stuck.Name+": "+bare(stuck.Message), ": ")
	}
	if current := s.Current(); current != nil && s.Step(current.Name) == nil && failing(verdict) {
		// The message may have been cut short of the log's end, which the record still has.
		cause.Message, _ = container.SplitCause(cause.Message)
		_, cause.Log = container.SplitCause(s.Status.Troth.Workflow.Cause)
	}
	return cause
}

// stuckBehind gives output that has failed while a pipeline is suspended. The status names only the suspension,
// though a pipeline often waits for what an earlier one has delivered.
func stuckBehind(s *request.Subject) *api.Delivery {
	deliveries := s.Status.Troth.Destinations
	at := slices.IndexFunc(deliveries, func(delivery api.Delivery) bool {
		return slices.Contains([]api.DeliveryState{api.DeliveryNoDestination, api.DeliveryWriteFailed, api.DeliveryUnhealthy, api.DeliveryWorkerSilent}, delivery.State)
	})
	if at < 0 || s.Verdict().Reason != api.SuspendedReason {
		return nil
	}
	return &deliveries[at]
}

// Gist puts a verdict's message on one line, with only the last line of any log.
func Gist(message string) string {
	words, log := container.SplitCause(bare(message))
	if words, _, _ = strings.Cut(words, "\n"); len(log) > 0 {
		return words + ": " + log[len(log)-1]
	}
	return words
}

func failing(verdict request.Verdict) bool {
	return verdict.Reason == api.PipelineFailedReason || verdict.Reason == api.PipelineFailingReason
}

// platformMessages are those that status.message has unless a pipeline sets it.
var platformMessages = []string{"", "Pending", "Resource requested"}

// ResultsOf gives what a request's pipelines have put in its status.
func ResultsOf(s *request.Subject) (results Results) {
	if s.IsPromise() {
		return results
	}
	status, _ := s.Object.Object["status"].(map[string]any)
	platform := slices.Concat(pipelines.SharedStatusKeys(), pipelines.PlatformStatusKeys())
	for key, value := range status {
		if slices.Contains(platform, key) && (key != "message" || slices.Contains(platformMessages, s.Status.Message)) {
			continue
		}
		if results.Values == nil {
			results.Values = map[string]json.RawMessage{}
		}
		results.Values[key], _ = json.Marshal(value) //nolint:errchkjson // It was JSON.
	}
	for _, step := range s.Status.Troth.Steps {
		if step.ConnectionSecret != "" {
			results.ConnectionSecrets = append(results.ConnectionSecrets, step.ConnectionSecret)
		}
	}
	return results
}
