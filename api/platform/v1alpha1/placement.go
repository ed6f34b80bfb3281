package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// Annotations of placement.
const (
	// BesideAnnotation, on a request, names another in its namespace as PROMISE/NAME. Its output goes where that one's is.
	BesideAnnotation = "troth.dev/beside"
	// MovesAnnotation, on a Work, holds as JSON the moves of its groups that are under way.
	MovesAnnotation = "troth.dev/moves"
	// ReasonsAnnotation, on a Work, holds as JSON why each of its Destinations was chosen.
	ReasonsAnnotation = "troth.dev/reasons"
)

// DrainedCondition is on a Destination while it has spec.drain.
const DrainedCondition = "Drained"

// Preference ranks the Destinations that match.
//
// +kubebuilder:validation:Enum=Healthy;LeastLoaded
type Preference string

// The preferences.
const (
	// PreferHealthy puts first those that are Ready, and whose agent, if any, is in contact.
	PreferHealthy Preference = "Healthy"
	// PreferLeastLoaded puts first those with the fewest requests, or the smallest share of their capacity if all have one.
	PreferLeastLoaded Preference = "LeastLoaded"
)

// PlacementPolicy says how the Destinations of a Promise's requests are chosen among those that match.
//
// +kubebuilder:validation:XValidation:rule="!has(self.copies) || !has(self.allMatches) || !self.allMatches",message="give either copies or allMatches"
type PlacementPolicy struct {
	// KeepTogether puts all of a request's output on the same Destinations, and otherwise has it wait.
	// +optional
	KeepTogether bool `json:"keepTogether,omitempty"`
	// Prefer is in order of importance.
	// +kubebuilder:validation:MaxItems=2
	// +listType=atomic
	// +optional
	Prefer []Preference `json:"prefer,omitempty"`
	// Copies is the number of Destinations that each request goes to. The default is 1. Lowering it removes copies.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	// +optional
	Copies int32 `json:"copies,omitempty"`
	// AllMatches puts a copy on every Destination that matches, also on later ones.
	// +optional
	AllMatches bool `json:"allMatches,omitempty"`
	// TopologyKey is a label, over whose values a request's copies are spread. A Destination without it is not chosen.
	// +kubebuilder:validation:MaxLength=317
	// +optional
	TopologyKey string `json:"topologyKey,omitempty"`
	// Movable lets a drain move requests. Their data does not move with them.
	// +optional
	Movable bool `json:"movable,omitempty"`
}

// Capacity bounds what is placed on a Destination.
type Capacity struct {
	// Requests is the most that may have output there. Lowering it moves none.
	// +kubebuilder:validation:Minimum=0
	Requests int32 `json:"requests"`
}

// Drain moves a Destination's movable requests to others, and cordons it meanwhile.
type Drain struct {
	// MaxUnavailable is how many requests may be on the move at once: a number, or a percentage of those that are left. The default is 1.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 1 : self.matches('^([1-9][0-9]?|100)%$')",message="must be at least 1, or a percentage from 1% to 100%"
	// +kubebuilder:validation:MaxLength=4
	// +optional
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// DrainStatus counts the requests that a Destination still has.
type DrainStatus struct {
	// Moving is how many are on the move.
	Moving int32 `json:"moving"`
	// Waiting is how many wait for their turn.
	Waiting int32 `json:"waiting"`
	// Staying is how many may not move, or have nowhere to go.
	Staying int32 `json:"staying"`
	// Requests lists up to 100 of those that are moving or staying.
	// +optional
	Requests []DrainedRequest `json:"requests,omitempty"`
}

// DrainedRequest is how one request fares in a drain.
type DrainedRequest struct {
	// Promise is the request's.
	Promise string `json:"promise"`
	// Name is its namespace/name.
	Name string `json:"name"`
	// Moving is false if it stays.
	Moving bool `json:"moving"`
	// Message says what its move waits for, or why it stays.
	Message string `json:"message"`
}
