package v1alpha1

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Promise publishes an API, with the pipelines that fulfil its requests and
// the dependencies that workers need for them.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=kratix
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.status`
// +kubebuilder:printcolumn:name=Kind,type=string,JSONPath=`.status.kind`
// +kubebuilder:printcolumn:name="API Version",type=string,JSONPath=`.status.apiVersion`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.status.version`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.message`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.troth.ready.status`
// +kubebuilder:printcolumn:name=Workers,type=string,JSONPath=`.status.troth.workers.summary`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Cause,type=string,priority=1,JSONPath=`.status.troth.ready.message`
// +kubebuilder:validation:XValidation:rule="oldSelf.hasValue() || size(self.metadata.name) <= 63",optionalOldSelf=true,message="metadata.name must be at most 63 characters, because it is used as a label value"
type Promise struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec PromiseSpec `json:"spec,omitempty"`
	// +kubebuilder:default={conditions:{{type:Reconciling,status:"True",reason:Progressing,message:"Waiting for the platform",lastTransitionTime:"1970-01-01T00:00:00Z"}}}
	Status PromiseStatus `json:"status,omitzero"`
}

// PromiseList is a list of Promises.
//
// +kubebuilder:object:root=true
type PromiseList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Promise `json:"items"`
}

// CurrentVersion is the value of the label kratix.io/promise-version, or not-set.
func (p *Promise) CurrentVersion() string {
	return cmp.Or(p.Labels[PromiseVersionLabel], VersionNotSet)
}

// PromiseSpec is what a Promise's author declares.
type PromiseSpec struct {
	// API is the CustomResourceDefinition that app teams request. Absent or empty means no API.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	API *runtime.RawExtension `json:"api,omitempty"`
	// Conversions convert requests between the versions of the API. The manager serves them as the CRD's conversion webhook.
	// +kubebuilder:validation:MaxItems=32
	// +optional
	Conversions []Conversion `json:"conversions,omitempty"`
	// Dependencies are objects that every matching Destination receives.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	Dependencies []runtime.RawExtension `json:"dependencies,omitempty"`
	// DestinationSelectors choose Destinations. All entries must match.
	// +optional
	DestinationSelectors []Selector `json:"destinationSelectors,omitempty"`
	// RequiredPromises must be installed and available before requests are served.
	// +optional
	RequiredPromises []RequiredPromise `json:"requiredPromises,omitempty"`
	// Workflows are the pipelines of the Promise and of its requests.
	// +optional
	Workflows Workflows `json:"workflows,omitzero"`

	Policies   `json:",inline"`
	LegacySpec `json:",inline"`
}

// Policies hold for all of a Promise's requests, whatever their version. Changing one runs no pipeline.
type Policies struct {
	// Rollout has a new version reach the requests in batches. Without it, it reaches all at once.
	// +optional
	Rollout *Rollout `json:"rollout,omitempty"`
	// Placement says how Destinations are chosen among those that match.
	// +optional
	Placement PlacementPolicy `json:"placement,omitzero"`
	// Deletion says which objects outlast their request.
	// +optional
	Deletion DeletionPolicy `json:"deletion,omitzero"`
	// Approval holds requests until someone approves them.
	// +optional
	Approval *ApprovalPolicy `json:"approval,omitempty"`
}

// LegacySpec holds the fields of the 2022 format. Each stands in for a newer one, and cannot be set beside it.
type LegacySpec struct {
	// XaasCRD is the 2022 name of api.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +optional
	XaasCRD *runtime.RawExtension `json:"xaasCrd,omitempty"`
	// XaasRequestPipeline is the 2022 form of workflows.resource.configure: images that run in order,
	// with the folders /input, /output and /metadata.
	// +optional
	XaasRequestPipeline []string `json:"xaasRequestPipeline,omitempty"`
	// ClusterSelector is the 2022 form of destinationSelectors: labels that a Destination must have.
	// +optional
	ClusterSelector map[string]string `json:"clusterSelector,omitempty"`
	// WorkerClusterResources is the 2022 name of dependencies.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	WorkerClusterResources []runtime.RawExtension `json:"workerClusterResources,omitempty"`
}

// Selector matches Destinations by their labels.
type Selector struct {
	// MatchLabels are pairs that a Destination must all have.
	// +optional
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
	// MatchExpressions must all hold too.
	// +kubebuilder:validation:MaxItems=64
	// +optional
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
}

// RequiredPromise names a Promise that another depends on.
type RequiredPromise struct {
	// Name is the Promise's.
	// +optional
	Name string `json:"name,omitempty"`
	// Version must be that of one of its revisions. Empty accepts any.
	// +optional
	Version string `json:"version,omitempty"`
}

// Workflows holds a Promise's pipelines.
type Workflows struct {
	// Promise workflows run for the Promise itself. Their output goes to every matching Destination.
	// +optional
	Promise WorkflowActions `json:"promise,omitzero"`
	// Resource workflows run for each request. Their output goes to one matching Destination.
	// +optional
	Resource WorkflowActions `json:"resource,omitzero"`
	// Config applies to all the workflows.
	// +optional
	Config WorkflowConfig `json:"config,omitzero"`
}

// WorkflowActions holds Pipelines as they were written, so that a malformed
// one can be stored, reported on and corrected.
type WorkflowActions struct {
	// Configure pipelines run in order when the object is created or changed.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	Configure []runtime.RawExtension `json:"configure,omitempty"`
	// Delete pipelines run before the object's output is removed. Only the first one runs.
	// +kubebuilder:validation:items:XPreserveUnknownFields
	// +optional
	Delete []runtime.RawExtension `json:"delete,omitempty"`
}

// WorkflowConfig applies to all the workflows of a Promise.
type WorkflowConfig struct {
	// PipelineNamespace is where every Job runs. By default a request's Jobs run
	// in its namespace, and the Promise's own in kratix-platform-system.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	PipelineNamespace string `json:"pipelineNamespace,omitempty"`
	// ReconciliationInterval is the time between periodic runs, such as 90m. The default is 10h.
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1m')",message="must be a duration of at least 1m, such as 90m or 10h"
	// +optional
	ReconciliationInterval string `json:"reconciliationInterval,omitempty"`
}

// Values of a Promise's status.status.
const (
	PromiseAvailable   = "Available"
	PromiseUnavailable = "Unavailable"
)

// PromiseStatus is the state of a Promise.
type PromiseStatus struct {
	WorkflowStatus `json:",inline"`
	PromiseSummary `json:",inline"`

	// RequiredPromises gives the state of each requirement.
	// +optional
	RequiredPromises []RequiredPromiseStatus `json:"requiredPromises,omitempty"`
	// RequiredBy lists the Promises that require this one.
	// +optional
	RequiredBy []Dependant `json:"requiredBy,omitempty"`
}

// Dependant is a Promise that requires another.
type Dependant struct {
	// Promise gives the dependant's name and its own version.
	// +optional
	Promise RequiredPromise `json:"promise,omitzero"`
	// RequiredVersion is the version that it asks for.
	// +optional
	RequiredVersion string `json:"requiredVersion,omitempty"`
}

// PromiseSummary says what a Promise serves.
type PromiseSummary struct {
	// Status is Available when requests are served, and otherwise Unavailable.
	// +optional
	Status string `json:"status,omitempty"`
	// Kind is the kind of the Promise's requests.
	// +optional
	Kind string `json:"kind,omitempty"`
	// APIVersion is the group and storage version of the Promise's requests.
	// +optional
	APIVersion string `json:"apiVersion,omitempty"`
	// Version is the value of the label kratix.io/promise-version.
	// +optional
	Version string `json:"version,omitempty"`
	// LastAvailableTime is when the Promise last became available.
	// +optional
	LastAvailableTime *metav1.Time `json:"lastAvailableTime,omitempty"`
}

// RequiredPromiseStatus is the state of one requirement.
type RequiredPromiseStatus struct {
	RequiredPromise `json:",inline"`

	// State says whether the requirement is met, or why not.
	// +optional
	State string `json:"state,omitempty"`
}
