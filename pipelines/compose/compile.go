// Package compose turns a Composition into a step that the manager evaluates. It does no I/O.
package compose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/expression"
	"github.com/troth-platform/troth/pipelines"
)

const (
	requestVariable = "request"
	// eachVariable is one object of a list, in readyWhen.
	eachVariable = "each"

	maxResources  = 256
	maxDimensions = 10
	maxItems      = 1000
	maxObjects    = 4000
	maxBytes      = 32 << 20
)

// Options say what a composition's `request` is.
type Options struct {
	// Schema is the root schema of the request's version. With none, only its metadata is typed.
	Schema *apiextensionsv1.JSONSchemaProps
	// ForPromise makes `request` the Promise itself, whose output goes to many workers, so that none can be read.
	ForPromise bool
}

// composition never changes once compiled.
type composition struct {
	env *expression.Env
	// resources come after those that they need.
	resources  []*resource
	status     []statusField
	selectors  []label
	demands    []demand
	connection *connection
}

type compiler struct {
	Options
	env  *expression.Env
	byID map[string]*resource
	// used are the expressions of the resources, the status and the connection details.
	used []*expression.Expression
	errs field.ErrorList
}

// Compile checks a composition, which is found at the given field. The result may be shared between goroutines.
func Compile(spec *api.Composition, options Options, at *field.Path) (pipelines.Evaluator, field.ErrorList) {
	if len(spec.Resources) > maxResources {
		return nil, field.ErrorList{field.TooMany(at.Child("resources"), len(spec.Resources), maxResources)}
	}
	c := &compiler{Options: options, byID: map[string]*resource{}}
	// Other steps set the status, whatever the schema says of it.
	variables := map[string]*expression.Type{requestVariable: expression.FromResourceSchema(options.Schema).WithField("status", nil)}
	resources := make([]*resource, len(spec.Resources))
	for i := range spec.Resources {
		resources[i] = c.declare(&spec.Resources[i], at.Child("resources").Index(i))
		variables[resources[i].id] = resources[i].variableType()
	}
	if len(c.errs) > 0 {
		return nil, c.errs
	}
	var err error
	if c.env, err = expression.NewEnv(variables); err != nil {
		return nil, field.ErrorList{field.InternalError(at, err)}
	}
	for i, r := range resources {
		c.define(r, &spec.Resources[i])
	}
	compiled := &composition{
		env: c.env, resources: c.inOrder(resources), status: c.status(spec.Status, at.Child("status")),
		demands:    c.demands(spec.DestinationSelectors, at.Child("destinationSelectors")),
		selectors:  c.selectors(spec.DestinationSelectors, at.Child("destinationSelectors")),
		connection: c.connection(spec.ConnectionDetails, at.Child("connectionDetails")),
	}
	if c.refuseOwnStatus(compiled.status); len(c.errs) > 0 {
		return nil, c.errs
	}
	for _, r := range resources {
		r.reads.settle()
	}
	return compiled, nil
}

func (c *compiler) refuse(errs ...*field.Error) { c.errs = append(c.errs, errs...) }

var (
	identifier    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)
	reservedNames = []string{
		requestVariable, eachVariable, "true", "false", "null", "in",
		"bool", "bytes", "double", "int", "list", "map", "null_type", "optional_type", "string", "type", "uint",
	}
	// keywords may name a resource that nothing refers to.
	keywords = strings.Fields("as break const continue else for function if import let loop namespace package return var void while")
)

// IsReserved reports whether a name means something else in expressions, which then cannot refer to a resource by it.
func IsReserved(name string) bool {
	return slices.Contains(reservedNames, name) || slices.Contains(keywords, name)
}

func (c *compiler) checkName(name string, at *field.Path) {
	switch {
	case !identifier.MatchString(name):
		c.refuse(field.Invalid(at, name, "must be up to 63 letters, digits and underscores that start with a letter, such as appConfig"))
	case slices.Contains(reservedNames, name):
		c.refuse(field.Invalid(at, name, "means something else in expressions; choose another name"))
	}
}

// inOrder puts each resource after those that it needs, and refuses cycles.
func (c *compiler) inOrder(resources []*resource) []*resource {
	var ordered, trail []*resource
	var visit func(*resource)
	visit = func(r *resource) {
		if slices.Contains(ordered, r) {
			return
		}
		trail = append(trail, r)
		for _, need := range r.needs {
			start := slices.Index(trail, need.resource)
			if start < 0 {
				visit(need.resource)
				continue
			}
			var cycle []string
			for _, member := range trail[start:] {
				cycle = append(cycle, member.id)
			}
			c.refuse(field.Invalid(need.at, need.id, fmt.Sprintf("makes a cycle, %s -> %s, in which none can be published first; take the value from the request",
				strings.Join(cycle, " -> "), need.id)))
		}
		ordered, trail = append(ordered, r), trail[:len(trail)-1]
	}
	for _, r := range resources {
		visit(r)
	}
	return ordered
}

// confine refuses expressions that refer to a resource other than the one allowed, if any.
func (c *compiler) confine(expressions []*expression.Expression, allowed *resource, why string) {
	for _, x := range expressions {
		for _, reference := range x.References {
			if other := c.byID[reference.Variable]; other != nil && other != allowed {
				c.refuse(field.Invalid(x.Path, other.id, why))
				break
			}
		}
	}
}
