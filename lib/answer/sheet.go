// Package answer is the form in which an agent's answers to observations travel to the platform.
// They always fit in a report, and a Secret's values in them open only with a platform key.
package answer

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// MaxBytes bounds the answers of one placement as they travel, which is compressed if need be.
	MaxBytes = 512 << 10
	// MaxPlainBytes bounds them before that.
	MaxPlainBytes = 16 << 20

	// Mask stands for a string that holds a Secret's manifest.
	Mask = "*****"

	// format rises only for a change that an older manager would misread.
	format = 1
)

var errTooLarge = fmt.Errorf("the agent's answers take more than %d MiB; have the step read fewer or smaller objects", MaxPlainBytes>>20)

// Sheet holds the answers of one placement.
type Sheet struct {
	Format int `json:"format"`
	// Problem, if set, stands for every answer.
	Problem string `json:"problem,omitempty"`
	// Answers are keyed by the observation's ID.
	Answers map[string]Answer `json:"answers,omitempty"`
	// Gzip, in an encoded sheet that would not have fitted, is all of it.
	Gzip []byte `json:"gzip,omitempty"`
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
	if text := s.pack(limit); text != "" {
		return text
	}
	sizes := make(map[string]int, len(s.Answers))
	for id, answer := range s.Answers {
		sizes[id] = len(encode(answer))
	}
	tooLarge := fmt.Sprintf("is over what the answers of one step may take, %d MiB that compress to %d KiB; have it read fewer or smaller objects", MaxPlainBytes>>20, limit>>10)
	s.Answers = maps.Clone(s.Answers)
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(sizes[b]-sizes[a], cmp.Compare(a, b)) })
	// Each try compresses all the rest, so each gives up twice as many.
	for batch := 1; len(largest) > 0; batch *= 2 {
		batch = min(batch, len(largest))
		for _, id := range largest[:batch] {
			s.Answers[id] = Answer{Kind: s.Answers[id].Kind, Namespaced: s.Answers[id].Namespaced, Problem: "the answer " + tooLarge}
		}
		if text := s.pack(limit); text != "" {
			return text
		}
		largest = largest[batch:]
	}
	return encode(Sheet{Format: format, Problem: "the list of answers " + tooLarge})
}

// pack gives nothing if the sheet does not fit.
func (s Sheet) pack(limit int) string {
	text := encode(s)
	if len(text) > limit && len(text) <= MaxPlainBytes {
		text = encode(Sheet{Format: format, Gzip: compress([]byte(text))})
	}
	if len(text) > limit {
		return ""
	}
	return text
}

// Fits reports whether objects that take up content would leave room in a sheet for what a worker adds to them.
func Fits(content []byte) bool {
	return len(content) <= MaxBytes/4 || len(content) <= MaxPlainBytes/2 && len(compress(content)) <= MaxBytes/2
}

func compress(content []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(content) // A buffer takes all.
	_ = writer.Close()
	return packed.Bytes()
}

func expand(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	plain, err := io.ReadAll(io.LimitReader(reader, MaxPlainBytes+1))
	if len(plain) > MaxPlainBytes {
		return nil, errTooLarge
	}
	return plain, err
}

func encode(value any) string {
	content, _ := json.Marshal(value) //nolint:errchkjson // The fields were decoded from JSON.
	return string(content)
}

// Decode reads what Encode gave, with whole numbers as int64. What it cannot read becomes the sheet's Problem.
func Decode(text string) Sheet {
	var sheet Sheet
	err := utiljson.Unmarshal([]byte(text), &sheet)
	if packed := sheet.Gzip; err == nil && len(packed) > 0 && sheet.Format <= format {
		var plain []byte
		if plain, err = expand(packed); err == nil {
			sheet = Sheet{}
			err = utiljson.Unmarshal(plain, &sheet)
		}
	}
	switch {
	case sheet.Format > format:
		return Sheet{Problem: fmt.Sprintf("the agent answers in format %d, and this manager reads up to %d; upgrade the manager", sheet.Format, format)}
	case errors.Is(err, errTooLarge):
		return Sheet{Problem: err.Error()}
	case err != nil || sheet.Format < 1:
		return Sheet{Problem: "the agent's answers cannot be read; delete its PlacementReport to have it written again"}
	}
	return sheet
}
