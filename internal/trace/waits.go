package trace

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/lib/kube"
)

// Holder is the sort of thing that a deletion waits for.
type Holder string

// The holders, in the order in which a deletion meets them.
const (
	PlatformHolder   Holder = "Platform"
	ProtectionHolder Holder = "Protection"
	DependantHolder  Holder = "Dependant"
	ApprovalHolder   Holder = "Approval"
	PauseHolder      Holder = "Pause"
	PipelineHolder   Holder = "Pipeline"
	RequestHolder    Holder = "Request"
	StoreHolder      Holder = "Store"
	WorkerHolder     Holder = "Worker"
	FinalizerHolder  Holder = "Finalizer"
)

// Wait is one thing that a deletion has yet to get past. The first is what it waits for now.
type Wait struct {
	For Holder `json:"for"`
	// Name is the pipeline's, the Destination's or the finalizer's, a request's namespace/name, or a dependant's PROMISE/NAME.
	Name string `json:"name,omitempty"`
	Standing
}

// awaitedRequest reads the message of a Promise that is being deleted.
var awaitedRequest = regexp.MustCompile(`^Waiting for request (\S+/\S+) to go(?:: )?`)

// awaitedDependant reads the message of a request that another depends on.
var awaitedDependant = regexp.MustCompile(`^Waiting for (\S+/\S+), which depends on it`)

// Waits says what a subject's deletion waits for, and is empty if it has not been deleted.
func Waits(s *request.Subject) (waits []Wait) {
	if !s.Deleting() {
		return nil
	}
	if kube.Held(s.Object) {
		waits = platformWaits(s)
	}
	for _, finalizer := range s.OtherFinalizers() {
		waits = append(waits, Wait{FinalizerHolder, finalizer, Standing{Active, "Its own controller has to remove it"}})
	}
	return waits
}

func platformWaits(s *request.Subject) (waits []Wait) {
	verdict, current := s.Verdict(), s.Current()
	message, removing := bare(verdict.Message), slices.ContainsFunc(s.Status.Troth.Destinations, removes)
	switch awaited := awaitedRequest.FindStringSubmatch(message); {
	case verdict.Reason == request.PendingReason:
		waits = append(waits, Wait{PlatformHolder, "", Standing{Active, "The manager has not seen the deletion yet"}})
	case api.IsProtected(s.Object.GetAnnotations()):
		waits = append(waits, Wait{ProtectionHolder, "", Standing{Active, "Nothing is deleted while it is protected"}})
	case awaitedDependant.MatchString(message):
		waits = append(waits, Wait{DependantHolder, awaitedDependant.FindStringSubmatch(message)[1], Standing{Active, "It depends on this request, and goes first"}})
	case verdict.Reason == api.AwaitingApprovalReason:
		waits = append(waits, Wait{ApprovalHolder, "", Standing{Active, "Its delete pipeline would read a spec that is not approved"}})
	case verdict.Reason == api.PausedReason:
		waits = append(waits, Wait{PauseHolder, "", Standing{Active, "Nothing is deleted until it is resumed"}})
	case current != nil && verdict.Reason != api.DeletingReason && verdict.Reason != api.InvalidPromiseReason:
		waits = append(waits, Wait{PipelineHolder, current.Name, pipelineStanding(s, *current)})
	case awaited != nil && s.IsPromise():
		waits = append(waits, Wait{RequestHolder, awaited[1], Standing{Active, cmp.Or(message[len(awaited[0]):], "It is being deleted")}})
	case removing:
	case strings.Contains(verdict.Message, api.SkipDeleteWorkflowAnnotation):
		// A composition or a hook winds down before its output is deleted, or the pipelines cannot be read.
		waits = append(waits, Wait{PipelineHolder, "", Standing{Active, message}})
	default:
		waits = append(waits, Wait{PlatformHolder, "", Standing{Active, message}})
	}
	var later []Wait
	for _, delivery := range s.Status.Troth.Destinations {
		switch store, worker := hops(delivery); {
		case !removes(delivery) && delivery.Name != "":
			later = append(later, Wait{WorkerHolder, delivery.Name, Standing{Pending, "Its files and objects go after that"}})
		case !removes(delivery):
		case store.State != Done:
			waits = append(waits, Wait{StoreHolder, delivery.Name, store})
		default:
			waits = append(waits, Wait{WorkerHolder, delivery.Name, worker})
		}
	}
	return append(waits, later...)
}

// removes reports whether output is on its way out.
func removes(delivery api.Delivery) bool {
	return delivery.State == api.DeliveryRemoving || delivery.State == api.DeliveryWriteFailed && strings.HasPrefix(delivery.Message, "The files cannot be removed")
}
