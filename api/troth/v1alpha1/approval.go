package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Approval lets one generation of a request in its namespace go ahead. Creating one takes the verb approve on the
// request's Promise. It is deleted with its request.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Promise,type=string,JSONPath=`.spec.promise`
// +kubebuilder:printcolumn:name=Request,type=string,JSONPath=`.spec.request`
// +kubebuilder:printcolumn:name=Generation,type=integer,JSONPath=`.spec.generation`
// +kubebuilder:printcolumn:name=Approver,type=string,JSONPath=`.spec.approver`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Approval struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="spec is immutable"
	Spec ApprovalSpec `json:"spec"`
}

// ApprovalList is a list of Approvals.
//
// +kubebuilder:object:root=true
type ApprovalList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Approval `json:"items"`
}

// ApprovalSpec says what is approved, and by whom.
type ApprovalSpec struct {
	// Promise is the request's.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Promise string `json:"promise"`
	// Request is its name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Request string `json:"request"`
	// UID is its UID.
	UID types.UID `json:"uid"`
	// Generation is the one that is approved.
	Generation int64 `json:"generation"`
	// Digest is its status.troth.approval.digest.
	// +kubebuilder:validation:MaxLength=64
	Digest string `json:"digest"`
	// Approver must be the user who creates the Approval.
	// +kubebuilder:validation:MaxLength=1024
	Approver string `json:"approver"`
}
