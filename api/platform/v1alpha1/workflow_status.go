package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// WorkflowStatus is the part of status that Promises and requests share. A
// request's status also holds whatever its pipelines write.
type WorkflowStatus struct {
	// Message is Pending while a pipeline runs, and then the pipeline's own text or a default.
	// +optional
	Message string `json:"message,omitempty"`
	// ObservedGeneration is the generation of the last successful configure workflow.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Kratix's conditions, and Ready, Reconciling and Stalled.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Workflows is the number of configure pipelines.
	// +optional
	Workflows int64 `json:"workflows"`
	// WorkflowsSucceeded is how many of them have completed in this run.
	// +optional
	WorkflowsSucceeded int64 `json:"workflowsSucceeded"`
	// WorkflowsFailed is 1 when one of them has failed.
	// +optional
	WorkflowsFailed int64 `json:"workflowsFailed"`
	// Kratix holds the progress of each pipeline.
	// +optional
	Kratix KratixStatus `json:"kratix,omitzero"`
	// Troth holds what Troth adds to Kratix's status.
	// +optional
	Troth TrothStatus `json:"troth,omitzero"`
}

// KratixStatus is status.kratix. Only a Promise has the summary.
type KratixStatus struct {
	PromiseSummary `json:",inline"`

	// Workflows holds the progress of each pipeline.
	// +optional
	Workflows PipelinesStatus `json:"workflows"`
}

// PipelinesStatus lists the pipelines of the current workflow.
type PipelinesStatus struct {
	// Pipelines follows the workflow's order, and is reset when it starts.
	// +optional
	Pipelines []PipelineStatus `json:"pipelines,omitempty"`
	// SuspendedGeneration is the generation at which a pipeline suspended the workflow.
	// +optional
	SuspendedGeneration int64 `json:"suspendedGeneration,omitempty"`
	// LastSuccessfulConfigureWorkflowTime is when a request's configure workflow last completed.
	// +optional
	LastSuccessfulConfigureWorkflowTime *metav1.Time `json:"lastSuccessfulConfigureWorkflowTime,omitempty"`
}

// PipelinePhase is where a pipeline stands in the current workflow.
type PipelinePhase string

// The phases of a pipeline.
const (
	PipelinePending   PipelinePhase = "Pending"
	PipelineRunning   PipelinePhase = "Running"
	PipelineSucceeded PipelinePhase = "Succeeded"
	PipelineFailed    PipelinePhase = "Failed"
	PipelineSuspended PipelinePhase = "Suspended"
)

// PipelineStatus is the state of one pipeline.
type PipelineStatus struct {
	// Name is the pipeline's.
	// +optional
	Name string `json:"name,omitempty"`
	// Phase is Pending, Running, Succeeded, Failed or Suspended.
	// +optional
	Phase PipelinePhase `json:"phase,omitempty"`
	// Message is the reason that the pipeline gave for suspending.
	// +optional
	Message string `json:"message,omitempty"`
	// NextRetryAt is when a suspended pipeline runs again.
	// +optional
	NextRetryAt *metav1.Time `json:"nextRetryAt,omitempty"`
	// Attempts counts the retries that the pipeline has asked for.
	// +optional
	Attempts int64 `json:"attempts,omitempty"`
	// LastTransitionTime is when the phase last changed.
	// +optional
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitempty"`
}

// TrothStatus is status.troth. Pipelines cannot set it.
type TrothStatus struct {
	// Ready is Troth's verdict. The Ready condition repeats it, unless a pipeline writes its own.
	// +optional
	Ready *metav1.Condition `json:"ready,omitempty"`
	// Destinations says where the output went, and how it fares there.
	// +optional
	Destinations []Delivery `json:"destinations,omitempty"`
	// DestinationNames joins the Destinations' names with commas, since a printer column cannot.
	// +optional
	DestinationNames string `json:"destinationNames,omitempty"`
	// Objects counts the objects on all Destinations whose agents have reported.
	// +optional
	Objects ObjectCount `json:"objects,omitzero"`
	// Workers, on a Promise, counts the Destinations of its dependencies.
	// +optional
	Workers WorkerCount `json:"workers,omitzero"`
	// Workflow records progress, so that a restart repeats nothing.
	// +optional
	Workflow WorkflowProgress `json:"workflow,omitzero"`
	// Steps has an entry for each composition and webhook of the workflow.
	// +optional
	Steps []StepStatus `json:"steps,omitempty"`
	// RequestsRound, on a Promise, changes each time that the label kratix.io/reconcile-resources is answered.
	// +optional
	RequestsRound string `json:"requestsRound,omitempty"`
	// Rollout, on a Promise with spec.rollout, says how far its version has come.
	// +optional
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// Approval, on a request, says whether it waits for one, or who gave it.
	// +optional
	Approval *ApprovalStatus `json:"approval,omitempty"`
	// OriginalUID is the UID that the object had before it was first restored. Compositions and webhooks read it as metadata.uid.
	// +optional
	OriginalUID types.UID `json:"originalUID,omitempty"`
}

// StepStatus is the state of a composition or webhook, which goes on being evaluated after its workflow has completed.
type StepStatus struct {
	// Name is the pipeline's.
	Name string `json:"name"`
	// Reason is set while the step keeps its object from being ready.
	// +optional
	Reason string `json:"reason,omitempty"`
	// Message says what it waits for, or why it failed.
	// +optional
	Message string `json:"message,omitempty"`
	// WorkGeneration is that of the step's Work when it was last evaluated.
	// +optional
	WorkGeneration int64 `json:"workGeneration,omitempty"`
	// Fields are the top-level keys of the status that the step has set.
	// +optional
	Fields []string `json:"fields,omitempty"`
	// Conditions are those that it has set, as it gave them.
	// +optional
	Conditions []runtime.RawExtension `json:"conditions,omitempty"`
	// Finalized is true once its finalize hook has said so.
	// +optional
	Finalized bool `json:"finalized,omitempty"`
	// ConnectionSecret names the Secret, beside the request, that holds its connection details.
	// +optional
	ConnectionSecret string `json:"connectionSecret,omitempty"`
}

// WorkerCount says on how many workers a Promise's dependencies are healthy.
type WorkerCount struct {
	// Total is the number of Destinations that they are placed on.
	Total int32 `json:"total"`
	// Healthy is how many of those report every object healthy.
	Healthy int32 `json:"healthy"`
	// WithoutAgent is how many have the files, and no agent to report on them.
	// +optional
	WithoutAgent int32 `json:"withoutAgent,omitempty"`
	// Summary has the same in words, for a printer column.
	Summary string `json:"summary"`
}

// WorkflowAction is configure or delete.
type WorkflowAction string

// The actions of a workflow.
const (
	ActionConfigure WorkflowAction = "configure"
	ActionDelete    WorkflowAction = "delete"
)

// WorkflowProgress records the current or last workflow of an object.
type WorkflowProgress struct {
	// Action is configure or delete.
	// +optional
	Action WorkflowAction `json:"action,omitempty"`
	// Inputs is a hash of the spec and Promise that the workflow started from.
	// +optional
	Inputs string `json:"inputs,omitempty"`
	// Version is that of the Promise that a request's workflow started from.
	// +optional
	Version string `json:"version,omitempty"`
	// Binding is the version that the request's binding named then.
	// +optional
	Binding string `json:"binding,omitempty"`
	// Round is the requestsRound that the Promise had then.
	// +optional
	Round string `json:"round,omitempty"`
	// DryRun is true of a request that was created with the label kratix.io/dry-run.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
	// AdoptedAt is when Troth took over a workflow that Kratix ran, or that was restored. The next periodic run counts from then.
	// +optional
	AdoptedAt *metav1.Time `json:"adoptedAt,omitempty"`
	// Runs counts the pipeline runs of this object.
	// +optional
	Runs int64 `json:"runs,omitempty"`
	// Run is the id of the latest pipeline run, which its Job has as the label troth.dev/run.
	// +optional
	Run string `json:"run,omitempty"`
	// Namespace is where that run takes place.
	// +optional
	Namespace string `json:"namespace,omitempty"`
	// Cause says why that run failed, or what is holding it up.
	// +optional
	Cause string `json:"cause,omitempty"`
	// Paused is true when the workflow is to run again once the pause ends.
	// +optional
	Paused bool `json:"paused,omitempty"`
}
