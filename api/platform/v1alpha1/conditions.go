package v1alpha1

// Condition types, beside Ready, Reconciling and Stalled of github.com/fluxcd/pkg/apis/meta.
const (
	AgentConnectedCondition             = "AgentConnected"
	AvailableCondition                  = "Available"
	ConfigureWorkflowCompletedCondition = "ConfigureWorkflowCompleted"
	DeleteWorkflowCompletedCondition    = "DeleteWorkflowCompleted"
	PromiseAvailableCondition           = "PromiseAvailable"
	ReconciledCondition                 = "Reconciled"
	RequirementsFulfilledCondition      = "RequirementsFulfilled"
	ScheduleSucceededCondition          = "ScheduleSucceeded"
	SecretsEncryptedCondition           = "SecretsEncrypted"
	UpgradeSucceededCondition           = "UpgradeSucceeded"
	WarmCondition                       = "Warm"
	WorksSucceededCondition             = "WorksSucceeded"
	WriteSucceededCondition             = "WriteSucceeded"
)

// Reasons of Ready on a Promise or request. Those of a DeliveryState are used too.
const (
	InvalidPromiseReason     = "InvalidPromise"
	PromiseUnavailableReason = "PromiseUnavailable"
	VersionUnavailableReason = "VersionUnavailable"
	PipelineRunningReason    = "PipelineRunning"
	PipelineFailingReason    = "PipelineFailing"
	PipelineFailedReason     = "PipelineFailed"
	StepWaitingReason        = "StepWaiting"
	StepNotReadyReason       = "StepNotReady"
	AgentRequiredReason      = "AgentRequired"
	SuspendedReason          = "Suspended"
	PausedReason             = "Paused"
	RestoringReason          = "Restoring"
	InstallingReason         = "Installing"
	ContestedReason          = "Contested"
	DeletingReason           = "Deleting"
)

// NeverConnectedReason is that of AgentConnected until an agent's first heartbeat.
const NeverConnectedReason = "NeverConnected"

// Reasons that several of Kratix's conditions share.
const (
	ConfigureWorkflowFailedReason     = "ConfigureWorkflowFailed"
	PausedReconciliationReason        = "PausedReconciliation"
	WorkflowSuspendedReason           = "WorkflowSuspended"
	WorksFailingReason                = "WorksFailing"
	WorksPendingReason                = "WorksPending"
	FailedToScheduleReason            = "FailedToScheduleWorkloads"
	MisplacedReason                   = "Misplaced"
	DestinationSelectorMismatchReason = "DestinationSelectorMismatch"
	WorkplacementsFailingReason       = "WorkplacementsFailing"
)

// DeliveryState says how far output has come on its way to a worker.
type DeliveryState string

// The states of delivery.
const (
	// DeliveryNoDestination means that no Destination matches the selectors.
	DeliveryNoDestination DeliveryState = "NoDestination"
	// DeliveryWriting means that the files are on their way to the state store.
	DeliveryWriting DeliveryState = "Writing"
	// DeliveryWriteFailed means that the state store could not be written.
	DeliveryWriteFailed DeliveryState = "WriteFailed"
	// DeliveryDelivered means that the files are written, for a Destination with no agent.
	DeliveryDelivered DeliveryState = "Delivered"
	// DeliveryProgressing means that the files are written and the worker's objects are not healthy yet.
	DeliveryProgressing DeliveryState = "Progressing"
	// DeliveryUnhealthy means that the worker refused an object, or that one has failed.
	DeliveryUnhealthy DeliveryState = "Unhealthy"
	// DeliveryHealthy means that every object is healthy on the worker.
	DeliveryHealthy DeliveryState = "Healthy"
	// DeliveryRemoving means that the files, or the worker's objects, are being removed.
	DeliveryRemoving DeliveryState = "Removing"
	// DeliveryWorkerSilent means that the agent's heartbeat has stopped, so the objects' health is unknown.
	DeliveryWorkerSilent DeliveryState = "WorkerSilent"
)

// Delivery is the state of output on one Destination.
type Delivery struct {
	// Name is the Destination's. It is empty while none matches.
	// +optional
	Name string `json:"name,omitempty"`
	// State says how far the output has come.
	State DeliveryState `json:"state"`
	// Ready is true when the output is healthy on the worker, or written where no agent reports.
	Ready bool `json:"ready"`
	// Revision is the commit, or a bucket's content hash, that wrote the output.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Message gives the deepest cause when the output is not ready, and otherwise any remark.
	// +optional
	Message string `json:"message,omitempty"`
	// Objects counts the output's objects, as the Destination's agent reports them.
	// +optional
	Objects ObjectCount `json:"objects,omitzero"`
	// Chosen says why this Destination was chosen, if a placement policy or a move had a say.
	// +optional
	Chosen string `json:"chosen,omitempty"`
	// Move says how a move from or to this Destination stands, or why a drain leaves the output here.
	// +optional
	Move string `json:"move,omitempty"`
}

// ObjectCount counts objects on workers.
type ObjectCount struct {
	// Ready is how many of them are healthy.
	Ready int32 `json:"ready"`
	// Total is how many there should be.
	Total int32 `json:"total"`
}
