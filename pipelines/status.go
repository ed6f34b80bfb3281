package pipelines

import (
	"errors"
	"fmt"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/troth-platform/troth/lib/manifest"
)

// StatusUpdate is what a step merges into its object's status.
type StatusUpdate struct {
	// Message, if set, replaces status.message.
	Message *string
	// Conditions replace those of the same type.
	Conditions []metav1.Condition
	// Given are Conditions as the step wrote them, with any fields of its own.
	Given []map[string]any
	// Fields replace top-level keys whole. Their shape is the Promise author's; nil removes a key.
	Fields map[string]any
}

func parseStatus(content []byte) (StatusUpdate, error) {
	document, err := manifest.Sole(content)
	if err != nil {
		return StatusUpdate{}, err
	}
	fields, isMap := document.(map[string]any)
	if document != nil && !isMap {
		return StatusUpdate{}, errors.New("it must be a map")
	}
	return ReadStatus(fields)
}

// ReadStatus reads the status that a step returned, as decoded JSON.
func ReadStatus(fields map[string]any) (StatusUpdate, error) {
	update := StatusUpdate{Fields: maps.Clone(fields)}
	for _, reserved := range []string{"kratix", "troth"} {
		if _, found := update.Fields[reserved]; found {
			return update, fmt.Errorf("the key %q belongs to the platform; use another", reserved)
		}
	}
	var known struct {
		Message    *string          `json:"message"`
		Conditions []map[string]any `json:"conditions"`
	}
	const shape = `"message" must be text, and "conditions" a list of conditions: %w`
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(update.Fields, &known); err != nil {
		return update, fmt.Errorf(shape, err)
	}
	for i, given := range known.Conditions {
		var condition metav1.Condition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(given, &condition); err != nil {
			return update, fmt.Errorf(shape, err)
		}
		if condition.Type == "" {
			return update, fmt.Errorf("condition %d has no type", i+1)
		}
		update.Conditions = append(update.Conditions, condition)
	}
	update.Message, update.Given = known.Message, known.Conditions
	// The platform keeps its counters, whatever a step says of them.
	for _, key := range SharedStatusKeys() {
		delete(update.Fields, key)
	}
	return update, nil
}

// SharedStatusKeys are the top-level keys of api.WorkflowStatus.
func SharedStatusKeys() []string {
	return []string{"message", "observedGeneration", "conditions", "workflows", "workflowsSucceeded", "workflowsFailed", "kratix", "troth"}
}

// PlatformStatusKeys are the further top-level keys that the platform keeps in a request's status.
func PlatformStatusKeys() []string {
	return []string{"lastSuccessfulConfigureWorkflowTime", "promiseVersion", "resourceBindingVersion", "healthStatus"}
}
