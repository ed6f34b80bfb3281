package metrics

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/request"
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
func stateOf(one *request.Cached) (state, time.Time) {
	if deleted := one.GetDeletionTimestamp(); deleted != nil {
		return deleting, deleted.Time
	}
	verdict := readiness(one)
	switch {
	case verdict.Status == "":
		return pending, one.GetCreationTimestamp().Time
	case verdict.Status == metav1.ConditionTrue && verdict.ObservedGeneration != one.GetGeneration():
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

// readiness is Troth's verdict, unless that holds and a pipeline's own Ready does not.
func readiness(one *request.Cached) metav1.Condition {
	verdict := ptr.Deref(one.Verdict, metav1.Condition{})
	if verdict.Status == metav1.ConditionTrue && one.Ready != nil && one.Ready.Status != metav1.ConditionTrue {
		return *one.Ready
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
func (m *Metrics) requestChanged(promise string, one *request.Cached) {
	is, _ := stateOf(one)
	now := time.Now()
	m.startCounting(promise)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch wait, running := m.waits[one.GetUID()]; {
	case is == ready && running:
		m.readiness.WithLabelValues(promise, wait.change).Observe(now.Sub(wait.since).Seconds())
		delete(m.waits, one.GetUID())
	case is == deleting || one.DryRun:
		delete(m.waits, one.GetUID())
	case is == ready || running || one.Finished == one.GetGeneration():
	case one.Finished > 0:
		m.waits[one.GetUID()] = waiting{change: update, since: now, noted: now}
	default:
		// The timestamp is cut to whole seconds, so it only helps with a request that this manager sees late.
		late := max(now.Sub(one.GetCreationTimestamp().Time)-time.Second, 0)
		m.waits[one.GetUID()] = waiting{change: creation, since: now.Add(-late), noted: now}
	}
}
