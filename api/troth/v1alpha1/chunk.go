package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Chunk holds a piece of output that is too large to fit in its Work. Its name
// is a hash of the Work's name and the data.
//
// +kubebuilder:object:root=true
type Chunk struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Data is a piece of a gzipped tar archive.
	// +kubebuilder:validation:MaxLength=1048576
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="data is immutable"
	Data []byte `json:"data"`
}

// ChunkList is a list of Chunks.
//
// +kubebuilder:object:root=true
type ChunkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Chunk `json:"items"`
}
