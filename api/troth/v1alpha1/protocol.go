package v1alpha1

import "fmt"

// The versions of the protocol between the manager and its agents, which covers indexes, reports and heartbeats.
// A release speaks each from OldestProtocol to NewestProtocol.
const (
	OldestProtocol = 1
	NewestProtocol = 1
)

// Release is what an agent says of its own build. Its fields are the same in every protocol.
type Release struct {
	// Version is the agent's.
	Version string `json:"version,omitempty"`
	// OldestProtocol is the first that it speaks. The default is 1.
	OldestProtocol int32 `json:"oldestProtocol,omitempty"`
	// NewestProtocol is the last that it speaks. The default is 1.
	NewestProtocol int32 `json:"newestProtocol,omitempty"`
}

// Mismatch says why an agent of that release cannot work with a manager of this one, and is empty if it can.
func (r Release) Mismatch() string {
	return r.MismatchWith(Release{OldestProtocol: OldestProtocol, NewestProtocol: NewestProtocol})
}

// MismatchWith is Mismatch for a manager of any release.
func (r Release) MismatchWith(manager Release) string {
	var wayOut string
	switch {
	case max(r.NewestProtocol, 1) < manager.OldestProtocol:
		wayOut = "upgrade the agent with troth worker join"
	case r.OldestProtocol > max(manager.NewestProtocol, 1):
		wayOut = "upgrade the platform with troth install, or join the worker again with the platform's version"
	default:
		return ""
	}
	return fmt.Sprintf("The agent speaks %s, and the manager %s; %s", r.Protocols(), manager.Protocols(), wayOut)
}

// Protocols gives the range in words.
func (r Release) Protocols() string {
	oldest, newest := max(r.OldestProtocol, 1), max(r.NewestProtocol, 1)
	if oldest >= newest {
		return fmt.Sprintf("protocol %d", oldest)
	}
	return fmt.Sprintf("protocols %d to %d", oldest, newest)
}
