package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/runlog"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/pipelines/container"
)

// StageName is one of the four parts of a subject's way.
type StageName string

// The stages, in order.
const (
	PipelineStage    StageName = "Pipeline"
	DestinationStage StageName = "Destination"
	StoreStage       StageName = "Store"
	WorkerStage      StageName = "Worker"
)

// Stage is how one of them stands.
type Stage struct {
	Name StageName `json:"name"`
	Standing
}

// Stages sums a subject's way up from its own status, which whoever made it can read.
func Stages(s *request.Subject) []Stage {
	waiting := Standing{State: Pending}
	pipeline, moved := workflowStanding(s)
	destination, store, worker := waiting, waiting, waiting
	deliveries := s.Status.Troth.Destinations
	switch {
	case !moved:
	case len(deliveries) > 0:
		destination, store, worker = deliveryStandings(deliveries)
	case pipeline.State == Done:
		nothing := Standing{Done, "There is no output"}
		destination, store, worker = nothing, nothing, nothing
	}
	return []Stage{{PipelineStage, pipeline}, {DestinationStage, destination}, {StoreStage, store}, {WorkerStage, worker}}
}

// workflowStanding also reports whether the deliveries are of this workflow's output, and not of the one before.
func workflowStanding(s *request.Subject) (_ Standing, moved bool) {
	verdict, all := s.Verdict(), pipelinesOf(s, nil)
	if verdict.Reason == request.PendingReason || request.HoldsRunsBack(verdict.Reason) {
		if verdict.Readiness == metav1.ConditionFalse {
			return Standing{Failed, verdict.Message}, false
		}
		return Standing{Pending, bare(verdict.Message)}, false
	}
	at := slices.IndexFunc(all, func(pipeline Pipeline) bool { return pipeline.State == Failed })
	if at < 0 {
		at = slices.IndexFunc(all, func(pipeline Pipeline) bool { return pipeline.State != Done })
	}
	switch {
	case at >= 0 && len(all) > 1:
		return Standing{all[at].State, fmt.Sprintf("%s (%d of %d): %s", all[at].Name, at+1, len(all), all[at].Message)}, all[at].Evaluated
	case at >= 0:
		return Standing{all[at].State, all[at].Name + ": " + all[at].Message}, all[at].Evaluated
	case verdict.Reason == api.PipelineRunningReason:
		return Standing{Pending, verdict.Message}, false
	case len(all) == 0:
		return Standing{Done, "There is none"}, true
	}
	var names []string
	for _, pipeline := range all {
		names = append(names, pipeline.Name)
	}
	return Standing{Done, strings.Join(names, ", ")}, true
}

func pipelinesOf(s *request.Subject, runs []runlog.Run) (all []Pipeline) {
	for _, status := range s.Status.Kratix.Workflows.Pipelines {
		pipeline := Pipeline{Name: status.Name, Standing: pipelineStanding(s, status), Evaluated: s.Step(status.Name) != nil}
		if status.LastTransitionTime != nil && status.Phase != api.PipelinePending {
			pipeline.Since = status.LastTransitionTime.UTC()
		}
		for _, run := range runs {
			if run.Pipeline == status.Name {
				pipeline.Runs = append(pipeline.Runs, run)
			}
		}
		all = append(all, pipeline)
	}
	return all
}

func pipelineStanding(s *request.Subject, status api.PipelineStatus) Standing {
	cause, _ := container.SplitCause(s.Status.Troth.Workflow.Cause)
	switch step := s.Step(status.Name); {
	case status.Phase == api.PipelinePending:
		return Standing{Pending, "Has not started"}
	case step != nil && step.Reason != "":
		// The message names the pipeline, as a view does already.
		message := strings.TrimLeft(strings.TrimPrefix(step.Message, fmt.Sprintf("The pipeline %q", status.Name)), ": ")
		if step.Reason == api.StepWaitingReason {
			return Standing{Active, message}
		}
		return Standing{Failed, message}
	case status.Phase == api.PipelineSucceeded:
		return Standing{Done, "Succeeded"}
	case status.Phase == api.PipelineFailed:
		return Standing{Failed, "Failed: " + cause}
	case status.Phase == api.PipelineSuspended:
		return Standing{Active, "Suspended: " + cmp.Or(status.Message, "no reason given")}
	case cause != "":
		return Standing{Failed, "Being retried: " + cause}
	}
	return Standing{Active, "Running"}
}

// worstFirst orders states by their need for attention.
var worstFirst = []State{Failed, Active, Pending, Unknown, Done}

func rank(state State) int { return slices.Index(worstFirst, state) }

func deliveryStandings(deliveries []api.Delivery) (destination, store, worker Standing) {
	destination, store, worker = Standing{State: Done}, Standing{State: Done}, Standing{State: Done}
	var names []string
	for _, delivery := range deliveries {
		if delivery.State == api.DeliveryNoDestination {
			destination = Standing{Failed, bare(delivery.Message)}
		} else if delivery.Name == "" && destination.State == Done {
			destination = Standing{Active, "Being chosen"}
		}
		names = append(names, delivery.Name)
		inStore, onWorker := hops(delivery)
		if len(deliveries) > 1 && delivery.Name != "" {
			inStore.Message, onWorker.Message = within(delivery.Name, inStore.Message), within(delivery.Name, onWorker.Message)
		}
		if rank(inStore.State) <= rank(store.State) {
			store = inStore
		}
		if rank(onWorker.State) <= rank(worker.State) {
			worker = onWorker
		}
	}
	if destination.State == Done {
		destination.Message = strings.Join(names, ", ")
	}
	if len(deliveries) > 1 && store.State == Done {
		store.Message = fmt.Sprintf("Written for %d Destinations", len(deliveries))
	}
	if len(deliveries) > 1 && worker.State == Done {
		worker.Message = fmt.Sprintf("Healthy on %d workers", len(deliveries))
	}
	return destination, store, worker
}

func within(destination, message string) string {
	if message == "" {
		return ""
	}
	return destination + ": " + message
}

// hops parts a delivery into what the store and the worker have done.
func hops(delivery api.Delivery) (store, worker Standing) {
	store, worker, message := Standing{Done, "Written"}, Standing{State: Pending}, bare(delivery.Message)
	if delivery.Revision != "" {
		store.Message += " at " + phrase.Revision(delivery.Revision)
	}
	switch count := delivery.Objects; delivery.State {
	case api.DeliveryNoDestination:
		store = Standing{State: Pending}
	case api.DeliveryWriting:
		store = Standing{Active, "Writing"}
	case api.DeliveryWriteFailed:
		store = Standing{Failed, message}
	case api.DeliveryDelivered:
		worker = Standing{Unknown, "No agent reports on it"}
	case api.DeliveryHealthy:
		worker = Standing{Done, strings.TrimSuffix(fmt.Sprintf("%d of %d objects healthy. %s", count.Ready, count.Total, message), ". ")}
	case api.DeliveryUnhealthy:
		worker = Standing{Failed, message}
	case api.DeliveryWorkerSilent:
		worker = Standing{Unknown, message}
	case api.DeliveryRemoving:
		// A removal that has come as far as the worker says how to give up on that.
		if store = (Standing{Active, "Removing the files"}); strings.Contains(delivery.Message, api.AbandonAnnotation) {
			store, worker = Standing{Done, "The files are removed"}, Standing{Active, message}
		}
	default:
		worker = Standing{Active, message}
	}
	return store, worker
}
