package schedule

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

// Slot is one group on one Destination.
type Slot struct{ Group, Destination string }

// SlotOf is the slot that a placement fills.
func SlotOf(placement *api.WorkPlacement) Slot {
	return Slot{Group: placement.Spec.ID, Destination: placement.Spec.TargetDestinationName}
}

// Choices maps a group's id to the Destinations chosen for it, in order of name.
// They are kept on the Work, so that losing a WorkPlacement moves nothing.
type Choices map[string][]string

// ChoicesOf reads a Work's choices.
func ChoicesOf(work *api.Work) (Choices, error) {
	var choices Choices
	if recorded, found := work.Annotations[api.DestinationsAnnotation]; found {
		if err := json.Unmarshal([]byte(recorded), &choices); err != nil {
			return nil, fmt.Errorf("the annotation %s of Work %s/%s is unreadable; remove it, and it is rebuilt from the WorkPlacements: %w",
				api.DestinationsAnnotation, work.Namespace, work.Name, err)
		}
	}
	return choices, nil
}

// Has reports whether slot was chosen.
func (c Choices) Has(slot Slot) bool { return slices.Contains(c[slot.Group], slot.Destination) }

// Drop clears one choice.
func (c Choices) Drop(slot Slot) {
	left := slices.DeleteFunc(slices.Clone(c[slot.Group]), func(name string) bool { return name == slot.Destination })
	if len(left) == 0 {
		delete(c, slot.Group)
		return
	}
	c[slot.Group] = left
}

// Record writes the choices on work.
func (c Choices) Record(work *api.Work) { record(work, api.DestinationsAnnotation, c) }

// record keeps a map in an annotation, which goes if the map is empty.
func record[M ~map[string]V, V any](work *api.Work, annotation string, entries M) {
	if len(entries) == 0 {
		delete(work.Annotations, annotation)
		return
	}
	recorded, _ := json.Marshal(entries) //nolint:errchkjson // Strings and booleans always encode.
	metav1.SetMetaDataAnnotation(&work.ObjectMeta, annotation, string(recorded))
}
