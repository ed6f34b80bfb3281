package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Annotations of rollouts.
const (
	// UndoAnnotation, on a Promise, names a version whose rollout is undone.
	UndoAnnotation = "troth.dev/undo"
	// AdmittedAnnotation, on a ResourceBinding, says that a rollout has reached its request.
	AdmittedAnnotation = "troth.dev/admitted"
	// AllowBreakingAnnotation, on a Promise, names a version whose schema may break stored requests.
	AllowBreakingAnnotation = "troth.dev/allow-breaking-schema"
)

// Rollout has a new version reach a few requests and Destinations at a time.
type Rollout struct {
	// BatchSize is how many move at once: a number, or a percentage of all, rounded up. The default is 25%.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')",message="must be at least 1, or a percentage from 1% to 100%"
	// +kubebuilder:validation:MaxLength=4
	// +optional
	BatchSize *intstr.IntOrString `json:"batchSize,omitempty"`
	// Waves go in order, each in batches of its own. What no wave selects comes last.
	// +kubebuilder:validation:MaxItems=32
	// +listType=atomic
	// +optional
	Waves []Wave `json:"waves,omitempty"`
	// MinReadySeconds is the soak time: how long the rollout waits, with no halt, after each batch is ready.
	// +kubebuilder:validation:Minimum=0
	// +optional
	MinReadySeconds int32 `json:"minReadySeconds,omitempty"`
	// MaxFailures is how many may fail before the rollout halts: a number, or a percentage of all, rounded down. The default is 0.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : self.matches('^([1-9]?[0-9]|100)%$')",message="must be at least 0, or a percentage from 0% to 100%"
	// +kubebuilder:validation:MaxLength=4
	// +optional
	MaxFailures *intstr.IntOrString `json:"maxFailures,omitempty"`
	// ProgressDeadlineSeconds is how long one that has moved may take to get ready before it counts as failed. The default is 600.
	// +kubebuilder:validation:Minimum=1
	// +optional
	ProgressDeadlineSeconds int32 `json:"progressDeadlineSeconds,omitempty"`
	// Paused keeps the next batch from starting.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Wave is a part of a rollout. A request belongs to the first wave whose selectors all match.
//
// +kubebuilder:validation:XValidation:rule="has(self.requestSelector) || has(self.destinationSelector)",message="give a requestSelector, a destinationSelector or both"
type Wave struct {
	// Name is shown in the status.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// RequestSelector matches requests by their labels.
	// +optional
	RequestSelector *metav1.LabelSelector `json:"requestSelector,omitempty"`
	// DestinationSelector matches Destinations by their labels, and the requests that are only on such Destinations.
	// +optional
	DestinationSelector *metav1.LabelSelector `json:"destinationSelector,omitempty"`
}

// RolloutPhase is where a rollout stands.
type RolloutPhase string

// The phases of a rollout.
const (
	// RolloutProgressing means that a batch is under way, or soaks.
	RolloutProgressing RolloutPhase = "Progressing"
	// RolloutPaused means that no batch starts until the pause ends.
	RolloutPaused RolloutPhase = "Paused"
	// RolloutHalted means that more have failed than may.
	RolloutHalted RolloutPhase = "Halted"
	// RolloutWaiting means that all which can move have, and that the others cannot move or are not healthy.
	RolloutWaiting RolloutPhase = "Waiting"
	// RolloutComplete means that all were ready at the target.
	RolloutComplete RolloutPhase = "Complete"
)

// Reasons of Ready on a Promise whose rollout is not complete.
const (
	RollingOutReason    = "RollingOut"
	RolloutHaltedReason = "RolloutHalted"
)

// RolloutStatus is the state of a Promise's latest rollout.
type RolloutStatus struct {
	// ID tells this rollout from earlier ones.
	ID string `json:"id"`
	// Latest is the Promise's version.
	Latest string `json:"latest"`
	// Target is the version that is rolled out. It differs from latest in an undo.
	Target string `json:"target"`
	// Definition is a hash of the target's spec.
	Definition string `json:"definition"`
	// Previous is the version that an undo goes back to.
	// +optional
	Previous string `json:"previous,omitempty"`
	// Recalled are the last 8 versions that were undone, or replaced before they had passed. What is at one moves first.
	// +optional
	Recalled []string `json:"recalled,omitempty"`
	// Proven is true once the target has passed all its batches, and so is what a new request starts at.
	// +optional
	Proven bool `json:"proven,omitempty"`
	// StartedAt is when this rollout began.
	StartedAt metav1.Time `json:"startedAt"`
	// SoakingSince is when the last batch was first ready.
	// +optional
	SoakingSince *metav1.Time `json:"soakingSince,omitempty"`
	// Phase is Progressing, Paused, Halted, Waiting or Complete.
	Phase RolloutPhase `json:"phase"`
	// Message says what it waits for, or why it has halted.
	// +optional
	Message string `json:"message,omitempty"`
	// Wave names the one that is under way.
	// +optional
	Wave string `json:"wave,omitempty"`
	// Requests counts those that follow latest.
	// +optional
	Requests RolloutCount `json:"requests,omitzero"`
	// Destinations counts those that have the Promise's dependencies.
	// +optional
	Destinations RolloutCount `json:"destinations,omitzero"`
	// Failures lists up to 20 that have moved and failed.
	// +optional
	Failures []RolloutIssue `json:"failures,omitempty"`
	// PassedOver lists up to 20 that cannot move, or that were failing before they moved.
	// +optional
	PassedOver []RolloutIssue `json:"passedOver,omitempty"`
	// Admitted are the Destinations that it has reached.
	// +optional
	Admitted []AdmittedDestination `json:"admitted,omitempty"`
}

// Undoing reports whether the rollout takes a version back.
func (r *RolloutStatus) Undoing() bool { return r.Target != r.Latest }

// RolloutCount counts requests or Destinations.
type RolloutCount struct {
	// Total is how many the rollout is for.
	Total int32 `json:"total"`
	// Updated is how many of them have moved to the target.
	Updated int32 `json:"updated"`
	// Ready is how many of those are ready there.
	Ready int32 `json:"ready"`
	// Failed is how many of those have failed there.
	Failed int32 `json:"failed"`
}

// RolloutIssue is what is wrong with one request or Destination.
type RolloutIssue struct {
	// Kind is Request or Destination.
	Kind string `json:"kind"`
	// Name is a request's namespace/name, or a Destination's name.
	Name string `json:"name"`
	// Message gives the cause.
	Message string `json:"message"`
}

// AdmittedDestination is a Destination that may have the target's dependencies.
type AdmittedDestination struct {
	// Name is the Destination's.
	Name string `json:"name"`
	// Ready is true while it is ready with them.
	// +optional
	Ready bool `json:"ready,omitempty"`
	// Since is when it was admitted, or when that last changed.
	Since metav1.Time `json:"since"`
	// Ailing is true if its dependencies were failing before.
	// +optional
	Ailing bool `json:"ailing,omitempty"`
}

// EarlierOutput is what a dependency's Work held before, for the Destinations that a rollout has yet to reach.
type EarlierOutput struct {
	// Definition is a hash of the Promise's spec that made it.
	// +optional
	Definition string `json:"definition,omitempty"`
	// WorkloadGroups have all their files in Chunks.
	// +optional
	WorkloadGroups []WorkloadGroup `json:"workloadGroups,omitempty"`
}
