package loop

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
)

const (
	maxMessageBytes = 4096
	// maxNoteBytes is the API server's limit on an event's text.
	maxNoteBytes = 1024
)

// Verdict is a condition without its type.
type Verdict struct {
	Status          metav1.ConditionStatus
	Reason, Message string
}

// True is a Verdict.
func True(reason, message string) Verdict { return Verdict{metav1.ConditionTrue, reason, message} }

// False is a Verdict.
func False(reason, message string) Verdict { return Verdict{metav1.ConditionFalse, reason, message} }

// Unknown is a Verdict.
func Unknown(reason, message string) Verdict {
	return Verdict{metav1.ConditionUnknown, reason, message}
}

// Holds reports whether the verdict is True.
func (v Verdict) Holds() bool { return v.Status == metav1.ConditionTrue }

// Set makes the verdict the condition of a type, and reports whether it says anything new.
func (v Verdict) Set(conditions *[]metav1.Condition, conditionType string, generation int64) bool {
	v.Message = Clip(v.Message)
	news := VerdictOf(apimeta.FindStatusCondition(*conditions, conditionType)) != v
	apimeta.SetStatusCondition(conditions, metav1.Condition{
		Type: conditionType, Status: v.Status, Reason: v.Reason, Message: v.Message,
		ObservedGeneration: generation, LastTransitionTime: metav1.Now().Rfc3339Copy(),
	})
	return news
}

// VerdictOf is the zero Verdict for a condition that is nil.
func VerdictOf(condition *metav1.Condition) Verdict {
	if condition == nil {
		return Verdict{}
	}
	return Verdict{condition.Status, condition.Reason, condition.Message}
}

// Announce records the verdict as an event, which is a warning if the verdict is False.
func (v Verdict) Announce(recorder events.EventRecorder, about runtime.Object) {
	severity := corev1.EventTypeNormal
	if v.Status == metav1.ConditionFalse {
		severity = corev1.EventTypeWarning
	}
	recorder.Eventf(about, nil, severity, v.Reason, "Reconcile", "%s", clip(v.Message, maxNoteBytes))
}

// Clip bounds a text for a status. Clipping twice changes nothing.
func Clip(message string) string { return clip(message, maxMessageBytes) }

func clip(text string, limit int) string {
	const more = "..."
	if text = strings.ToValidUTF8(text, "?"); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(more)], "") + more
}

// Count is a length, for a status.
func Count[T any](items []T) int32 { return int32(min(len(items), math.MaxInt32)) } //nolint:gosec // It is bounded.
