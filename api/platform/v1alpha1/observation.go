package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Observation asks a Destination's agent about objects on its worker. It has a kind or a resource.
type Observation struct {
	// ID names the answer, and is unique in its group.
	ID string `json:"id"`
	// APIVersion is the objects'.
	APIVersion string `json:"apiVersion"`
	// Kind is the objects'.
	// +optional
	Kind string `json:"kind,omitempty"`
	// Resource is the plural of their kind.
	// +optional
	Resource string `json:"resource,omitempty"`
	// Own keeps to the objects of this group, with those that have left its files and are not yet gone.
	// +optional
	Own bool `json:"own,omitempty"`
	// Namespace keeps to one namespace. A kind that has none ignores it.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// NamespaceSelector keeps to namespaces with these labels.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Names keeps to objects with these names.
	// +optional
	Names []string `json:"names,omitempty"`
	// Selector keeps to objects with these labels.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// Whole reports every field.
	// +optional
	Whole bool `json:"whole,omitempty"`
	// Fields are JSON pointers, through maps only, to what is reported beside the kind, namespace and name.
	// +optional
	Fields []string `json:"fields,omitempty"`
	// SecretKeys are the keys of a Secret's data that are reported, encrypted for the platform. No other ever is.
	// +optional
	SecretKeys []string `json:"secretKeys,omitempty"`
}
