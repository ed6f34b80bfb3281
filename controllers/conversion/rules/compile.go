// Package rules compiles a Promise's conversions, and converts requests by them so that a round trip loses nothing. It does no I/O.
package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
)

const variable = "request"

// Converter converts the requests of one API. It may be shared between goroutines.
type Converter struct {
	group    string
	versions map[string]*version
}

type version struct {
	name   string
	schema *props
	// faults says in what ways a request's content is invalid at this version.
	faults func(map[string]any) []fault
	// steps lead to the neighbouring versions, by their names.
	steps map[string]*step
}

// step is one Conversion.
type step struct {
	at       *field.Path
	from, to *version
	back     *step
	env      *expression.Env
	set      []assignment
	remove   []path
	// ensure are the empty objects of the template. They are made where they are absent, and never emptied.
	ensure []path
}

// assignment is a leaf of a Conversion's template: anything but an object with constant keys.
type assignment struct {
	path  path
	value *expression.Template
}

// Compile checks conversions, which are found at the given field, against the schemas of an API.
func Compile(conversions []api.Conversion, crd *apiextensionsv1.CustomResourceDefinition, at *field.Path) (*Converter, field.ErrorList) {
	c := &Converter{group: crd.Spec.Group, versions: map[string]*version{}}
	for _, one := range crd.Spec.Versions {
		schema := &props{}
		if one.Schema != nil && one.Schema.OpenAPIV3Schema != nil {
			schema = one.Schema.OpenAPIV3Schema
		}
		c.versions[one.Name] = &version{name: one.Name, schema: schema, faults: validator(schema), steps: map[string]*step{}}
	}
	var steps []*step
	var errs field.ErrorList
	for i, conversion := range conversions {
		s, faults := c.link(conversion, at.Index(i))
		if errs = append(errs, faults...); s != nil {
			steps, errs = append(steps, s), append(errs, s.compile(conversion)...)
		}
	}
	if len(errs) == 0 {
		errs = c.checkRoutes(steps, at)
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return c, nil
}

func (c *Converter) names() []string { return slices.Sorted(maps.Keys(c.versions)) }

func (c *Converter) link(conversion api.Conversion, at *field.Path) (*step, field.ErrorList) {
	from, to := c.versions[conversion.From], c.versions[conversion.To]
	var fault *field.Error
	switch {
	case from == nil:
		fault = field.NotSupported(at.Child("from"), conversion.From, c.names())
	case to == nil:
		fault = field.NotSupported(at.Child("to"), conversion.To, c.names())
	case from == to:
		fault = field.Invalid(at.Child("to"), to.name, "must differ from `from`")
	case from.steps[to.name] != nil:
		fault = field.Forbidden(at, fmt.Sprintf("%s converts from %s to %s too; merge the two", from.steps[to.name].at, from.name, to.name))
	case to.steps[from.name] == nil && c.route(from.name, to.name) != nil:
		// What is kept for a version is relative to its neighbour, so a request must come back the way that it went.
		fault = field.Forbidden(at, fmt.Sprintf("%s and %s are already connected through other versions, and there may be only one route; remove this entry", from.name, to.name))
	}
	if fault != nil {
		return nil, field.ErrorList{fault}
	}
	s := &step{at: at, from: from, to: to, back: to.steps[from.name]}
	if from.steps[to.name] = s; s.back != nil {
		s.back.back = s
	}
	return s, nil
}

func (c *Converter) checkRoutes(steps []*step, at *field.Path) (errs field.ErrorList) {
	for _, s := range steps {
		if s.back == nil {
			errs = append(errs, field.Required(s.at, fmt.Sprintf("there is no way back; add an entry with from: %s and to: %s", s.to.name, s.from.name)))
		}
	}
	names := c.names()
	for _, name := range names[1:] {
		if len(errs) == 0 && c.route(names[0], name) == nil {
			errs = append(errs, field.Required(at, fmt.Sprintf("there is no route between %s and %s; add entries to and from %[2]s, which need no rules if the schemas agree", names[0], name)))
		}
	}
	return errs
}

// route gives the steps from one version to another, or nil if there are none.
func (c *Converter) route(from, to string) []*step {
	routes := map[string][]*step{from: nil}
	for queue := []string{from}; len(queue) > 0 && c.versions[from] != nil; queue = queue[1:] {
		for next, s := range c.versions[queue[0]].steps {
			if _, reached := routes[next]; !reached {
				routes[next], queue = append(slices.Clip(routes[queue[0]]), s), append(queue, next)
			}
		}
	}
	return routes[to]
}

func (s *step) compile(conversion api.Conversion) (errs field.ErrorList) {
	var err error
	if s.env, err = expression.NewEnv(map[string]*expression.Type{variable: expression.FromResourceSchema(s.from.schema)}); err != nil {
		return field.ErrorList{field.InternalError(s.at, err)}
	}
	for i, written := range conversion.Remove {
		removed, at := path(strings.Split(written, ".")), s.at.Child("remove").Index(i)
		if _, held := schemaAt(s.from.schema, removed); !held || slices.Contains(removed, "") {
			errs = append(errs, field.Invalid(at, written, "is not a field of "+s.from.name))
		}
		errs, s.remove = append(errs, checkWritable(removed, at)...), append(s.remove, removed)
	}
	if conversion.Set != nil && len(conversion.Set.Raw) > 0 {
		var template map[string]any
		if err := json.Unmarshal(conversion.Set.Raw, &template); err != nil {
			return append(errs, field.Invalid(s.at.Child("set"), field.OmitValueType{}, "must be an object"))
		}
		for _, key := range slices.Sorted(maps.Keys(template)) {
			errs = append(errs, s.assign(path{key}, template[key], s.at.Child("set", key))...)
		}
	}
	if len(errs) > 0 {
		return errs
	}
	return s.checkCarried(nil, s.from.schema, s.to.schema)
}

func (s *step) assign(target path, value any, at *field.Path) (errs field.ErrorList) {
	schema, held := schemaAt(s.to.schema, target)
	if !held {
		return field.ErrorList{field.Forbidden(at, fmt.Sprintf("%s has no field %s", s.to.name, target))}
	}
	object, isObject := value.(map[string]any)
	if keys := slices.Sorted(maps.Keys(object)); len(keys) > 0 && !slices.ContainsFunc(keys, isComputed) {
		for _, key := range keys {
			errs = append(errs, s.assign(target.child(key), object[key], at.Child(key))...)
		}
		return errs
	}
	if errs = checkWritable(target, at); len(errs) > 0 {
		return errs
	}
	if isObject && len(object) == 0 {
		s.ensure = append(s.ensure, target)
		return s.checkType(value, schema, at)
	}
	template, errs := s.env.Template(value, at)
	if len(errs) > 0 {
		return errs
	}
	s.set = append(s.set, assignment{target, template})
	if errs = append(checkReads(template, target), s.checkType(value, schema, at)...); len(errs) > 0 {
		return errs
	}
	return s.checkMoved(value, template, target, schema)
}

func isComputed(text string) bool { return strings.Contains(text, "${") }

// mentioned are the fields that the step sets or removes.
func (s *step) mentioned() []path {
	paths := slices.Clone(s.remove)
	for _, one := range s.set {
		paths = append(paths, one.path)
	}
	return paths
}
