// Package answer is the form in which an agent's answers to observations travel to the platform.
// They always fit in a report, and a Secret's values in them open only with a platform key.
package answer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// MaxBytes bounds the answers of one placement.
	MaxBytes = 512 << 10

	// format rises only for a change that an older manager would misread.
	format = 1
)

// Sheet holds the answers of one placement.
type Sheet struct {
	Format int `json:"format"`
	// Problem, if set, stands for every answer.
	Problem string `json:"problem,omitempty"`
	// Answers are keyed by the observation's ID.
	Answers map[string]Answer `json:"answers,omitempty"`
}

// Answer is the reply to one observation.
type Answer struct {
	// Kind is empty if the worker does not serve the type.
	Kind       string   `json:"kind,omitempty"`
	Namespaced bool     `json:"namespaced,omitempty"`
	Objects    []Object `json:"objects,omitempty"`
	// Problem says why the objects are not known.
	Problem string `json:"problem,omitempty"`
}

// Object is what is told of one object.
type Object struct {
	// Fields never hold a Secret's values.
	Fields  map[string]any `json:"fields"`
	Healthy bool           `json:"healthy,omitempty"`
	Applied bool           `json:"applied,omitempty"`
	// Sealed has entries of a Secret's data, each as a Sealer gave it.
	Sealed map[string][]byte `json:"sealed,omitempty"`
}

// Encode gives equal text for equal sheets. Until that fits in limit bytes, the largest answers give way to a Problem.
func (s Sheet) Encode(limit int) string {
	s.Format = format
	whole := encode(s)
	if len(whole) <= limit {
		return whole
	}
	sizes := make(map[string]int, len(s.Answers))
	for id, answer := range s.Answers {
		sizes[id] = len(encode(answer))
	}
	tooLarge := fmt.Sprintf("is over the %d KiB that the answers of one step may take; ask for fewer objects or fields", limit>>10)
	s.Answers = maps.Clone(s.Answers)
	excess := len(whole) - limit
	for _, id := range slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) }) {
		s.Answers[id] = Answer{Kind: s.Answers[id].Kind, Namespaced: s.Answers[id].Namespaced, Problem: "the answer " + tooLarge}
		if excess -= sizes[id] - len(encode(s.Answers[id])); excess <= 0 {
			return encode(s)
		}
	}
	return encode(Sheet{Format: format, Problem: "the list of answers " + tooLarge})
}

func encode(value any) string {
	content, _ := json.Marshal(value) //nolint:errchkjson // The fields were decoded from JSON.
	return string(content)
}

// Decode reads what Encode gave, with whole numbers as int64. What it cannot read becomes the sheet's Problem.
func Decode(text string) Sheet {
	var sheet Sheet
	err := utiljson.Unmarshal([]byte(text), &sheet)
	switch {
	case sheet.Format > format:
		return Sheet{Problem: fmt.Sprintf("the agent answers in format %d, and this manager reads up to %d; upgrade the manager", sheet.Format, format)}
	case err != nil || sheet.Format < 1:
		return Sheet{Problem: "the agent's answers cannot be read; delete its PlacementReport to have it written again"}
	}
	return sheet
}
