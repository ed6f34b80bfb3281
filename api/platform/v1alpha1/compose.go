package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Composition makes a pipeline's output from templates. Text in it may hold CEL expressions, written `${...}`.
type Composition struct {
	// Resources are published in the order that their references to each other imply.
	Resources []ComposedResource `json:"resources,omitempty"`
	// Status is a template of fields for the request's status.
	Status *runtime.RawExtension `json:"status,omitempty"`
	// DestinationSelectors add to the Promise's. Their values may refer to the request.
	DestinationSelectors []Selector `json:"destinationSelectors,omitempty"`
	// ConnectionDetails are published as a Secret beside the request.
	ConnectionDetails *ConnectionDetails `json:"connectionDetails,omitempty"`
}

// ComposedResource is an object to make, or one to read. It has a template or an externalRef.
type ComposedResource struct {
	// ID names the resource in expressions, and its file, <id>.yaml.
	ID string `json:"id"`
	// Template is the object.
	Template *runtime.RawExtension `json:"template,omitempty"`
	// ExternalRef reads what is already on the worker, and changes nothing.
	ExternalRef *ExternalRef `json:"externalRef,omitempty"`
	// IncludeWhen must all be true, or the resource is left out, with those that refer to it.
	IncludeWhen []string `json:"includeWhen,omitempty"`
	// ReadyWhen must all be true of the object on the worker. With none, it is ready when the agent finds it healthy.
	ReadyWhen []string `json:"readyWhen,omitempty"`
	// ForEach makes one object for each combination of items. Each entry maps one variable to a list.
	ForEach []map[string]string `json:"forEach,omitempty"`
}

// ExternalRef picks objects on the worker.
type ExternalRef struct {
	// APIVersion is the objects'.
	APIVersion string `json:"apiVersion"`
	// Kind is the objects'.
	Kind string `json:"kind"`
	// Metadata has a name, for one object, or a selector, for a list.
	Metadata ExternalRefMetadata `json:"metadata"`
}

// ExternalRefMetadata says which objects of a kind are meant.
type ExternalRefMetadata struct {
	// Name picks one object.
	Name string `json:"name,omitempty"`
	// Namespace is the request's by default.
	Namespace string `json:"namespace,omitempty"`
	// Selector picks a list of objects.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}

// ConnectionDetails are the only place where an expression may read a Secret's values.
type ConnectionDetails struct {
	// SecretName is <request>-connection by default. It may refer to the request.
	SecretName string `json:"secretName,omitempty"`
	// Data maps each key of the Secret to its text.
	Data map[string]string `json:"data,omitempty"`
}
