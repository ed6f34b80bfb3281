package compose

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines"
)

// statusField is a part of the status that is set, kept or left out as a whole.
type statusField struct {
	path     []string
	template *expression.Template
	needs    []need
}

func (c *compiler) status(raw *runtime.RawExtension, at *field.Path) []statusField {
	if raw == nil {
		return nil
	}
	var status map[string]any
	if json.Unmarshal(raw.Raw, &status) != nil {
		c.refuse(field.Invalid(at, field.OmitValueType{}, "must map the names of fields to their templates"))
	}
	var fields []statusField
	for _, key := range sortedKeys(status) {
		switch {
		case strings.Contains(key, "${"):
			c.refuse(field.Invalid(at, key, "a top-level key of the status cannot be an expression; put it under a fixed one"))
		case key != "message" && key != "conditions" && slices.Contains(slices.Concat(pipelines.SharedStatusKeys(), pipelines.PlatformStatusKeys()), key):
			c.refuse(field.Forbidden(at.Child(key), "belongs to the platform; use another key"))
		default:
			fields = append(fields, c.statusFields(status[key], []string{key}, at.Child(key))...)
		}
	}
	return fields
}

// refuseOwnStatus keeps a step from reading a status key that it sets. Its own are hidden from it, so the value would come and go.
func (c *compiler) refuseOwnStatus(status []statusField) {
	for _, x := range c.used {
		for _, reference := range x.References {
			if path := reference.Path; reference.Variable == requestVariable && len(path) > 1 && path[0] == "status" &&
				slices.ContainsFunc(status, func(f statusField) bool { return f.path[0] == path[1] }) {
				c.refuse(field.Invalid(x.Path, x.Source, "reads status."+path[1]+", which this composition replaces whole; refer to its source, or set another key"))
				break
			}
		}
	}
}

func (c *compiler) statusFields(value any, path []string, at *field.Path) (fields []statusField) {
	members, _ := value.(map[string]any)
	keys := sortedKeys(members)
	if len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return strings.Contains(key, "${") }) {
		for _, key := range keys {
			fields = append(fields, c.statusFields(members[key], append(slices.Clip(path), key), at.Child(key))...)
		}
		return fields
	}
	template, errs := c.env.Template(value, at)
	if c.refuse(errs...); template == nil {
		return nil
	}
	return []statusField{{path, template, c.read(template.Expressions, false)}}
}

// availability says whether expressions can be evaluated on the resources that they need, ready or not.
type availability int

const (
	available availability = iota
	// unknown lasts until the worker reports.
	unknown
	// absent is for what is not on the worker, and leftOut for what is not meant to be.
	absent
	leftOut
)

func (e *evaluation) availability(needs []need) availability {
	worst := available
	for _, need := range needs {
		switch s := e.standings[need.resource]; {
		case s.excluded:
			return leftOut
		case !s.known:
			worst = max(worst, unknown)
		case !s.present:
			worst = absent
		}
	}
	return worst
}

// renderStatus leaves out a field whose sources are not there, and keeps the last value of one whose sources are not known.
func (e *evaluation) renderStatus() *pipelines.StatusUpdate {
	status := map[string]any{}
	for _, f := range e.status {
		var value any
		switch e.availability(f.needs) {
		case available:
			var err error
			value, _, err = f.template.Render(e.scope)
			if _, missing := missingIn(err); err != nil && !missing {
				e.fail(err)
			}
		case unknown:
			if f.path[0] == "conditions" || slices.Contains(e.OwnFields, f.path[0]) {
				value, _, _ = unstructured.NestedFieldCopy(e.Object.Object, append([]string{"status"}, f.path...)...)
			}
		case absent, leftOut:
		}
		if value != nil {
			_ = unstructured.SetNestedField(status, value, f.path...) // No path lies within another.
		}
	}
	update, err := pipelines.ReadStatus(status)
	if err != nil {
		e.fail(fmt.Errorf("its status cannot be set: %w", err))
		return nil
	}
	return &update
}
