// Package delivery sums up how output fares on its way to workers, so that a
// placement, its Work and its request all tell the same story.
package delivery

import (
	"cmp"
	"fmt"
	"slices"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

// worstFirst puts failures before waits, and waits before success.
var worstFirst = []api.DeliveryState{
	api.DeliveryWriteFailed, api.DeliveryUnhealthy, api.DeliveryNoDestination,
	api.DeliveryWorkerSilent, api.DeliveryRemoving, api.DeliveryWriting, api.DeliveryProgressing,
	api.DeliveryDelivered, api.DeliveryHealthy,
}

// New is a delivery to a Destination.
func New(destination string, state api.DeliveryState, format string, args ...any) api.Delivery {
	return api.Delivery{
		Name: destination, State: state, Message: loop.Clip(fmt.Sprintf(format, args...)),
		Ready: state == api.DeliveryHealthy || state == api.DeliveryDelivered,
	}
}

// Writing is a delivery of which nothing is known yet.
func Writing(destination string) api.Delivery {
	return New(destination, api.DeliveryWriting, "Writing to the state store")
}

// Removing is a removal of which nothing is known yet.
func Removing(destination string) api.Delivery {
	return New(destination, api.DeliveryRemoving, "Removing the files from the state store")
}

// Worst is the delivery that most needs attention. Of equals it is the last. There must be one.
func Worst(deliveries []api.Delivery) api.Delivery {
	worst := deliveries[0]
	for _, other := range deliveries[1:] {
		if slices.Index(worstFirst, other.State) <= slices.Index(worstFirst, worst.State) {
			worst = other
		}
	}
	return worst
}

// ByDestination keeps the worst delivery to each Destination, with the objects of all, in order of name.
func ByDestination(deliveries []api.Delivery) []api.Delivery {
	grouped := map[string][]api.Delivery{}
	var order []string
	for _, one := range deliveries {
		if grouped[one.Name] == nil {
			order = append(order, one.Name)
		}
		grouped[one.Name] = append(grouped[one.Name], one)
	}
	slices.Sort(order)
	var merged []api.Delivery
	for _, name := range order {
		worst := Worst(grouped[name])
		for _, one := range grouped[name] {
			// Output that is ready may still carry a remark.
			worst.Message, worst.Chosen, worst.Move = cmp.Or(worst.Message, one.Message), cmp.Or(worst.Chosen, one.Chosen), cmp.Or(worst.Move, one.Move)
		}
		worst.Objects = Objects(grouped[name])
		merged = append(merged, worst)
	}
	return merged
}

// Verdict is the Ready condition of an object whose output has these deliveries, one for each Destination.
func Verdict(deliveries []api.Delivery) loop.Verdict {
	if len(deliveries) == 0 {
		return loop.True(string(api.DeliveryDelivered), "There is no output to deliver")
	}
	worst := Worst(deliveries)
	verdict := loop.False(string(worst.State), worst.Message)
	switch worst.State {
	case api.DeliveryHealthy, api.DeliveryDelivered:
		where := worst.Name
		if len(deliveries) > 1 {
			where = fmt.Sprintf("%d Destinations", len(deliveries))
		}
		if at := slices.IndexFunc(deliveries, func(one api.Delivery) bool { return one.Message != "" }); at >= 0 {
			where += ". " + deliveries[at].Message
		}
		if worst.State == api.DeliveryHealthy {
			return loop.True(verdict.Reason, "Healthy on "+where)
		}
		return loop.True(verdict.Reason, "Written to the state store for "+where)
	case api.DeliveryWriting, api.DeliveryProgressing, api.DeliveryRemoving, api.DeliveryWorkerSilent:
		verdict.Status = metav1.ConditionUnknown
	}
	if worst.Name != "" && worst.State != api.DeliveryWriting {
		verdict.Message = worst.Name + ": " + verdict.Message
	}
	return verdict
}

// Contact is a Destination's AgentConnected condition, which says whether its agent's reports count.
func Contact(destination *api.Destination) loop.Verdict {
	return loop.VerdictOf(apimeta.FindStatusCondition(destination.Status.Conditions, api.AgentConnectedCondition))
}
