package schedule

import (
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

// Fit says what keeps Plan from choosing a Destination for a group.
func Fit(work *api.Work, group *api.WorkloadGroup, destination *api.Destination) Obstacle {
	wanted, dryRun := demands(work, group)
	found := obstacle(destination, wanted, dryRun)
	if found == NoObstacle && !Admits(destination, Tenant(work)) {
		return NamespaceBarred
	}
	return found
}

// demands gives the labels that a group's Destination must have. A dry run's selectors do not count.
func demands(work *api.Work, group *api.WorkloadGroup) (wanted labels.Set, dryRun bool) {
	if work.Labels[api.DryRunLabel] == "true" {
		return labels.Set{api.DryRunLabel: "true"}, true
	}
	return Wanted(group), false
}

// matches reports whether output that wants these labels may go to destination.
func matches(destination *api.Destination, wanted labels.Set, dryRun bool) bool {
	return obstacle(destination, wanted, dryRun) == NoObstacle
}

func obstacle(destination *api.Destination, wanted labels.Set, dryRun bool) Obstacle {
	switch {
	case destination.DeletionTimestamp != nil:
		return Leaving
	case (destination.Labels[api.DryRunLabel] == "true") != dryRun:
		return DryRunMismatch
	case len(wanted) == 0 && destination.Spec.StrictMatchLabels && len(destination.Labels) > 0:
		return Strict
	case !labels.SelectorFromValidatedSet(wanted).Matches(labels.Set(destination.Labels)):
		return LabelMismatch
	}
	return NoObstacle
}
