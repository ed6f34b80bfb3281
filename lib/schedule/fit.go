package schedule

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Obstacle is why output may not go to a Destination.
type Obstacle string

// The obstacles, in the order in which they are looked for.
const (
	// NoObstacle means that the output may go there.
	NoObstacle Obstacle = ""
	// Leaving means that the Destination is being deleted.
	Leaving Obstacle = "Deleting"
	// DryRunMismatch means that one of the two is for dry runs, and the other is not.
	DryRunMismatch Obstacle = "DryRunMismatch"
	// Strict means that the output has no selectors, and the Destination has strictMatchLabels.
	Strict Obstacle = "StrictMatchLabels"
	// LabelMismatch means that the Destination lacks a label that the output wants.
	LabelMismatch Obstacle = "LabelMismatch"
	// NamespaceBarred means that the Destination does not allow the request's namespace.
	NamespaceBarred Obstacle = "NamespaceNotAllowed"
)

// Fit says what keeps a Destination from matching a group. A placement policy chooses among those that do.
func Fit(work *api.Work, group *api.WorkloadGroup, destination *api.Destination) Obstacle {
	return demandOf(work, group).fit(destination)
}

// demand is what a group asks of a Destination.
type demand struct {
	labels      labels.Set
	expressions []metav1.LabelSelectorRequirement
	dryRun      bool
	tenant      string
}

// demandOf leaves out a dry run's selectors.
func demandOf(work *api.Work, group *api.WorkloadGroup) demand {
	if isDryRun(work) {
		return demand{labels: labels.Set{api.DryRunLabel: "true"}, dryRun: true, tenant: Tenant(work)}
	}
	return demand{labels: Wanted(group), expressions: Expressions(group), tenant: Tenant(work)}
}

func isDryRun(work *api.Work) bool { return work.Labels[api.DryRunLabel] == "true" }

func (d demand) fit(destination *api.Destination) Obstacle {
	has := labels.Set(destination.Labels)
	switch {
	case destination.DeletionTimestamp != nil:
		return Leaving
	case (has[api.DryRunLabel] == "true") != d.dryRun:
		return DryRunMismatch
	case len(d.labels)+len(d.expressions) == 0 && destination.Spec.StrictMatchLabels && len(has) > 0:
		return Strict
	case !labels.SelectorFromValidatedSet(d.labels).Matches(has),
		slices.ContainsFunc(d.expressions, func(expression metav1.LabelSelectorRequirement) bool { return !Holds(expression, has) }):
		return LabelMismatch
	case !Admits(destination, d.tenant):
		return NamespaceBarred
	}
	return NoObstacle
}

// misplaces is true of a Destination that has gone, which is nil, or no longer matches. A barred namespace is its placement's to report.
func (d demand) misplaces(destination *api.Destination) bool {
	return destination == nil || !slices.Contains([]Obstacle{NoObstacle, NamespaceBarred}, d.fit(destination))
}

// Cordoned reports whether a Destination takes no further requests.
func Cordoned(destination *api.Destination) bool {
	return destination.Spec.Unschedulable || destination.Spec.Drain != nil
}
