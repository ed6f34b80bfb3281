package compose

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/troth-platform/troth/lib/expression"
)

// reads are the parts of a resource's objects that expressions refer to.
type reads struct {
	// paths lead through maps only. An empty one is the whole object.
	paths      [][]string
	secretKeys []string
}

// needsOf gives the resources that expressions refer to.
func (c *compiler) needsOf(expressions ...*expression.Expression) []need {
	var needs []need
	for _, x := range expressions {
		for _, reference := range x.References {
			r := c.byID[reference.Variable]
			if r == nil {
				continue
			}
			at := slices.IndexFunc(needs, func(n need) bool { return n.resource == r })
			if at < 0 {
				at, needs = len(needs), append(needs, need{resource: r, at: x.Path})
			}
			if path, reads := fieldOf(reference, r.isList); reads {
				needs[at].paths = append(needs[at].paths, path)
			}
		}
	}
	return needs
}

// read is needsOf that also has the worker report what the expressions refer to.
func (c *compiler) read(expressions []*expression.Expression, withSecrets bool) []need {
	c.used = append(c.used, expressions...)
	for _, x := range expressions {
		for _, need := range c.needsOf(x) {
			c.observe(need.resource, x.Path)
			for _, path := range need.paths {
				c.readField(need.resource, path, withSecrets, x.Path)
			}
		}
	}
	return c.needsOf(expressions...)
}

// fieldOf gives the part of each object that a reference reads, if it reads more than how many there are.
func fieldOf(reference expression.Reference, isList bool) (path []string, reads bool) {
	path = reference.Path
	if isList {
		if len(path) == 0 {
			return nil, !reference.Outline
		}
		path = path[1:]
	}
	if computed := slices.Index(path, expression.Any); computed >= 0 {
		path = path[:computed]
	}
	return path, true
}

func (c *compiler) observe(r *resource, at *field.Path) {
	if r.reads != nil {
		return
	}
	r.reads = &reads{}
	if c.ForPromise {
		c.refuse(field.Forbidden(at, "a Promise's own output goes to many workers, so it cannot read "+r.id+" on one; take the value from the Promise"))
	}
}

func (c *compiler) readField(r *resource, path []string, withSecrets bool, at *field.Path) {
	isSecret := r.APIVersion == "v1" && r.Kind == "Secret"
	switch {
	case !isSecret || len(path) > 0 && path[0] != "data" && path[0] != "stringData":
		r.reads.paths = append(r.reads.paths, path)
	case !withSecrets:
		c.refuse(field.Forbidden(at, "reads the values of the Secret "+r.id+", which only connectionDetails may do; have the workload refer to the Secret by its name"))
	case len(path) < 2 || path[0] != "data":
		c.refuse(field.Forbidden(at, "must name each key that it reads of a Secret, as in string(base64.decode("+r.id+".data.password))"))
	default:
		r.reads.secretKeys = append(r.reads.secretKeys, path[1])
	}
}

// settle drops each path that lies within another.
func (r *reads) settle() {
	if r == nil {
		return
	}
	slices.SortFunc(r.paths, slices.Compare)
	var outermost [][]string
	for _, path := range r.paths {
		if last := len(outermost) - 1; last < 0 || !slices.Equal(outermost[last], path[:min(len(path), len(outermost[last]))]) {
			outermost = append(outermost, path)
		}
	}
	slices.Sort(r.secretKeys)
	r.paths, r.secretKeys = outermost, slices.Compact(r.secretKeys)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// pointers gives the paths as an Observation has them.
func (r *reads) pointers() (fields []string, whole bool) {
	for _, path := range r.paths {
		if len(path) == 0 {
			return nil, true
		}
		var pointer strings.Builder
		for _, key := range path {
			pointer.WriteString("/" + pointerEscapes.Replace(key))
		}
		fields = append(fields, pointer.String())
	}
	return fields, false
}

// pad adds the maps that lead to each path. A worker leaves them out with a field that is missing, and has() would fail on that.
func (r *reads) pad(object map[string]any) {
	paths := r.paths
	if len(r.secretKeys) > 0 {
		paths = append(slices.Clip(paths), []string{"data", r.secretKeys[0]})
	}
	for _, path := range paths {
		parent := object
		for i := 0; parent != nil && i < len(path)-1; i++ {
			if parent[path[i]] == nil {
				parent[path[i]] = map[string]any{}
			}
			parent, _ = parent[path[i]].(map[string]any)
		}
	}
}
