package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AwaitingApprovalReason is that of Ready on a request that is held until it is approved.
const AwaitingApprovalReason = "AwaitingApproval"

// ClearedAnnotation is on a Work, and holds digests of the last spec that was free to run, which needs no approval again.
const ClearedAnnotation = "troth.dev/cleared"

// ApprovalPolicy holds requests until someone approves them.
type ApprovalPolicy struct {
	// When is a CEL condition on the variable request, which has the spec, the name and the namespace. The default is true.
	// +kubebuilder:validation:MaxLength=4096
	// +optional
	When string `json:"when,omitempty"`
	// Message tells requesters why, or whom to ask.
	// +kubebuilder:validation:MaxLength=512
	// +optional
	Message string `json:"message,omitempty"`
}

// ApprovalStatus is shown on a request that needs an approval, or has one. Only an Approval counts.
type ApprovalStatus struct {
	// Generation is the request's.
	Generation int64 `json:"generation"`
	// Digest changes with its spec. An Approval must quote it.
	Digest string `json:"digest"`
	// Approver is the user who approved it. It is absent until someone has.
	// +optional
	Approver string `json:"approver,omitempty"`
	// ApprovedAt is when.
	// +optional
	ApprovedAt *metav1.Time `json:"approvedAt,omitempty"`
}
