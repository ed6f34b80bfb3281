package v1alpha1

import "k8s.io/apimachinery/pkg/runtime"

// Conversion turns a request at one version of a Promise's API into one at another. Fields that it does not mention carry over.
type Conversion struct {
	// From names a version of the API.
	// +kubebuilder:validation:MaxLength=63
	From string `json:"from"`
	// To names another. The way back needs an entry of its own.
	// +kubebuilder:validation:MaxLength=63
	To string `json:"to"`
	// Set is a template of fields at the version To. Its `${...}` expressions read `request`, at the version From.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	Set *runtime.RawExtension `json:"set,omitempty"`
	// Remove lists fields that must not carry over, such as status.url. Those that To's schema lacks never do.
	// +kubebuilder:validation:MaxItems=256
	// +optional
	Remove []string `json:"remove,omitempty"`
}

// StorageMigratedCondition says, on a Promise whose API has several versions, whether all requests are stored at the storage version.
const StorageMigratedCondition = "StorageMigrated"

// ConversionFailedReason is that of Ready on a request that cannot be given to its pipelines at the version that they read.
const ConversionFailedReason = "ConversionFailed"
