package v1alpha1

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// HeartbeatName names the Lease that an agent renews, in its Destination's namespace on the platform.
	HeartbeatName = "troth-agent"
	// HeartbeatAnnotation holds a Heartbeat as JSON, on that Lease.
	HeartbeatAnnotation = "troth.dev/heartbeat"
	// MaxSilence bounds the duration that an agent can claim for its Lease.
	MaxSilence = 20 * time.Minute
)

// Heartbeat is what an agent says of itself.
type Heartbeat struct {
	Release `json:",inline"`

	// Mode is apply, observe or directory.
	Mode string `json:"mode,omitempty"`
	// Installation tells an agent from the one that it replaced.
	Installation string `json:"installation,omitempty"`
	// Revision is that of the agent's last pull.
	Revision string `json:"revision,omitempty"`
	// Doubt is why the agent's reports may be out of date. A heartbeat with one does not keep them in force.
	Doubt string `json:"doubt,omitempty"`
	// Recipient is the public half of the agent's newest key.
	Recipient string `json:"recipient,omitempty"`
	// KeyGeneration is the generation of that key.
	KeyGeneration int64 `json:"keyGeneration,omitempty"`
}

// HeartbeatOf gives the zero Heartbeat for a Lease that holds none. Of one in a protocol that this release does not speak, it gives only the Release.
func HeartbeatOf(lease metav1.Object) Heartbeat {
	encoded := []byte(lease.GetAnnotations()[HeartbeatAnnotation])
	var release Release
	if json.Unmarshal(encoded, &release) != nil {
		return Heartbeat{}
	}
	var told Heartbeat
	if release.Mismatch() != "" || json.Unmarshal(encoded, &told) != nil {
		return Heartbeat{Release: release}
	}
	return told
}

// Encode gives the value of HeartbeatAnnotation.
func (h Heartbeat) Encode() string {
	encoded, _ := json.Marshal(h) //nolint:errchkjson // Strings and numbers always encode.
	return string(encoded)
}
