// Package v1alpha1 holds the kinds of platform.troth.dev/v1alpha1, which Kratix does not have.
//
// +kubebuilder:object:generate=true
// +groupName=platform.troth.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "platform.troth.dev", Version: "v1alpha1"}

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &PlacementReport{}, &PlacementReportList{}, &Chunk{}, &ChunkList{}, &Approval{}, &ApprovalList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
