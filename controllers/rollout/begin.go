// Package rollout decides how a Promise's new version reaches its requests and Destinations, a batch at a time.
// It does no I/O. All that it needs is on the Promise, the bindings and the placements, so a restart changes nothing.
package rollout

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// recordAnnotation, on a Promise, repeats what a restore would lose of its rollout.
const recordAnnotation = "troth.dev/rollout"

const maxRecalled = 8

// Last gives a Promise's latest rollout, or nil.
func Last(promise *api.Promise) *api.RolloutStatus {
	last := promise.Status.Troth.Rollout.DeepCopy()
	if last == nil && json.Unmarshal([]byte(promise.Annotations[recordAnnotation]), &last) != nil {
		return nil
	}
	return last
}

// Record keeps on a Promise what Last needs without a status. It changes at most three times in a rollout. nil removes it.
func Record(promise metav1.Object, status *api.RolloutStatus) {
	annotations := maps.Collect(maps.All(promise.GetAnnotations()))
	delete(annotations, recordAnnotation)
	if status != nil {
		kept := api.RolloutStatus{
			ID: status.ID, Latest: status.Latest, Target: status.Target, Definition: status.Definition,
			Previous: status.Previous, Recalled: status.Recalled, Proven: status.Proven, StartedAt: status.StartedAt, Phase: api.RolloutProgressing,
		}
		if status.Phase == api.RolloutComplete {
			kept.Phase = status.Phase
		}
		encoded, _ := json.Marshal(kept) //nolint:errchkjson // Strings and a time always encode.
		annotations[recordAnnotation] = string(encoded)
		// It would take the version back at once if that were ever applied again.
		if annotations[api.UndoAnnotation] != status.Latest {
			delete(annotations, api.UndoAnnotation)
		}
	}
	if !maps.Equal(annotations, promise.GetAnnotations()) {
		promise.SetAnnotations(annotations)
	}
}

// Begin gives the rollout that a Promise calls for, which is last unless something has changed.
// former is the version that it had before its present one, if that is known. definitionOf gives "" for a version that has no revision.
func Begin(promise *api.Promise, last *api.RolloutStatus, former string, definitionOf func(version string) string, now time.Time) *api.RolloutStatus {
	next := &api.RolloutStatus{Latest: promise.CurrentVersion(), Target: promise.CurrentVersion(), Previous: former, Phase: api.RolloutProgressing}
	switch {
	case last == nil:
	case last.Latest != next.Latest && last.Proven:
		next.Previous = last.Target
	default:
		next.Previous = last.Previous
	}
	if promise.Annotations[api.UndoAnnotation] == next.Latest && next.Previous != "" {
		if last != nil && last.Latest == next.Latest && last.Undoing() && definitionOf(last.Target) == "" {
			// Its revision may be yet to be restored.
			return last
		}
		if definitionOf(next.Previous) != "" {
			next.Target = next.Previous
		}
	}
	next.Definition = definitionOf(next.Target)
	if last != nil && last.Latest == next.Latest && last.Target == next.Target && last.Definition == next.Definition {
		return last
	}
	if last != nil {
		recalled := slices.Clone(last.Recalled)
		if !last.Proven || next.Undoing() {
			recalled = append(recalled, last.Target)
		}
		recalled = slices.DeleteFunc(recalled, func(version string) bool { return version == next.Target })
		next.Recalled = recalled[max(len(recalled)-maxRecalled, 0):]
	}
	next.ID, next.StartedAt = names.ID(string(promise.UID), promise.ResourceVersion), metav1.NewTime(now).Rfc3339Copy()
	if next.Proven = next.Previous == "" || next.Previous == next.Target; last == nil && next.Previous == "" {
		next.Phase, next.Message = api.RolloutComplete, completion(next)
	}
	return next
}

// Admission is what a binding's annotation says.
type Admission struct {
	// Rollout is an id, so that one from an earlier rollout means nothing.
	Rollout string      `json:"rollout"`
	At      metav1.Time `json:"at"`
	Ailing  bool        `json:"ailing,omitempty"`
}

// AdmissionOf gives a binding's latest, which may be from an earlier rollout. It is zero if there is none.
func AdmissionOf(binding *api.ResourceBinding) (admission Admission) {
	if written := binding.Annotations[api.AdmittedAnnotation]; written != "" {
		// One that cannot be read admits nothing.
		_ = json.Unmarshal([]byte(written), &admission)
	}
	return admission
}

// Admit writes an admission on a binding.
func Admit(binding *api.ResourceBinding, admission Admission) {
	encoded, _ := json.Marshal(admission) //nolint:errchkjson // Strings and a time always encode.
	metav1.SetMetaDataAnnotation(&binding.ObjectMeta, api.AdmittedAnnotation, string(encoded))
}

// Version is the one for a request that follows latest. ran is the one that it last started at, if any, and exists tells whether a version has a revision.
func Version(promise *api.Promise, binding *api.ResourceBinding, ran string, exists func(version string) bool) string {
	status := promise.Status.Troth.Rollout
	switch {
	case promise.Spec.Rollout == nil:
		return promise.CurrentVersion()
	case status == nil || status.Latest != promise.CurrentVersion():
		// Nothing starts until the Promise's controller has seen the change.
		return cmp.Or(ran, promise.CurrentVersion())
	case status.Phase == api.RolloutComplete || AdmissionOf(binding).Rollout == status.ID:
		return status.Target
	case ran != "":
		return ran
	case !status.Proven && exists(status.Previous):
		return status.Previous
	}
	return status.Target
}
