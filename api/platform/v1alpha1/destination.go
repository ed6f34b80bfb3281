package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Destination is a worker's folder in a state store. Its labels decide what is placed there.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=kratix,shortName=dest;dests
// +kubebuilder:printcolumn:name=StateStoreKind,type=string,JSONPath=`.spec.stateStoreRef.kind`
// +kubebuilder:printcolumn:name=StateStoreName,type=string,JSONPath=`.spec.stateStoreRef.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Agent,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="AgentConnected")].reason`
// +kubebuilder:printcolumn:name=Message,type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Destination struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +required
	Spec   DestinationSpec   `json:"spec"`
	Status DestinationStatus `json:"status,omitzero"`
}

// DestinationList is a list of Destinations.
//
// +kubebuilder:object:root=true
type DestinationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Destination `json:"items"`
}

// DestinationSpec says where a worker's files go.
//
// +kubebuilder:validation:XValidation:rule="!has(self.encryption) || self.filepath.mode != 'aggregatedYAML'",fieldPath=".encryption",reason=FieldValueForbidden,message="sops cannot decrypt the one file that the layout aggregatedYAML joins from many; remove spec.encryption, or use another layout"
// +kubebuilder:validation:XValidation:rule="!has(self.encryption) || !has(self.encryption.agentKey) || has(self.agent)",fieldPath=".encryption.agentKey",reason=FieldValueForbidden,message="only an agent can make this key; set spec.agent, or list a key in spec.encryption.recipients"
type DestinationSpec struct {
	// Path is the folder below the store's path. Use . for the store's root.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:XValidation:rule="!self.matches('(?i)(^|/)([.][.]|[.]git)(/|$)')",message="must not contain .. or .git"
	Path string `json:"path"`
	// StateStoreRef names the store.
	StateStoreRef StateStoreReference `json:"stateStoreRef"`
	// StrictMatchLabels keeps output with no selectors away from a Destination that has labels.
	// +optional
	StrictMatchLabels bool `json:"strictMatchLabels,omitempty"`
	// Filepath chooses the layout of the files.
	// +kubebuilder:default={mode:nestedByMetadata}
	// +optional
	Filepath Filepath `json:"filepath,omitzero"`
	// Cleanup says what happens to the files when the Destination is deleted: none are removed, or all.
	// +kubebuilder:validation:Enum=none;all
	// +kubebuilder:default=none
	// +optional
	Cleanup string `json:"cleanup,omitempty"`
	// InitWorkloads controls the two canary files, which make the folders exist for Flux or Argo CD.
	// +kubebuilder:default={}
	// +optional
	InitWorkloads InitWorkloads `json:"initWorkloads,omitzero"`
	// Agent declares that troth agent serves this Destination. Requests placed
	// here are then Ready only once it reports their objects healthy.
	// +optional
	Agent *AgentSpec `json:"agent,omitempty"`
	// AllowedNamespaces are the only namespaces whose requests may be placed here. Empty allows all.
	// +kubebuilder:validation:MaxItems=1000
	// +kubebuilder:validation:items:MaxLength=63
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	// +listType=set
	// +optional
	AllowedNamespaces []string `json:"allowedNamespaces,omitempty"`
	// Encryption has Secrets written to the store in SOPS format. Without it they are written as they are.
	// +optional
	Encryption *Encryption `json:"encryption,omitempty"`
	// Capacity bounds the requests that are placed here.
	// +optional
	Capacity *Capacity `json:"capacity,omitempty"`
	// Unschedulable cordons the Destination: it gets no further requests, and still gets dependencies.
	// +optional
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Drain moves its requests elsewhere, if their Promises allow that. Write it as `drain: {}`.
	// +optional
	Drain *Drain `json:"drain,omitempty"`
}

// Encryption says who can decrypt a Destination's Secrets.
type Encryption struct {
	// Recipients are age public keys.
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MaxLength=128
	// +listType=set
	// +optional
	Recipients []string `json:"recipients,omitempty"`
	// AgentKey has the agent make a key on the worker, whose public half is one more recipient.
	// +optional
	AgentKey *AgentKey `json:"agentKey,omitempty"`
}

// AgentKey asks for a key that never leaves the worker.
type AgentKey struct {
	// Generation rotates the key when it is raised.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:default=1
	// +optional
	Generation int64 `json:"generation,omitempty"`
}

// Values of a Destination's cleanup.
const (
	CleanupNone = "none"
	CleanupAll  = "all"
)

// StateStoreReference names a state store.
type StateStoreReference struct {
	// Kind is GitStateStore or BucketStateStore.
	// +kubebuilder:validation:Enum=GitStateStore;BucketStateStore
	Kind string `json:"kind"`
	// Name is the store's.
	// +kubebuilder:validation:MinLength=1
	Name string `json:"name"`
}

// String gives Kind/name.
func (r StateStoreReference) String() string { return r.Kind + "/" + r.Name }

// The layouts of a Destination's files.
const (
	FilepathModeNested     = "nestedByMetadata"
	FilepathModeAggregated = "aggregatedYAML"
	FilepathModeNone       = "none"
)

// DefaultAggregatedFilename is the filename of the aggregatedYAML layout where none is set.
const DefaultAggregatedFilename = "aggregated.yaml"

// Filepath chooses the layout of a Destination's files.
type Filepath struct {
	// Mode cannot be changed.
	// +kubebuilder:validation:Enum=nestedByMetadata;aggregatedYAML;none
	// +kubebuilder:default=nestedByMetadata
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="filepath.mode is immutable"
	// +optional
	Mode string `json:"mode,omitempty"`
	// Filename names the one file of the aggregatedYAML layout. The default is aggregated.yaml.
	// +optional
	Filename string `json:"filename,omitempty"`
}

// InitWorkloads controls a Destination's canary files.
type InitWorkloads struct {
	// Enabled writes the canaries.
	// +kubebuilder:default=true
	// +optional
	Enabled *bool `json:"enabled,omitempty"`
}

// AgentSpec declares an agent. Write it as `agent: {}`.
type AgentSpec struct{}

// DestinationStatus is the state of a Destination.
type DestinationStatus struct {
	// Conditions holds Ready, SecretsEncrypted, AgentConnected if there is an agent, and Drained during a drain.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Agent tells the Destination's agent where to report and when to pull.
	// +optional
	Agent *AgentStatus `json:"agent,omitempty"`
	// Drain says what a drain has yet to move.
	// +optional
	Drain *DrainStatus `json:"drain,omitempty"`
}

// AgentStatus is what the platform tells a Destination's agent, and what it has heard from it.
type AgentStatus struct {
	// Namespace is where the agent writes its PlacementReports.
	Namespace string `json:"namespace"`
	// Revision changes after each write to the Destination's folder.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Recipient is the public half of the agent's newest key.
	// +optional
	Recipient string `json:"recipient,omitempty"`
	// KeyGeneration is the generation of that key.
	// +optional
	KeyGeneration int64 `json:"keyGeneration,omitempty"`
}
