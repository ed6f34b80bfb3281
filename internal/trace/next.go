package trace

import (
	"fmt"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
)

// adviser chooses what to do about a view.
type adviser struct {
	*Seen
	view *View
}

func next(seen *Seen, view *View) []Advice {
	a := adviser{seen, view}
	switch {
	case len(view.Waits) > 0:
		return a.forDeletion(view.Waits[0])
	case view.Cause == nil:
		return nil
	}
	return a.forReason()
}

func (a adviser) forReason() []Advice {
	s := a.Subject
	switch reason := a.view.Reason; reason {
	case request.PendingReason:
		return []Advice{a.stuck()}
	case api.PausedReason:
		return a.forPause()
	case api.PipelineRunningReason:
		return []Advice{{"Wait, or follow its log", a.Subject.Hint("logs", "--follow")}}
	case api.PipelineFailedReason, api.PipelineFailingReason:
		return a.forPipeline()
	case api.SuspendedReason:
		return a.forSuspension()
	case api.PromiseUnavailableReason, api.InvalidPromiseReason:
		if s.IsPromise() {
			return []Advice{{Text: "Correct the Promise, and apply it again"}}
		}
		return []Advice{a.forOperator("See how its Promise stands", request.Command("troth", "explain", "promise/"+a.view.Promise))}
	case api.VersionUnavailableReason:
		return []Advice{a.forOperator("See which version its binding names", a.kubectl("get", "resourcebindings", "-l", api.ResourceNameLabel+"="+s.Name))}
	case api.AwaitingApprovalReason:
		return a.forApproval()
	case api.InvalidAnnotationReason:
		return []Advice{{"Correct the annotation", a.kubectl("edit", a.kubectlRef())}}
	case api.RollingOutReason, api.RolloutHaltedReason:
		return a.forRollout()
	case api.AgentRequiredReason:
		return []Advice{a.forOperator("Give its worker an agent", "troth worker join --help")}
	case api.StepWaitingReason, api.StepNotReadyReason, request.OwnConditionReason:
		return []Advice{{Text: "Wait. If it lasts, look on the worker at what the cause names, or ask the Promise's author"}}
	default:
		at := slices.IndexFunc(s.Status.Troth.Destinations, func(delivery api.Delivery) bool {
			return string(delivery.State) == reason && strings.HasSuffix(a.view.Message, delivery.Message)
		})
		if at < 0 {
			return []Advice{{Text: "Remove the cause, and it goes on by itself"}, a.stuck()}
		}
		return a.forDelivery(s.Status.Troth.Destinations[at])
	}
}

func (a adviser) forSuspension() (advice []Advice) {
	if stuck := stuckBehind(a.Subject); stuck != nil {
		advice = a.forDelivery(*stuck)
	}
	if a.Subject.Halted() {
		return append(advice, Advice{"Once what the pipeline waits for is there, let it go on", a.Subject.Hint("resume")})
	}
	return append(advice, Advice{"Wait for the pipeline's next try, or have that now", a.Subject.Hint("resume")})
}

func (a adviser) forPause() []Advice {
	if a.Subject.Labelled(api.PausedLabel) {
		return []Advice{{"Resume it", a.Subject.Hint("resume")}}
	}
	return []Advice{a.forOperator("Resume its Promise", request.Command("troth", "resume", "promise/"+a.view.Promise))}
}

func (a adviser) forPipeline() (advice []Advice) {
	current := a.Subject.Current()
	if current == nil || a.Subject.Step(current.Name) != nil {
		return []Advice{{Text: "Correct the " + a.culprits() + " as the cause says. The pipeline is then evaluated again"}}
	}
	if len(a.view.Cause.Log) > 0 && !a.LeftOut.Forbids(RunsPart) {
		advice = append(advice, Advice{"Read the whole log", a.Subject.Hint("logs")})
	}
	if current.Phase != api.PipelineFailed {
		return append(advice, Advice{Text: "Remove the cause, or correct the " + a.culprits() + ". It is tried again by itself"})
	}
	return append(advice, Advice{"Correct the " + a.culprits() + ", which runs it again. To retry it as it is", a.Subject.Hint("rerun")})
}

func (a adviser) culprits() string {
	if a.Subject.IsPromise() || a.Subject.Deleting() {
		return "Promise"
	}
	return "request or its Promise"
}

func (a adviser) forDelivery(delivery api.Delivery) []Advice {
	if part := a.part(delivery.Message); part != nil {
		return []Advice{*part}
	}
	switch delivery.State {
	case api.DeliveryNoDestination:
		return a.forNoDestination(delivery)
	case api.DeliveryWriteFailed:
		return []Advice{a.mendStore(delivery.Name)}
	case api.DeliveryWorkerSilent:
		return []Advice{a.forOperator("Bring back the agent of "+delivery.Name, "troth worker list")}
	case api.DeliveryUnhealthy:
		if strings.HasPrefix(delivery.Message, "The agent cannot read the state store") {
			return []Advice{a.forOperator("Let the agent of "+delivery.Name+" reach the store", "troth doctor")}
		}
		return []Advice{
			{Text: "If the object is wrong, correct the " + a.culprits()},
			a.forOperator("If it is right, remove the cause on "+delivery.Name+", whose agent keeps trying", ""),
		}
	case api.DeliveryProgressing:
		if namedObject.MatchString(delivery.Message) {
			return []Advice{{Text: "Wait. If it lasts, look at that object on " + delivery.Name}}
		}
	}
	return []Advice{a.stuck()}
}

func (a adviser) forNoDestination(delivery api.Delivery) (advice []Advice) {
	if delivery.Name != "" {
		return []Advice{a.forOperator("Join "+delivery.Name+" again, or delete the WorkPlacement that the cause names", "troth worker list")}
	}
	if strings.HasSuffix(delivery.Message, "; make room, or register one") {
		return []Advice{a.forOperator("Uncordon a worker, raise its capacity, or join another", "troth worker list")}
	}
	if strings.Contains(delivery.Message, "allows namespace") {
		allow := a.forOperator("Add "+a.Subject.Namespace+" to a Destination's spec.allowedNamespaces", "")
		for _, output := range a.view.Outputs {
			if nearest := output.Candidates; len(output.Placements) == 0 && len(nearest) > 0 {
				allow.Command = request.Command("kubectl", "edit", "destination", nearest[0].Destination)
			}
		}
		return []Advice{{Text: "Make the request in a namespace that a Destination allows"}, allow}
	}
	if !a.Subject.IsPromise() {
		advice = append(advice, Advice{"If a field of the request picks the worker, change it. Its fields", a.Subject.InNamespace("troth", "catalog", a.Subject.Word)})
	}
	return append(advice, a.forOperator("Label a worker to match, or join one that does", "troth worker list"))
}

func (a adviser) mendStore(destination string) Advice {
	for _, known := range a.Destinations {
		// A write also fails for what is wrong with its own files, while the store is well.
		if ref := known.Spec.StateStoreRef; known.Name == destination && a.Stores[ref].Trouble != "" {
			return a.forOperator("Bring the state store back, or correct its address or credentials. The write is tried again by itself",
				request.Command("kubectl", "describe", strings.ToLower(ref.Kind), ref.Name))
		}
	}
	return a.forOperator("Remove the cause, which is in the state store of "+destination+" or in the files. The write is tried again by itself", "troth doctor")
}

func (a adviser) forDeletion(wait Wait) []Advice {
	switch wait.For {
	case PauseHolder:
		return a.forPause()
	case ProtectionHolder:
		return []Advice{{"If it is to go, lift the protection", a.kubectl("annotate", a.kubectlRef(), api.ProtectedAnnotation+"-")}}
	case DependantHolder:
		return []Advice{{"Delete that request first, or see what its deletion waits for", a.Subject.InNamespace("troth", "explain", wait.Name)}}
	case ApprovalHolder:
		return append(a.forApproval(), Advice{"Or restore the spec that last ran", a.kubectl("edit", a.kubectlRef())})
	case PipelineHolder:
		skip := Advice{"To delete without it, leaving whatever it would clean up", a.kubectl("annotate", a.kubectlRef(), api.SkipDeleteWorkflowAnnotation+"=true")}
		if wait.Name == "" {
			return []Advice{{Text: "Wait, or remove the cause"}, skip}
		}
		if a.Subject.Status.Troth.Workflow.Action != api.ActionDelete {
			return a.forReason()
		}
		return append(a.forReason(), skip)
	case RequestHolder:
		namespace, name, _ := strings.Cut(wait.Name, "/")
		return []Advice{{"See what that request waits for", request.Command("troth", "explain", a.Subject.Name+"/"+name, "-n", namespace)}}
	case StoreHolder:
		if wait.State == Failed {
			return []Advice{a.mendStore(wait.Name)}
		}
	case WorkerHolder:
		return a.forWorkerRemoval(wait)
	case FinalizerHolder:
		return []Advice{
			{Text: "See that the controller of " + wait.Name + " runs, and read its log"},
			{"If that has gone for good, remove the finalizer", a.kubectl("edit", a.kubectlRef())},
		}
	}
	return []Advice{a.stuck()}
}

func (a adviser) forWorkerRemoval(wait Wait) []Advice {
	if part := a.part(wait.Message); part != nil {
		return []Advice{*part}
	}
	// An agent that names a finalizer is in contact, so its worker is not lost.
	if strings.Contains(wait.Message, "held by finalizer") {
		return []Advice{a.forOperator("On "+wait.Name+", see that the finalizer's controller runs, or remove the finalizer from that object", "")}
	}
	return []Advice{
		a.forOperator("If this lasts, see that the agent of "+wait.Name+" runs, and remove any cause that it names", "troth worker list"),
		a.forOperator("Only if that worker is lost for good, give it up", request.Command("troth", "worker", "remove", wait.Name, "--lost")),
	}
}

func (a adviser) stuck() Advice {
	return a.forOperator("If nothing moves within a minute, check the platform", "troth doctor")
}

// forOperator hands a task on if the caller may not even see the platform's side.
func (a adviser) forOperator(text, command string) Advice {
	if a.LeftOut.Forbids(DestinationsPart) || a.LeftOut.Forbids(WorksPart) {
		return Advice{Text: "For your platform team: " + strings.ToLower(text[:1]) + text[1:]}
	}
	return Advice{text, command}
}

func (a adviser) kubectl(args ...string) string {
	return a.Subject.InNamespace(append([]string{"kubectl"}, args...)...)
}

func (a adviser) kubectlRef() string {
	kind := a.Subject.Kind
	return fmt.Sprintf("%s.%s/%s", strings.ToLower(kind.Kind), kind.Group, a.Subject.Name)
}
