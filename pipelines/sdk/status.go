package sdk

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// fields are the keys of a status, or of a condition.
type fields map[string]json.RawMessage

// overlaidWith merges as the platform does: by top-level key, and conditions by type.
func (f fields) overlaidWith(later fields) (fields, error) {
	merged := fields{}
	maps.Copy(merged, f)
	maps.Copy(merged, later)
	if f["conditions"] == nil || later["conditions"] == nil {
		return merged, nil
	}
	var all []fields
	for _, status := range []fields{f, later} {
		var conditions []fields
		if err := json.Unmarshal(status["conditions"], &conditions); err != nil {
			return nil, fmt.Errorf("the status's conditions must be a list of objects: %w", err)
		}
		for _, condition := range conditions {
			all = append(slices.DeleteFunc(all, func(earlier fields) bool { return string(earlier["type"]) == string(condition["type"]) }), condition)
		}
	}
	var err error
	merged["conditions"], err = json.Marshal(all)
	return merged, err
}
