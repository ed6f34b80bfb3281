package scrape

import (
	"slices"
	"strings"
)

// CallsMetric is where an API server counts what it is asked, by every client.
const CallsMetric = "apiserver_request_total"

// Call is a kind of request to the API server.
type Call struct {
	// Resource includes the subresource, as in pods/status.
	Resource string `json:"resource"`
	Verb     string `json:"verb"`
	Code     string `json:"code"`
	// DryRun tells the Job that admission has checked from one that runs.
	DryRun bool `json:"dryRun,omitempty"`
}

// IsWrite is true of every attempt to write, also one that is refused or changes nothing.
func (c Call) IsWrite() bool {
	return slices.Contains([]string{"POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"}, c.Verb)
}

// Calls counts calls.
type Calls map[Call]float64

// Calls leaves out heartbeats, which come with time and not with work, and paths such as /metrics.
func (m Metrics) Calls() Calls {
	calls := Calls{}
	for _, sample := range m[CallsMetric] {
		resource := strings.TrimSuffix(sample.Labels["resource"]+"/"+sample.Labels["subresource"], "/")
		if sample.Labels["resource"] != "" && resource != "leases" && resource != "nodes/status" {
			calls[Call{Resource: resource, Verb: sample.Labels["verb"], Code: sample.Labels["code"], DryRun: sample.Labels["dry_run"] != ""}] += sample.Value
		}
	}
	return calls
}

// Since gives the calls that were made after before was counted.
func (c Calls) Since(before Calls) Calls {
	made := Calls{}
	for call, count := range c {
		if count > before[call] {
			made[call] = count - before[call]
		}
	}
	return made
}

// Writes counts the writes to all resources but those named.
func (c Calls) Writes(except ...string) (sum float64) {
	for call, count := range c {
		if call.IsWrite() && !slices.Contains(except, call.Resource) {
			sum += count
		}
	}
	return sum
}
