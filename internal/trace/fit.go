package trace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/schedule"
)

// Judge says why a Destination matches a group of a Work, or does not. The verdict is the scheduler's own.
func Judge(work *api.Work, group *api.WorkloadGroup, destination *api.Destination) Candidate {
	obstacle, wanted := schedule.Fit(work, group, destination), schedule.Wanted(group)
	candidate := Candidate{Destination: destination.Name, Matches: obstacle == schedule.NoObstacle, Obstacle: obstacle}
	switch obstacle {
	case schedule.NoObstacle:
		candidate.Message = "has " + wanted.String()
		if work.Labels[api.DryRunLabel] == "true" {
			candidate.Message = "is for dry runs"
		} else if expressions := schedule.Expressions(group); len(expressions) > 0 {
			candidate.Message = "meets " + schedule.Describe(wanted, expressions...)
		} else if len(wanted) == 0 {
			candidate.Message = "takes output that has no selectors"
		}
		if work.Spec.ResourceName != "" {
			candidate.Limit = limitOf(destination)
		}
	case schedule.NamespaceBarred:
		candidate.Message, candidate.distance = fmt.Sprintf("does not allow namespace %s (spec.allowedNamespaces)", schedule.Tenant(work)), 1
	case schedule.Strict:
		candidate.Message, candidate.distance = "takes only output that selects it (spec.strictMatchLabels)", 2
	case schedule.LabelMismatch:
		var differences []string
		for _, key := range slices.Sorted(maps.Keys(wanted)) {
			if value, has := destination.Labels[key]; !has {
				differences = append(differences, "has no label "+key)
			} else if value != wanted[key] {
				differences = append(differences, fmt.Sprintf("has %s=%s, not %s", key, value, wanted[key]))
			}
		}
		for _, expression := range schedule.Expressions(group) {
			if !schedule.Holds(expression, destination.Labels) {
				differences = append(differences, "does not meet "+schedule.Describe(nil, expression))
			}
		}
		candidate.Message, candidate.distance = strings.Join(differences, "; "), 1+len(differences)
	case schedule.DryRunMismatch:
		candidate.Message, candidate.distance = "is not for dry runs", 3+len(wanted)
		if destination.Labels[api.DryRunLabel] == "true" {
			candidate.Message = "is only for dry runs"
		}
	case schedule.Leaving:
		candidate.Message, candidate.distance = "is being deleted", 3+len(wanted)
	}
	return candidate
}

func byDistance(a, b Candidate) int {
	return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.Destination, b.Destination))
}

// wantsOf says where each of the labels that count came from.
func wantsOf(group *api.WorkloadGroup) (wants []Want) {
	wanted := schedule.Wanted(group)
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		at := slices.IndexFunc(group.DestinationSelectors, func(selector api.SourcedSelector) bool {
			value, has := selector.MatchLabels[key]
			return has && value == wanted[key]
		})
		wants = append(wants, Want{key, wanted[key], group.DestinationSelectors[at].Source})
	}
	return wants
}
