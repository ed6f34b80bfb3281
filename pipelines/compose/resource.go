package compose

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
)

// resource is a compiled api.ComposedResource.
type resource struct {
	id string
	at *field.Path
	metav1.TypeMeta
	external bool
	// isList is true if the id stands for a list of objects.
	isList bool

	// template is the object, or an externalRef's metadata. Its variables are those of itemEnv.
	template    *expression.Template
	itemEnv     *expression.Env
	forEach     []dimension
	includeWhen []condition
	readyWhen   []*expression.Expression
	readyEnv    *expression.Env

	needs []need
	// reads is what is asked of the worker, or nil if nothing refers to the resource.
	reads *reads
}

type dimension struct {
	variable string
	list     *expression.Expression
	// observed is true if the items may come from the worker.
	observed bool
}

type condition struct {
	*expression.Expression
	needs []need
}

// need is a resource that expressions refer to.
type need struct {
	*resource
	// at is the first field that does.
	at    *field.Path
	paths [][]string
}

// file is where the resource's objects are published.
func (r *resource) file() string {
	if strings.EqualFold(r.id, "kustomization") { // Flux would take that file for the folder's own.
		return r.id + "-resource.yaml"
	}
	return r.id + ".yaml"
}

// awaitsValue tells a value that the worker may yet have from one that the request lacks.
func (r *resource) awaitsValue(err error) bool {
	variable, missing := missingIn(err)
	at := slices.IndexFunc(r.forEach, func(d dimension) bool { return d.variable == variable })
	return missing && variable != requestVariable && len(r.needs) > 0 && (at < 0 || r.forEach[at].observed)
}

func (r *resource) objectType() *expression.Type {
	if builtIn, known := scheme.Scheme.AllKnownTypes()[r.GroupVersionKind()]; known {
		return expression.FromGo(builtIn)
	}
	return expression.FromResourceSchema(nil)
}

func (r *resource) variableType() *expression.Type {
	if r.isList {
		return expression.ListOf(r.objectType())
	}
	return r.objectType()
}

// declare reads what other resources must know of this one before their expressions are compiled.
func (c *compiler) declare(spec *api.ComposedResource, at *field.Path) *resource {
	r := &resource{id: spec.ID, at: at, isList: len(spec.ForEach) > 0}
	c.checkName(spec.ID, at.Child("id"))
	for id := range c.byID {
		if strings.EqualFold(id, spec.ID) { // Their files would be one on some disks.
			c.refuse(field.Duplicate(at.Child("id"), spec.ID))
		}
	}
	c.byID[r.id] = r

	switch ref := spec.ExternalRef; {
	case (ref == nil) == (spec.Template == nil):
		c.refuse(field.Invalid(at, field.OmitValueType{}, "must have either a template or an externalRef"))
	case ref == nil:
		var head struct {
			metav1.TypeMeta
			Metadata json.RawMessage `json:"metadata"`
		}
		var named struct {
			Name any `json:"name"`
		}
		if json.Unmarshal(spec.Template.Raw, &head) != nil {
			c.refuse(field.Invalid(at.Child("template"), field.OmitValueType{}, "must be an object with apiVersion, kind and metadata"))
			break
		}
		// Metadata that is an expression is checked once it has a value.
		if head.Metadata == nil || json.Unmarshal(head.Metadata, &named) == nil && named.Name == nil {
			c.refuse(field.Required(at.Child("template", "metadata", "name"), "name the object, for instance ${request.metadata.name}"))
		}
		r.TypeMeta = head.TypeMeta
		c.checkType(r, at.Child("template"))
	default:
		r.TypeMeta, r.external, r.isList = metav1.TypeMeta{APIVersion: ref.APIVersion, Kind: ref.Kind}, true, ref.Metadata.Selector != nil
		c.checkType(r, at.Child("externalRef"))
		if (ref.Metadata.Name == "") == (ref.Metadata.Selector == nil) {
			c.refuse(field.Invalid(at.Child("externalRef", "metadata"), field.OmitValueType{}, "must have either a name or a selector"))
		}
		if len(spec.ForEach) > 0 {
			c.refuse(field.Forbidden(at.Child("forEach"), "an externalRef reads several objects through metadata.selector"))
		}
	}
	return r
}

func (c *compiler) checkType(r *resource, at *field.Path) {
	const fixed = "; it decides the types of expressions, so it cannot be one itself: use a resource for each, with includeWhen"
	if version, err := schema.ParseGroupVersion(r.APIVersion); err != nil || version.Version == "" || strings.Contains(r.APIVersion, "${") {
		c.refuse(field.Invalid(at.Child("apiVersion"), r.APIVersion, "must be a version or group/version, such as apps/v1"+fixed))
	}
	switch {
	case r.Kind == "" || strings.Contains(r.Kind, "${"):
		c.refuse(field.Invalid(at.Child("kind"), r.Kind, "must be a kind, such as Deployment"+fixed))
	case r.Kind == "List":
		c.refuse(field.Invalid(at.Child("kind"), r.Kind, "is no object on a worker; make several objects with forEach"))
	}
}

// define compiles a resource's expressions.
func (c *compiler) define(r *resource, spec *api.ComposedResource) {
	var used []*expression.Expression
	for i, text := range spec.IncludeWhen {
		if x := c.boolean(c.env, text, r.at.Child("includeWhen").Index(i)); x != nil {
			used, r.includeWhen = append(used, x), append(r.includeWhen, condition{x, c.needsOf(x)})
		}
	}
	if !c.dimensions(r, spec.ForEach) {
		return
	}
	for _, dimension := range r.forEach {
		used = append(used, dimension.list)
	}
	var errs field.ErrorList
	if r.external {
		raw, _ := json.Marshal(spec.ExternalRef.Metadata) //nolint:errchkjson // It holds only strings.
		r.template, errs = r.itemEnv.JSONTemplate(raw, nil, r.at.Child("externalRef", "metadata"))
		c.observe(r, r.at.Child("externalRef"))
	} else {
		r.template, errs = r.itemEnv.JSONTemplate(spec.Template.Raw, r.objectType(), r.at.Child("template"))
	}
	if c.refuse(errs...); r.template != nil {
		used = append(used, r.template.Expressions...)
	}
	r.needs = c.read(used, false)
	c.readiness(r, spec.ReadyWhen)
}

func (c *compiler) boolean(env *expression.Env, text string, at *field.Path) *expression.Expression {
	x, errs := env.Standalone(text, at)
	if c.refuse(errs...); x != nil && !x.MayBeBool() {
		c.refuse(field.Invalid(at, text, "must yield a bool, not "+x.TypeName()))
	}
	return x
}

// dimensions compiles forEach, and reports whether the template's variables are all known.
func (c *compiler) dimensions(r *resource, forEach []map[string]string) bool {
	before, at := len(c.errs), r.at.Child("forEach")
	if len(forEach) > maxDimensions {
		c.refuse(field.TooMany(at, len(forEach), maxDimensions))
		return false
	}
	variables := map[string]*expression.Type{}
	for i, entry := range forEach {
		if len(entry) != 1 {
			c.refuse(field.Invalid(at.Index(i), field.OmitValueType{}, "must map one variable to a list, such as region: ${request.spec.regions}"))
			continue
		}
		name := slices.Collect(maps.Keys(entry))[0]
		at := at.Index(i).Child(name)
		c.checkName(name, at)
		if _, taken := variables[name]; taken || c.byID[name] != nil {
			c.refuse(field.Invalid(at, name, "is already the name of a resource or a variable"))
		}
		list, errs := c.env.Standalone(entry[name], at)
		if c.refuse(errs...); list == nil {
			continue
		}
		if !list.MayBeList() {
			c.refuse(field.Invalid(at, entry[name], fmt.Sprintf("must yield a list, not %s; a map's keys are map.map(key, key)", list.TypeName())))
		}
		variables[name], r.forEach = list.Type().Element(), append(r.forEach, dimension{name, list, len(c.needsOf(list)) > 0})
	}
	if len(c.errs) == before {
		r.itemEnv = c.extend(variables, at)
	}
	return len(c.errs) == before
}

func (c *compiler) extend(variables map[string]*expression.Type, at *field.Path) *expression.Env {
	if len(variables) == 0 {
		return c.env
	}
	env, err := c.env.With(variables)
	if err != nil {
		c.refuse(field.InternalError(at, err))
		return c.env
	}
	return env
}

func (c *compiler) readiness(r *resource, readyWhen []string) {
	if len(readyWhen) == 0 {
		return
	}
	at, self, allowed := r.at.Child("readyWhen"), r.id, r
	c.observe(r, at)
	if r.readyEnv = c.env; r.isList {
		self, allowed = eachVariable, nil
		r.readyEnv = c.extend(map[string]*expression.Type{eachVariable: r.objectType()}, at)
	}
	for i, text := range readyWhen {
		x := c.boolean(r.readyEnv, text, at.Index(i))
		if x == nil {
			continue
		}
		r.readyWhen = append(r.readyWhen, x)
		for _, reference := range x.References {
			if path, reads := fieldOf(reference, false); reads && reference.Variable == self {
				c.readField(r, path, false, x.Path)
			}
		}
	}
	c.confine(r.readyWhen, allowed, fmt.Sprintf("readyWhen may refer only to %s and %s", self, requestVariable))
}
