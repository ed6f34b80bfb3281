package v1alpha1

// Annotations that make a deletion safer.
const (
	// ProtectedAnnotation, with any value but "false", refuses the deletion of a request or a Promise.
	ProtectedAnnotation = "troth.dev/protected"
	// KeepAnnotation, on a request, adds to its Promise's spec.deletion.keep, with commas between the entries.
	KeepAnnotation = "troth.dev/keep"
	// KeptAnnotation marks an object on a worker that Troth does not delete.
	KeptAnnotation = "troth.dev/kept"
	// DependsOnAnnotation, on a request, names others in its namespace as PROMISE/NAME, with commas. They go only after it has.
	DependsOnAnnotation = "troth.dev/depends-on"
)

// KeepAll stands for every kind in a list of those to keep.
const KeepAll = "all"

// InvalidAnnotationReason is that of Ready on a request with an annotation of Troth's that cannot be read.
const InvalidAnnotationReason = "InvalidAnnotation"

// IsProtected reads ProtectedAnnotation.
func IsProtected(annotations map[string]string) bool {
	value, set := annotations[ProtectedAnnotation]
	return set && value != "false"
}

// DeletionPolicy says what becomes of a request's objects.
type DeletionPolicy struct {
	// Keep lists the kinds that stay on the worker when they leave a request's output, as Kind or Kind.group, or else all.
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=317
	// +kubebuilder:validation:items:Pattern=`^(all|[A-Z][A-Za-z0-9]*([.][a-z0-9.-]+)?)$`
	// +listType=set
	// +optional
	Keep []string `json:"keep,omitempty"`
}
