// Package v1alpha1 holds the kinds of platform.kratix.io/v1alpha1: the fields
// that Kratix defines, with the same meaning, plus optional fields of Troth's.
//
// +kubebuilder:object:generate=true
// +groupName=platform.kratix.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of this package's kinds.
var GroupVersion = schema.GroupVersion{Group: "platform.kratix.io", Version: "v1alpha1"}

// Kinds that other objects refer to by name.
const (
	PromiseKind          = "Promise"
	PromiseReleaseKind   = "PromiseRelease"
	DryRunKind           = "DryRun"
	PipelineKind         = "Pipeline"
	WorkKind             = "Work"
	DestinationKind      = "Destination"
	GitStateStoreKind    = "GitStateStore"
	BucketStateStoreKind = "BucketStateStore"
)

// AddToScheme registers this package's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&Promise{}, &PromiseList{},
		&PromiseRevision{}, &PromiseRevisionList{},
		&PromiseRelease{}, &PromiseReleaseList{},
		&ResourceBinding{}, &ResourceBindingList{},
		&HealthRecord{}, &HealthRecordList{},
		&DryRun{}, &DryRunList{},
		&Destination{}, &DestinationList{},
		&GitStateStore{}, &GitStateStoreList{},
		&BucketStateStore{}, &BucketStateStoreList{},
		&Work{}, &WorkList{},
		&WorkPlacement{}, &WorkPlacementList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
