package request

import (
	"cmp"
	"strings"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
)

// Reasons that a Verdict has beside those of a status.
const (
	// PendingReason means that the status is about an earlier state of the object.
	PendingReason = "Pending"
	// OwnConditionReason means that all is delivered, and a Ready condition that a pipeline wrote is not True.
	OwnConditionReason = "PipelineNotReady"
)

// Verdict says whether a subject is ready as it now stands.
type Verdict struct {
	Ready bool `json:"ready"`
	// Readiness is False if something has failed, and Unknown while it is on its way or held back.
	Readiness metav1.ConditionStatus `json:"readiness"`
	Reason    string                 `json:"reason"`
	Message   string                 `json:"message"`
	// Since is when it became ready or ceased to be, or when it was deleted.
	Since time.Time `json:"since,omitzero"`
}

// Summary is a line in a list of requests.
type Summary struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
	// Ref is KIND/NAME, as commands take it.
	Ref     string `json:"ref"`
	Promise string `json:"promise,omitempty"`
	// Version is that of the Promise which its workflow last started from.
	Version string `json:"version,omitempty"`
	Verdict
	Destinations []string  `json:"destinations,omitempty"`
	Created      time.Time `json:"created,omitzero"`
	Deleting     bool      `json:"deleting,omitempty"`
}

// Summary sums the subject up.
func (s *Subject) Summary() Summary {
	summary := Summary{
		APIVersion: s.Object.GetAPIVersion(), Kind: s.Kind.Kind, Namespace: s.Namespace, Name: s.Name, Ref: s.Ref(),
		Promise: s.Owner().Promise, Version: s.Status.Troth.Workflow.Version, Verdict: s.Verdict(),
		Created: s.Object.GetCreationTimestamp().UTC(), Deleting: s.Deleting(),
	}
	if s.IsPromise() {
		summary.Version = s.Object.GetLabels()[api.PromiseVersionLabel]
	}
	if summary.Version == api.VersionNotSet {
		summary.Version = ""
	}
	for _, delivery := range s.Status.Troth.Destinations {
		if delivery.Name != "" {
			summary.Destinations = append(summary.Destinations, delivery.Name)
		}
	}
	return summary
}

// Verdict is the status's, unless that is out of date or a pipeline objects.
func (s *Subject) Verdict() Verdict {
	ready, own := s.Status.Troth.Ready, apimeta.FindStatusCondition(s.Status.Conditions, meta.ReadyCondition)
	verdict := Verdict{Readiness: metav1.ConditionUnknown, Reason: PendingReason}
	switch {
	case s.Deleting() && !kube.Held(s.Object):
		// The platform has let go, and no longer writes the status.
		verdict.Reason, verdict.Message = api.DeletingReason, "Its deletion is held by the finalizer "+strings.Join(s.OtherFinalizers(), ", ")
	case ready == nil:
		verdict.Message, verdict.Since = "The platform has not seen it yet", s.Object.GetCreationTimestamp().UTC()
	case ready.ObservedGeneration != s.Object.GetGeneration() || s.steeredSince(ready):
		verdict.Message = "The platform has not seen the last change yet"
	case ready.Status == metav1.ConditionTrue && own != nil && own.Status != metav1.ConditionTrue:
		verdict = Verdict{false, own.Status, OwnConditionReason, "Its pipeline says that it is not ready: " + cmp.Or(own.Message, own.Reason), own.LastTransitionTime.UTC()}
	default:
		verdict = Verdict{ready.Status == metav1.ConditionTrue, ready.Status, ready.Reason, ready.Message, ready.LastTransitionTime.UTC()}
	}
	if s.Deleting() {
		verdict.Since = s.Object.GetDeletionTimestamp().UTC()
	}
	return verdict
}

// OtherFinalizers are those that the platform does not remove.
func (s *Subject) OtherFinalizers() []string {
	others := &metav1.ObjectMeta{Finalizers: s.Object.GetFinalizers()}
	kube.Release(others)
	return others.Finalizers
}

// Holds reports whether the subject is ready.
func (v Verdict) Holds() bool { return v.Ready }

// Halted reports whether nothing more happens until someone acts.
func (s *Subject) Halted() bool {
	switch s.Verdict().Reason {
	case api.PipelineFailedReason, api.InvalidPromiseReason, api.PausedReason, api.InvalidAnnotationReason:
		return true
	case api.SuspendedReason:
		return s.Current() != nil && s.Current().NextRetryAt == nil
	}
	return false
}
