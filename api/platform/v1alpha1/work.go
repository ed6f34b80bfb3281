package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Work holds the output of one pipeline for one object, or a Promise's static dependencies.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=kratix
// +kubebuilder:printcolumn:name=STATUS,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Work struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WorkSpec   `json:"spec,omitempty"`
	Status WorkStatus `json:"status,omitzero"`
}

// WorkList is a list of Works.
//
// +kubebuilder:object:root=true
type WorkList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Work `json:"items"`
}

// WorkSpec holds files, and the selectors that place them.
type WorkSpec struct {
	// PromiseName is the Promise that the files come from.
	// +optional
	PromiseName string `json:"promiseName,omitempty"`
	// ResourceName is the request. Empty makes the Work a dependency, which goes to every match.
	// +optional
	ResourceName string `json:"resourceName,omitempty"`
	// LastExecutionTimestamp is when the pipeline last ran.
	// +optional
	LastExecutionTimestamp *metav1.Time `json:"lastExecutionTimestamp,omitempty"`
	// WorkloadGroups are placed independently.
	// +optional
	WorkloadGroups []WorkloadGroup `json:"workloadGroups,omitempty"`
	// StepState is what a composition or webhook remembers of these files.
	// +optional
	StepState string `json:"stepState,omitempty"`
	// Definition is a hash of the Promise's spec that made the files. Only a dependency that is rolled out in stages has it.
	// +optional
	Definition string `json:"definition,omitempty"`
	// Earlier is what Destinations keep until the rollout reaches them.
	// +optional
	Earlier []EarlierOutput `json:"earlier,omitempty"`
}

// WorkloadGroup is a set of files that are placed together.
type WorkloadGroup struct {
	// ID is the hex MD5 of the directory.
	// +optional
	ID string `json:"id,omitempty"`
	// Directory is the top-level folder of the output that the group holds, or . for the rest.
	// +optional
	Directory string `json:"directory,omitempty"`
	// Workloads holds the files of a small group.
	// +optional
	Workloads []Workload `json:"workloads,omitempty"`
	// Chunks names, in order, the Chunk objects that hold the files of a large group.
	// +optional
	Chunks []string `json:"chunks,omitempty"`
	// SealedWith names the platform key that hides those of the files that hold Secrets.
	// +optional
	SealedWith string `json:"sealedWith,omitempty"`
	// DestinationSelectors are merged into one set of labels that a Destination must have.
	// +optional
	DestinationSelectors []SourcedSelector `json:"destinationSelectors,omitempty"`
	// Observations are what the Destination's agent is to report.
	// +optional
	Observations []Observation `json:"observations,omitempty"`
	// Keep lists the kinds that stay on the worker when they leave the files.
	// +optional
	Keep []string `json:"keep,omitempty"`
}

// Workload is one file.
type Workload struct {
	// Filepath is relative to /kratix/output.
	// +optional
	Filepath string `json:"filepath,omitempty"`
	// Content is compressed with gzip and then encoded in standard base64.
	// +optional
	Content string `json:"content,omitempty"`
}

// Where a selector came from. On a repeated key, an earlier source in this list wins.
const (
	SourcePromise          = "promise"
	SourcePromiseWorkflow  = "promise-workflow"
	SourceResourceWorkflow = "resource-workflow"
)

// SourcedSelector is a selector and where it came from.
type SourcedSelector struct {
	Selector `json:",inline"`

	// Source is promise, promise-workflow or resource-workflow.
	// +optional
	Source string `json:"source,omitempty"`
}

// WorkStatus is the state of a Work.
type WorkStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds ScheduleSucceeded, and Ready, which is True once the files are written.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// WorkPlacements is the number of groups.
	// +optional
	WorkPlacements int `json:"workPlacements,omitempty"`
	// WorkPlacementsCreated is the number of groups that are placed.
	// +optional
	WorkPlacementsCreated int `json:"workPlacementsCreated,omitempty"`
	// Destinations says how the files fare on each Destination. An entry with no name is for groups that have none.
	// +optional
	Destinations []Delivery `json:"destinations,omitempty"`
}

// WorkPlacement puts one group of a Work on one Destination.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=kratix,shortName=wp;wps
// +kubebuilder:printcolumn:name=DESTINATION,type=string,JSONPath=`.spec.targetDestinationName`
// +kubebuilder:printcolumn:name=STATUS,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
// +kubebuilder:printcolumn:name=DELIVERY,type=string,JSONPath=`.status.delivery.state`
type WorkPlacement struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   WorkPlacementSpec   `json:"spec,omitempty"`
	Status WorkPlacementStatus `json:"status,omitzero"`
}

// WorkPlacementList is a list of WorkPlacements.
//
// +kubebuilder:object:root=true
type WorkPlacementList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []WorkPlacement `json:"items"`
}

// WorkPlacementSpec refers to a group of a Work, and names its Destination.
type WorkPlacementSpec struct {
	// TargetDestinationName is the Destination.
	// +optional
	TargetDestinationName string `json:"targetDestinationName,omitempty"`
	// PromiseName is the Work's.
	// +optional
	PromiseName string `json:"promiseName,omitempty"`
	// ResourceName is the Work's.
	// +optional
	ResourceName string `json:"resourceName,omitempty"`
	// ID is the group's.
	// +optional
	ID string `json:"id,omitempty"`
	// Generation is the Work's.
	// +optional
	Generation int64 `json:"generation,omitempty"`
	// WorkName is the Work, in this namespace, that holds the files.
	// +optional
	WorkName string `json:"workName,omitempty"`
	// Definition is the Work's, or that of the earlier output which the Destination keeps during a rollout.
	// +optional
	Definition string `json:"definition,omitempty"`
	// Keep is the group's, which has to outlast the Work.
	// +optional
	Keep []string `json:"keep,omitempty"`
	// Workloads holds the files when WorkName is empty.
	// +optional
	Workloads []Workload `json:"workloads,omitempty"`
}

// WorkPlacementStatus is the state of a WorkPlacement.
type WorkPlacementStatus struct {
	// ObservedGeneration is the generation that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds ScheduleSucceeded, WriteSucceeded and Ready.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// VersionID is the commit, or a bucket's content hash, that last changed the files.
	// +optional
	VersionID string `json:"versionID,omitempty"`
	// Written is a hash of what was last written, and where.
	// +optional
	Written string `json:"written,omitempty"`
	// Files are the paths that the placement holds on a Destination in the layout none.
	// +optional
	Files []string `json:"files,omitempty"`
	// Digest is that of the placement's index, which the agent's report must quote.
	// +optional
	Digest string `json:"digest,omitempty"`
	// Secrets is Encrypted or Clear, if the files that were last written hold any.
	// +optional
	Secrets SecretsState `json:"secrets,omitempty"`
	// Delivery says how the files fare in the store and on the worker.
	// +optional
	Delivery Delivery `json:"delivery,omitzero"`
}

// SecretsState says how a placement's Secrets lie in the state store.
type SecretsState string

// The states of Secrets.
const (
	SecretsEncrypted SecretsState = "Encrypted"
	SecretsClear     SecretsState = "Clear"
)
