package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// AgentServiceAccount is the agent's identity, in its Destination's namespace on the platform.
const AgentServiceAccount = "agent"

// EnrolmentServiceAccount is beside it, and may only ask for the agent's token. A token of its own is an enrolment key.
const EnrolmentServiceAccount = "enrolment"

// JoinAnnotation records on a Destination, as JSON, how its worker was last joined.
const JoinAnnotation = "troth.dev/join"

// StoreReportName names the PlacementReport in which an agent says whether it
// can read its store: Healthy, or Failed with the cause. It has no digest.
const StoreReportName = "store"

// PlacementReport is an agent's account of one placement on its worker. It is
// named by the placement's id, in the Destination's namespace on the platform.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name=Placement,type=string,JSONPath=`.report.placement`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.report.state`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.report.message`
type PlacementReport struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Report Report `json:"report"`
}

// PlacementReportList is a list of PlacementReports.
//
// +kubebuilder:object:root=true
type PlacementReportList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []PlacementReport `json:"items"`
}

// ReportState is the health of a placement's objects.
//
// +kubebuilder:validation:Enum=Progressing;Healthy;Failed;Removed
type ReportState string

// The states that an agent reports.
const (
	// ReportProgressing means that the objects are applied, or being removed, and have not settled.
	ReportProgressing ReportState = "Progressing"
	// ReportHealthy means that every object is applied and healthy.
	ReportHealthy ReportState = "Healthy"
	// ReportFailed means that a file is unreadable, or an object was refused or has failed.
	ReportFailed ReportState = "Failed"
	// ReportRemoved means that the objects of a removed placement have all gone.
	ReportRemoved ReportState = "Removed"
)

// Report is the content of a PlacementReport.
type Report struct {
	// Placement is the WorkPlacement, as namespace/name.
	// +kubebuilder:validation:MaxLength=320
	// +optional
	Placement string `json:"placement,omitempty"`
	// Digest is that of the index which the agent acted on.
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`
	// Serial is the highest that the agent has acted on. It passes over an index with a lower one.
	// +optional
	Serial int64 `json:"serial,omitempty"`
	// State is the health of the objects.
	State ReportState `json:"state"`
	// Message names the first object that is not healthy, and why. A healthy report may hold a remark.
	// +kubebuilder:validation:MaxLength=2048
	// +optional
	Message string `json:"message,omitempty"`
	// Objects is the number of objects in the placement.
	// +optional
	Objects int32 `json:"objects,omitempty"`
	// ReadyObjects is how many of them are healthy.
	// +optional
	ReadyObjects int32 `json:"readyObjects,omitempty"`
	// Inventory lists, as JSON, the objects whose removal an agent in the mode observe has yet to see.
	// +kubebuilder:validation:MaxLength=786432
	// +optional
	Inventory string `json:"inventory,omitempty"`
	// Answers holds, as versioned JSON, the replies to the index's observations. A Secret's values in it are encrypted.
	// +kubebuilder:validation:MaxLength=524288
	// +optional
	Answers string `json:"answers,omitempty"`
}
