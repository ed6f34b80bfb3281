// Package schedule decides which Destinations receive the groups of a Work. It
// does no I/O, and the same fleet always gives the same decision.
package schedule

import (
	"k8s.io/apimachinery/pkg/labels"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Wanted merges a group's selectors into the labels that a Destination must have.
func Wanted(group *api.WorkloadGroup) labels.Set {
	wanted, ranks := labels.Set{}, map[string]int{}
	for _, selector := range group.DestinationSelectors {
		rank := precedence(selector.Source)
		for key, value := range selector.MatchLabels {
			if rank > ranks[key] {
				wanted[key], ranks[key] = value, rank
			}
		}
	}
	return wanted
}

func precedence(source string) int {
	switch source {
	case api.SourcePromise:
		return 3
	case api.SourcePromiseWorkflow:
		return 2
	default:
		return 1
	}
}
