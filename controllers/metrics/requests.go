package metrics

import (
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
)

// state stands in for a request's reason, which its pipeline could set to anything.
type state string

const (
	ready    state = "ready"
	pending  state = "pending"
	failing  state = "failing"
	paused   state = "paused"
	deleting state = "deleting"
)

var states = []state{ready, pending, failing, paused, deleting}

// The changes after which the time to Ready is measured.
const (
	creation = "create"
	update   = "update"
)

// stateOf gives a request's state, and since when it has been in it, if that is known.
func stateOf(request *unstructured.Unstructured) (state, time.Time) {
	if deleted := request.GetDeletionTimestamp(); deleted != nil {
		return deleting, deleted.Time
	}
	verdict := readiness(request)
	switch {
	case verdict.Status == "":
		return pending, request.GetCreationTimestamp().Time
	case verdict.Status == metav1.ConditionTrue && verdict.ObservedGeneration != request.GetGeneration():
		return pending, time.Time{}
	case verdict.Status == metav1.ConditionTrue:
		return ready, verdict.LastTransitionTime.Time
	case verdict.Reason == api.PausedReason || verdict.Reason == api.SuspendedReason:
		return paused, verdict.LastTransitionTime.Time
	case verdict.Status == metav1.ConditionFalse:
		return failing, verdict.LastTransitionTime.Time
	}
	return pending, verdict.LastTransitionTime.Time
}

// readiness is Troth's verdict, unless that holds and a pipeline's own Ready does not. It reads no more of the status than that.
func readiness(request *unstructured.Unstructured) metav1.Condition {
	decode := func(value any) (condition metav1.Condition) {
		fields, _ := value.(map[string]any)
		// A condition that cannot be read says nothing.
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &condition)
		return condition
	}
	own, _, _ := unstructured.NestedFieldNoCopy(request.Object, "status", "troth", "ready")
	verdict := decode(own)
	listed, _, _ := unstructured.NestedFieldNoCopy(request.Object, "status", "conditions")
	conditions, _ := listed.([]any)
	for _, condition := range conditions {
		if fields, _ := condition.(map[string]any); verdict.Status == metav1.ConditionTrue && fields["type"] == meta.ReadyCondition && fields["status"] != string(metav1.ConditionTrue) {
			return decode(fields)
		}
	}
	return verdict
}

// waiting is a request that has not been Ready since a change.
type waiting struct {
	change       string
	since, noted time.Time
}

// requestChanged starts a request's clock when it has a spec that no workflow has finished, and stops it at Ready.
// So neither a periodic run nor a worker's recovery counts.
func (m *Metrics) requestChanged(promise string, request *unstructured.Unstructured) {
	is, _ := stateOf(request)
	finished, _, _ := unstructured.NestedInt64(request.Object, "status", "observedGeneration")
	now := time.Now()
	m.startCounting(promise)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch wait, running := m.waits[request.GetUID()]; {
	case is == ready && running:
		m.readiness.WithLabelValues(promise, wait.change).Observe(now.Sub(wait.since).Seconds())
		delete(m.waits, request.GetUID())
	case is == deleting || workflow.Labelled(request, api.DryRunLabel):
		delete(m.waits, request.GetUID())
	case is == ready || running || finished == request.GetGeneration():
	case finished > 0:
		m.waits[request.GetUID()] = waiting{change: update, since: now, noted: now}
	default:
		// The timestamp is cut to whole seconds, so it only helps with a request that this manager sees late.
		late := max(now.Sub(request.GetCreationTimestamp().Time)-time.Second, 0)
		m.waits[request.GetUID()] = waiting{change: creation, since: now.Add(-late), noted: now}
	}
}
