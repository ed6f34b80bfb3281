package layout

import (
	"encoding/json"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

// Questions is what an index asks its agent to report.
type Questions struct {
	Observations []api.Observation `json:"observations,omitempty"`
	// Recipient is the platform's public key, for the values of Secrets. It is set only if some are asked for.
	Recipient string `json:"recipient,omitempty"`
}

// Fingerprint changes with the questions, and is empty if there are none.
func (q Questions) Fingerprint() string {
	if len(q.Observations) == 0 {
		return ""
	}
	encoded, _ := json.Marshal(q) //nolint:errchkjson // Strings and booleans always encode.
	return names.ID(string(encoded))
}

// Asking adds questions to an index. Only then does it take the format that an agent which cannot answer refuses.
func (i Index) Asking(questions Questions) Index {
	if len(questions.Observations) == 0 {
		return i
	}
	i.Version, i.Questions = askingVersion, questions
	return i.withDigest()
}
