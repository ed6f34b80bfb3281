package promise

import (
	"fmt"
	"slices"
	"strings"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/controllers/workflow"
)

const unfulfilledReason = "RequirementsNotFulfilled"

// observed is what a Promise's status depends on, beside its workflow.
type observed struct {
	paused bool
	// crd is the one that is served, if any.
	crd *crd
	// blocked says why the Promise is not installed. It is zero once it is.
	blocked loop.Verdict
	// dependencies is their Work as it was just written, which the cache may not show yet.
	dependencies *api.Work
	requirements []api.RequiredPromiseStatus
	dependants   []api.Dependant
}

// withDependencies puts the dependencies' Work in the place of the cache's copy.
func (o observed) withDependencies(works []api.Work) []api.Work {
	if o.dependencies == nil {
		return works
	}
	return append(slices.DeleteFunc(slices.Clone(works), func(cached api.Work) bool { return cached.Name == o.dependencies.Name }), *o.dependencies)
}

// summarize sets all but Ready, and gives that.
func summarize(s *workflow.Subject, standing workflow.Standing, seen observed) loop.Verdict {
	blocked := seen.blocked != loop.Verdict{}
	ready := s.Assess(standing, seen.paused, seen.blocked)
	unmet := noteRequirements(s, seen.requirements)
	if s.SetField("requiredBy", nil); len(seen.dependants) > 0 {
		s.SetField("requiredBy", seen.dependants)
	}

	available := loop.True("PromiseAvailable", "Ready to fulfil resource requests")
	unavailable := loop.False(api.PromiseUnavailableReason, "Cannot fulfil resource requests")
	switch {
	case seen.paused:
		available = loop.False(api.PausedReconciliationReason, "Paused")
	case blocked:
		available, ready = unavailable, seen.blocked
	case workflow.Phase(&s.Status) == api.PipelineSuspended:
		available = loop.False(api.WorkflowSuspendedReason, "Suspended")
	case !standing.Done:
		available = unavailable
	case unmet != "" && seen.crd != nil:
		available, ready = unavailable, loop.False(unfulfilledReason, unmet)
		s.Set(api.ReconciledCondition, loop.Unknown(unfulfilledReason, "Pending"))
	}
	noteAvailability(s, available, seen.crd)
	noteMigration(s, seen.crd)
	return ready
}

func noteMigration(s *workflow.Subject, served *crd) {
	if served == nil {
		return
	}
	if standing := conversion.Standing(served); standing == (loop.Verdict{}) {
		apimeta.RemoveStatusCondition(&s.Status.Conditions, api.StorageMigratedCondition)
	} else if s.Set(api.StorageMigratedCondition, standing) {
		s.Announce(standing)
	}
}

// noteRequirements gives a sentence on those that are unmet, if any.
func noteRequirements(s *workflow.Subject, requirements []api.RequiredPromiseStatus) string {
	if len(requirements) == 0 {
		s.SetField("requiredPromises", nil)
		apimeta.RemoveStatusCondition(&s.Status.Conditions, api.RequirementsFulfilledCondition)
		return ""
	}
	var unmet []string
	reason := "RequirementsNotAvailable"
	for _, one := range requirements {
		if one.State != installed {
			unmet = append(unmet, fmt.Sprintf("%s (%s)", strings.TrimSpace(one.Name+" "+one.Version), strings.TrimPrefix(one.State, "Requirement ")))
		}
		if one.State == notInstalled || one.State == wrongVersion {
			reason = "RequirementsNotInstalled"
		}
	}
	s.SetField("requiredPromises", requirements)
	if len(unmet) == 0 {
		s.Set(api.RequirementsFulfilledCondition, loop.True("RequirementsInstalled", "Requirements fulfilled"))
		return ""
	}
	s.Set(api.RequirementsFulfilledCondition, loop.False(reason, "Requirements not fulfilled"))
	return "It requires other Promises: " + strings.Join(unmet, ", ")
}

// noteAvailability sets the summary, which Kratix keeps both at the top of the status and under kratix.
func noteAvailability(s *workflow.Subject, available loop.Verdict, served *crd) {
	summary := &s.Status.Kratix.PromiseSummary
	summary.Status, summary.Version = api.PromiseUnavailable, s.Object.GetLabels()[api.PromiseVersionLabel]
	if news := s.Set(api.AvailableCondition, available); available.Holds() {
		summary.Status = api.PromiseAvailable
		if news {
			summary.LastAvailableTime = new(metav1.Now().Rfc3339Copy())
		}
	}
	if served != nil {
		summary.Kind, summary.APIVersion = served.Spec.Names.Kind, strings.ToLower(definition.Resource(served).GroupVersion().String())
	}
	for key, value := range map[string]string{"status": summary.Status, "version": summary.Version, "kind": summary.Kind, "apiVersion": summary.APIVersion} {
		if s.SetField(key, nil); value != "" {
			s.SetField(key, value)
		}
	}
	if summary.LastAvailableTime != nil {
		s.SetField("lastAvailableTime", summary.LastAvailableTime)
	}
}
