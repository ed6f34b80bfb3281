package v1alpha1

// Names that install scripts rely on.
const (
	// SystemNamespace holds the manager, and the Jobs and Works of Promise workflows.
	SystemNamespace = "kratix-platform-system"
	// ManagerName names the manager's Deployment and its service account.
	ManagerName = "kratix-platform-controller-manager"
	// ManagerLease names the Lease that the leading manager holds.
	ManagerLease = "troth-manager"
)

// Labels that say what an object belongs to.
const (
	PromiseNameLabel       = "kratix.io/promise-name"
	PromiseVersionLabel    = "kratix.io/promise-version"
	ResourceNameLabel      = "kratix.io/resource-name"
	ResourceNamespaceLabel = "kratix.io/resource-namespace"
	PipelineNameLabel      = "kratix.io/pipeline-name"
	PipelineNamespaceLabel = "kratix.io/pipeline-namespace"
	WorkflowTypeLabel      = "kratix.io/workflow-type"
	WorkflowActionLabel    = "kratix.io/workflow-action"
	HashLabel              = "kratix.io/hash"
	WorkTypeLabel          = "kratix.io/work-type"
	WorkLabel              = "kratix.io/work"
	WorkloadGroupLabel     = "kratix.io/workload-group-id"
	TargetDestinationLabel = "kratix.io/targetDestinationName"
	MisplacedLabel         = "kratix.io/misplaced"
	DryRunLabel            = "kratix.io/dry-run"
	DryRunOwnerLabel       = "kratix.io/dry-run-owner"
	DryRunParentLabel      = "kratix.io/dry-run-parent"
	ParentResourceLabel    = "kratix.io/parent-resource-name"
	LatestRevisionLabel    = "kratix.io/latest-revision"
	ReleaseNameLabel       = "kratix.io/promise-release-name"
	// RunLabel holds the id of the run that a Job or pod executes.
	RunLabel = "troth.dev/run"
	// PoolLabel marks a warm pod, and holds the id of its pool. Its RunLabel is "warm".
	PoolLabel = "troth.dev/pool"
	// PlacementLabel marks an object on a worker as its agent's, and holds the id of the placement that owns it.
	PlacementLabel = "troth.dev/placement"
	// DestinationLabel marks what was made for a Destination's agent, and the inventories that the agent keeps on its worker.
	DestinationLabel = "troth.dev/destination"
	// ConnectionLabel marks a Secret of connection details.
	ConnectionLabel = "troth.dev/connection"
)

// Values of WorkTypeLabel.
const (
	WorkTypeStaticDependency = "static-dependency"
	WorkTypePromise          = "promise"
	WorkTypeResource         = "resource"
)

// Labels that control the workflow of a Promise or request. Only the value "true" counts.
const (
	// ManualReconciliationLabel restarts the workflow. Troth then removes it.
	ManualReconciliationLabel = "kratix.io/manual-reconciliation"
	// ReconcileResourcesLabel, on a Promise, runs the workflow of every request again. Troth then removes it.
	ReconcileResourcesLabel = "kratix.io/reconcile-resources"
	// PausedLabel keeps anything new from starting, deletion included.
	PausedLabel = "kratix.io/paused"
	// WorkflowSuspendedLabel is set when a pipeline suspends. Removing it resumes that pipeline.
	WorkflowSuspendedLabel = "kratix.io/workflow-suspended"
)

// Annotations.
const (
	// IntervalAnnotation, on a Promise or revision, sets the time between periodic runs. It is at least 1m.
	IntervalAnnotation = "kratix.io/reconciliation-interval"
	// SkipRequestCleanupAnnotation, set to "true" on a revision, lets it be deleted while bindings name it.
	SkipRequestCleanupAnnotation = "kratix.io/skip-resource-request-cleanup-on-delete"
	// RunAnnotation, on a Work, holds the id of the run that made it.
	RunAnnotation = "troth.dev/run"
	// DestinationsAnnotation, on a Work, maps each group's id to the Destinations chosen for it, as JSON.
	DestinationsAnnotation = "troth.dev/destinations"
	// FolderAnnotation, on a Work, replaces the request's name in store paths. It
	// keeps apart namesakes from two namespaces that share a pipelineNamespace.
	FolderAnnotation = "troth.dev/folder"
	// KeepDroppedAnnotation, on a Work, keeps on the workers what has left it, until the rest of the workflow's output is written.
	KeepDroppedAnnotation = "troth.dev/keep-dropped"
	// SkipDeleteWorkflowAnnotation, set to "true" on a Promise or request, deletes it without its delete pipeline.
	SkipDeleteWorkflowAnnotation = "troth.dev/skip-delete-workflow"
	// UpdateMethodAnnotation, on an object in a pipeline's output, tells an agent how to update it. The default is InPlace.
	UpdateMethodAnnotation = "troth.dev/update-method"
	// AbandonAnnotation, set to "true" on a Destination, lets deletions finish without its agent's confirmation.
	AbandonAnnotation = "troth.dev/abandon"
	// IdentityAnnotation holds the UID that Troth last saw on an object, by which it recognises one that was restored.
	IdentityAnnotation = "troth.dev/identity"
	// CheckpointAnnotation, on a Work, holds what a restore needs of the status of its Promise or request, as JSON.
	CheckpointAnnotation = "troth.dev/checkpoint"
	// OverwriteAnnotation, set to a Destination's UID, lets restored output replace what its store holds.
	OverwriteAnnotation = "troth.dev/overwrite"
)

// Finalizers.
const (
	// CleanupFinalizer holds an object until everything made for it has gone.
	CleanupFinalizer = "troth.dev/cleanup"
	// DestinationCleanupFinalizer holds a Destination with `cleanup: all` until its files have gone.
	DestinationCleanupFinalizer = "kratix.io/destination-cleanup"
)
