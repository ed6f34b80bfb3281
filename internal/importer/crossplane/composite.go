package crossplane

import (
	"slices"

	"github.com/troth-platform/troth/internal/importer/source"
)

// change is a write to the composite, outside its status.
type change struct {
	to path
	at source.Place
}

func (r *run) composite() party { return party{read: r.readComposite, write: r.writeComposite} }

// readComposite takes what patches write to the composite straight from its source, since a step is not shown its own status.
func (r *run) readComposite(from path, at source.Place) *term {
	if from.startsWith("status", "conditions") || len(from) > 1 && from[0] == "spec" && slices.ContainsFunc(machinery, func(key string) bool { return from[1] == key }) {
		at.Refuse("%s is Crossplane's own, and a request has no such field; remove the patch", from)
		return nil
	}
	var value *term
	if !from.startsWith("status") {
		value = r.xr.read(from)
	}
	if from.startsWith("status") || slices.ContainsFunc(r.earlier.changes, func(c change) bool { return from.startsWith(c.to...) }) {
		r.readBack = append(r.readBack, from)
		if written := get(r.earlier.written, from); written != nil {
			return written.or(value)
		}
	}
	if value == nil {
		at.Warn("%s never has a value, as the schema lacks it or nothing sets it; the patch is left out", from)
	}
	return value
}

func (r *run) writeComposite(w write, to path, at source.Place) {
	switch {
	case to.startsWith("status") && len(to) == 1:
		at.Refuse("the status cannot be set as a whole; patch its fields")
		return
	case to.startsWith("status"):
	case r.isPipeline:
		at.Warn("the patch is left out, as Crossplane takes only a composite's status from a function")
		return
	default:
		r.changes = append(r.changes, change{to, at})
	}
	writer(&r.written)(w, to, at)
}

// judgeChanges accepts a write outside the status if it only carries a value to another patch.
func (r *run) judgeChanges() {
	for _, c := range r.changes {
		if slices.ContainsFunc(r.readBack, func(from path) bool { return from.startsWith(c.to...) }) {
			c.at.Warn("the request is not changed, and the patches that read %s take the value from its source", c.to)
		} else {
			c.at.Refuse("a step sets only a request's status; patch a field of that")
		}
	}
}
