package caller

import (
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Part is a part of a view.
type Part struct {
	// ID is for programs, and Of tells apart the parts that share one.
	ID string `json:"id"`
	Of string `json:"of,omitempty"`
	// What is for people.
	What string `json:"what"`
}

// Omission is a part that a view lacks.
type Omission struct {
	Part
	// Forbidden is true if the caller lacks a right, and false if the read failed.
	Forbidden bool `json:"forbidden"`
	// Message is the error, which names any right that is missing.
	Message string `json:"message"`
}

// Omissions has one entry for each part.
type Omissions []Omission

// Note records that err kept a part out, if there is an error.
func (o *Omissions) Note(part Part, err error) {
	if err != nil && !o.Lacks(part) {
		*o = append(*o, Omission{Part: part, Forbidden: apierrors.IsForbidden(err), Message: err.Error()})
	}
}

// Lacks reports whether a part is left out, for whatever cause.
func (o Omissions) Lacks(part Part) bool {
	return slices.ContainsFunc(o, func(omission Omission) bool { return omission.Part == part })
}

// Forbids reports whether the caller has no right to a part.
func (o Omissions) Forbids(part Part) bool {
	return slices.ContainsFunc(o, func(omission Omission) bool { return omission.Part == part && omission.Forbidden })
}

// Forbidden names the parts that the caller has no right to.
func (o Omissions) Forbidden() (parts []string) {
	for _, omission := range o {
		if omission.Forbidden {
			parts = append(parts, omission.What)
		}
	}
	return parts
}

// Failed are the others, whose reading went wrong.
func (o Omissions) Failed() Omissions {
	return slices.DeleteFunc(slices.Clone(o), func(omission Omission) bool { return omission.Forbidden })
}

// Failure is the first that no missing right explains, or nil.
func (o Omissions) Failure() error {
	if failed := o.Failed(); len(failed) > 0 {
		return fmt.Errorf("cannot read %s: %s", failed[0].What, failed[0].Message)
	}
	return nil
}
