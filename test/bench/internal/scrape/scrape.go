// Package scrape reads the few figures that the benchmark needs out of Prometheus' text format.
package scrape

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Sample is one series' value.
type Sample struct {
	Labels map[string]string
	Value  float64
}

// Metrics holds samples by their metric's name.
type Metrics map[string][]Sample

// Parse reads only the named metrics, because an API server sends megabytes of others.
func Parse(text []byte, names ...string) (Metrics, error) {
	var wanted bytes.Buffer
	for line := range bytes.Lines(text) {
		if end := bytes.IndexAny(line, "{ "); end > 0 && slices.Contains(names, string(line[:end])) {
			wanted.Write(line)
		}
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(&wanted)
	if err != nil {
		return nil, fmt.Errorf("reading metrics: %w", err)
	}
	metrics := Metrics{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			// The lines that give types were left out.
			sample := Sample{Labels: map[string]string{}, Value: series.GetUntyped().GetValue()}
			for _, label := range series.GetLabel() {
				sample.Labels[label.GetName()] = label.GetValue()
			}
			metrics[name] = append(metrics[name], sample)
		}
	}
	return metrics, nil
}

// Sum adds up a metric's samples that have these labels, given as name, value, name, value.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
samples:
	for _, sample := range m[name] {
		for pair := range slices.Chunk(labels, 2) {
			if sample.Labels[pair[0]] != pair[1] {
				continue samples
			}
		}
		sum += sample.Value
	}
	return sum
}
