package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Webhook makes a pipeline's output by asking hooks that speak the protocol of Metacontroller's CompositeController.
type Webhook struct {
	// Sync is given the request and its children on the worker, and returns the status and the children that there should be.
	Sync Hook `json:"sync"`
	// Finalize is called in place of sync once the request is being deleted, until it returns finalized.
	Finalize *Hook `json:"finalize,omitempty"`
	// Customize names other objects on the worker that sync and finalize are given.
	Customize *Hook `json:"customize,omitempty"`
	// GenerateSelector labels children controller-uid=<the request's UID>. Without it they must match the request's spec.selector, if it has one.
	GenerateSelector bool `json:"generateSelector,omitempty"`
	// ChildResources are the types of children that the hooks may return.
	ChildResources []ChildResource `json:"childResources,omitempty"`
	// ResyncPeriodSeconds calls sync at this interval even if nothing has changed.
	ResyncPeriodSeconds int32 `json:"resyncPeriodSeconds,omitempty"`
	// IgnoreStatusChanges keeps a change to the request's status alone from calling sync.
	IgnoreStatusChanges bool `json:"ignoreStatusChanges,omitempty"`
}

// Hook is an HTTP endpoint that the manager calls.
type Hook struct {
	// URL starts with http:// or https://.
	URL string `json:"url"`
	// Timeout is 10s by default.
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// CABundle holds, as PEM, the authorities to trust in place of the system's.
	CABundle string `json:"caBundle,omitempty"`
	// SecretRef names a Secret on the platform, by default in kratix-platform-system. It may hold
	// `token`, or `username` and `password`; `tls.crt` and `tls.key`; and `ca.crt`.
	SecretRef *corev1.SecretReference `json:"secretRef,omitempty"`
	// ETag sends If-None-Match, and reuses the last reply on 304 or 412.
	ETag bool `json:"etag,omitempty"`
	// Version is v1 (the default) or v2, which keys every namespaced object by namespace/name.
	Version string `json:"version,omitempty"`
	// ResponseUnmarshalMode is strict, which refuses unknown fields in a reply, or loose. The default is strict only for v2.
	ResponseUnmarshalMode string `json:"responseUnmarshalMode,omitempty"`
}

// ChildResource is one type of child.
type ChildResource struct {
	// APIVersion is the type's, such as apps/v1.
	APIVersion string `json:"apiVersion"`
	// Resource is the type's plural, such as replicasets.
	Resource string `json:"resource"`
	// UpdateStrategy says what happens when a child differs from what the hook returns.
	UpdateStrategy UpdateStrategy `json:"updateStrategy,omitzero"`
}

// UpdateStrategy says how a child is brought up to date.
type UpdateStrategy struct {
	// Method is OnDelete (the default), Recreate or InPlace.
	Method UpdateMethod `json:"method,omitempty"`
}

// UpdateMethod is a value of UpdateStrategy.Method, and of UpdateMethodAnnotation.
type UpdateMethod string

// The methods of update.
const (
	// UpdateOnDelete leaves an object that exists as it is.
	UpdateOnDelete UpdateMethod = "OnDelete"
	// UpdateRecreate deletes an object that differs, and creates it again.
	UpdateRecreate UpdateMethod = "Recreate"
	// UpdateInPlace changes an object that differs.
	UpdateInPlace UpdateMethod = "InPlace"
)
