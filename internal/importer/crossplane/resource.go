package crossplane

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/troth-platform/troth/internal/importer/source"
)

// siblingLabel marks the objects of one request, for the selectors that Crossplane matches by their owner.
const siblingLabel = "troth.dev/composite"

// resource is a composed resource as the patches so far leave it.
type resource struct {
	name, id string
	kind     schema.GroupVersionKind
	tree     node
	at       source.Place
	// mentions are its entries in the steps' inputs.
	mentions []mention
}

type mention struct {
	*template
	at source.Place
}

// resource starts a resource from its base, or finds that of an earlier step.
func (r *run) resource(written *template, at source.Place) *resource {
	earlier := slices.IndexFunc(r.composed, func(one *resource) bool { return one.name == written.Name && written.Name != "" })
	switch {
	case written.Base == nil && earlier < 0:
		at.Child("base").Refuse("is needed, as no earlier step that can be translated makes %q", written.Name)
		return nil
	case written.Base == nil:
	case earlier >= 0:
		at.Child("name").Refuse("%s also names an earlier resource; rename or remove one", written.Name)
		return nil
	default:
		kind := (&unstructured.Unstructured{Object: written.Base}).GroupVersionKind()
		id := r.ids.Take(ownNames.ReplaceAllString(lowerCamel(cmp.Or(written.Name, kind.Kind)), "${0}Resource"))
		earlier, r.composed = len(r.composed), append(r.composed, &resource{name: written.Name, id: id, kind: kind, tree: plant(written.Base), at: at})
	}
	found := r.composed[earlier]
	found.mentions = append(found.mentions, mention{written, at})
	return found
}

var (
	leadingCapitals = regexp.MustCompile(`^[A-Z]+`)
	// ownNames are the variables and the families of functions in the expressions that are written here.
	ownNames  = regexp.MustCompile(`^(value\W*\d*|item|subject|condition|base64|cel|hash|json|math|optional|random|strings)$`)
	wordStart = regexp.MustCompile(`([a-z0-9])([A-Z])`)
)

// lowerCamel makes RDSInstance rdsInstance.
func lowerCamel(name string) string {
	end := len(leadingCapitals.FindString(name))
	if end > 1 && end < len(name) && name[end] >= 'a' && name[end] <= 'z' {
		end--
	}
	return strings.ToLower(name[:end]) + name[end:]
}

// party is written as its template, and read as it is on the worker.
func (c *resource) party() party {
	return party{write: writer(&c.tree), read: func(from path, _ source.Place) *term { return c.observed(from) }}
}

func (c *resource) observed(from path) *term { return get(certain(c.id, nil), from) }

func (c *resource) isBuiltIn() bool { return scheme.Scheme.Recognizes(c.kind) }

func (c *resource) set(value *term, to ...any) {
	writer(&c.tree)(write{value: value}, to, c.at.Child("base"))
}

// namespaceMark tells apart the requests of one name in two namespaces.
func namespaceMark() *term {
	return certain("random.seededString(5, request.metadata.namespace)", nil).ofKind(kindString)
}

// template gives the object a name, which Crossplane would make up, and says whether it has a namespace.
func (c *resource) template(scope string) any {
	metadata := func(key string) *term { return get(c.tree, path{"metadata", key}) }
	request := func(key string) *term { return certain("request.metadata."+key, nil).ofKind(kindString) }
	// Crossplane's providers serve their namespaced kinds in groups with an m.
	namespaced := scope == scopeNamespaced || c.isBuiltIn() || strings.Contains(c.kind.Group, ".m.")
	suffix := strings.Trim(strings.ToLower(strings.ReplaceAll(wordStart.ReplaceAllString(c.id, "$1-$2"), "_", "-")), "-")
	layout, values := "%s-"+suffix, []*term{request("name")}
	if prefix := metadata("generateName"); prefix != nil {
		layout, values = "%s"+layout, []*term{prefix.or(constant("")), request("name")}
	}
	if !namespaced || metadata("namespace") != nil && scope != scopeNamespaced { // Requests of one name in two namespaces must not share it.
		layout, values = layout+"-%s", append(values, namespaceMark())
	}
	if name, err := format(layout, values); err == nil {
		c.set(metadata("name").or(name), "metadata", "name")
	}
	if !namespaced {
		c.set(metadata("namespace").or(constant("")), "metadata", "namespace")
	}
	if scope == scopeNamespaced && metadata("namespace") != nil && metadata("namespace").sure != request("namespace").sure {
		c.at.Warn("its namespace becomes the request's, as Crossplane keeps a namespaced composite's resources in its own")
		c.set(request("namespace"), "metadata", "namespace")
	}
	return templateOf(c.tree, nil)
}

// linkSiblings replaces matchControllerRef by a label, since objects on a worker have no owner there.
func (r *run) linkSiblings() {
	uid, linked := certain("request.metadata.uid", nil).ofKind(kindString), false
	var visit func(c *resource, n node, at path)
	visit = func(c *resource, n node, at path) {
		switch n := n.(type) {
		case *list:
			for i, item := range n.items {
				visit(c, item, append(slices.Clip(at), i))
			}
		case *object:
			for key, field := range n.fields {
				visit(c, field, append(slices.Clip(at), key))
			}
			if n.fields["matchControllerRef"] == true {
				delete(n.fields, "matchControllerRef")
				c.set(uid, append(slices.Clip(at), "matchLabels", siblingLabel)...)
				linked = true
			}
		case *term:
			if strings.Contains(fmt.Sprint(at[len(at)-1:], n.sure), "matchControllerRef") {
				c.at.Refuse("a patch decides the matchControllerRef at %s, and objects on a worker have no controller; select by labels", at)
			}
		}
	}
	for _, c := range r.composed {
		visit(c, c.tree, nil)
	}
	for i := 0; linked && i < len(r.composed); i++ {
		r.composed[i].set(uid, "metadata", "labels", siblingLabel)
	}
}
