// Package report holds a benchmark's figures, each beside its floor and its target, and writes them as a table or JSON.
package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

// Unit is what a figure counts.
type Unit string

// The units.
const (
	Count     Unit = ""
	Seconds   Unit = "s"
	Mebibytes Unit = "MiB"
)

// Report is one run.
type Report struct {
	Started time.Time `json:"started"`
	// Platform says what was measured.
	Platform string `json:"platform"`
	// CPUs are those of the machine that ran the benchmark.
	CPUs int `json:"cpus"`
	// Stores is the number over which Destinations were spread.
	Stores  int       `json:"stores"`
	Results []*Result `json:"results"`
}

// Result is one scenario's.
type Result struct {
	Scenario string    `json:"scenario"`
	Size     int       `json:"size"`
	Figures  []*Figure `json:"figures"`
	// Calls are those that the API server counted meanwhile: writes first, then by number.
	Calls []CallCount `json:"calls,omitempty"`
	// Items is the number of requests, or whatever else was made, among which the calls are shared.
	Items int `json:"items,omitempty"`
	// Error says why the scenario did not finish.
	Error string `json:"error,omitempty"`
}

// CallCount is one row of a scenario's calls.
type CallCount struct {
	scrape.Call
	Count float64 `json:"count"`
}

// Figure is one measurement.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Unit  Unit    `json:"unit,omitempty"`
	// Samples are there if Value is their median.
	Samples []float64 `json:"samples,omitempty"`
	Floor   *Floor    `json:"floor,omitempty"`
	Ratio   *float64  `json:"ratio,omitempty"`
	Target  *Target   `json:"target,omitempty"`
}

// Floor is what a figure is compared with. It has the figure's unit, and comes from the same run.
type Floor struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
}

// Target bounds a figure's ratio, or its value if it has no floor.
type Target struct {
	AtMost float64 `json:"atMost"`
	Met    bool    `json:"met"`
}

// Add adds a figure.
func (r *Result) Add(name string, value float64, unit Unit) *Figure {
	figure := &Figure{Name: name, Value: value, Unit: unit}
	r.Figures = append(r.Figures, figure)
	return figure
}

// Time adds the median of one or more times.
func (r *Result) Time(name string, times ...time.Duration) *Figure {
	samples := make([]float64, len(times))
	for i, elapsed := range times {
		samples[i] = elapsed.Seconds()
	}
	figure := r.Add(name, Median(samples), Seconds)
	if len(samples) > 1 {
		figure.Samples = samples
	}
	return figure
}

// SetCalls records the calls to the API server that so many items caused.
func (r *Result) SetCalls(calls scrape.Calls, items int) {
	r.Calls, r.Items = nil, items
	for call, count := range calls {
		r.Calls = append(r.Calls, CallCount{Call: call, Count: count})
	}
	slices.SortFunc(r.Calls, func(a, b CallCount) int {
		if a.IsWrite() != b.IsWrite() {
			if a.IsWrite() {
				return -1
			}
			return 1
		}
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Verb, b.Verb), cmp.Compare(a.Code, b.Code))
	})
}

// Missed counts the figures that are above their targets.
func (r *Result) Missed() (count int) {
	for _, figure := range r.Figures {
		if figure.Target != nil && !figure.Target.Met {
			count++
		}
	}
	return count
}

// Against compares the figure with a floor. One that is not above zero gives no ratio.
func (f *Figure) Against(floor Floor) *Figure {
	f.Floor = &floor
	if floor.Value > 0 {
		f.Ratio = new(f.Value / floor.Value)
	}
	return f
}

// AtMost sets the target. It comes after Against.
func (f *Figure) AtMost(limit float64) *Figure {
	met := f.Value <= limit
	if f.Floor != nil {
		met = f.Ratio != nil && *f.Ratio <= limit
	}
	f.Target = &Target{AtMost: limit, Met: met}
	return f
}

// Median is the middle sample, or the mean of the two in the middle. Of no samples it is 0.
func Median(samples []float64) float64 {
	if len(samples) == 0 {
		return 0
	}
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
