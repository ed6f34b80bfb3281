package agent

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// target is a definition with its place on the worker.
type target struct {
	*definition
	ref ref
	// mapping is nil if the agent cannot address the object.
	mapping *meta.RESTMapping
	// obstacle, unless it is healthy, is why the object is left alone.
	obstacle finding
	// novel is true in the pass that first records this definition, which the worker therefore cannot have from the placement.
	novel bool
}

// locate asks the worker about each object's kind. unmapped explains one that it does not know.
func locate(w *worker, within scope, objects []*definition, unmapped func(target, error) finding) []target {
	kinds := map[schema.GroupVersionKind]struct {
		mapping *meta.RESTMapping
		err     error
	}{}
	targets := make([]target, 0, len(objects))
	for _, d := range objects {
		gvk := d.GroupVersionKind()
		kind, asked := kinds[gvk]
		if !asked {
			kind.mapping, kind.err = w.mapping(gvk.GroupKind(), gvk.Version)
			kinds[gvk] = kind
		}
		t := target{definition: d, ref: refOf(d.Unstructured), obstacle: healthy()}
		if kind.err != nil {
			t.obstacle = unmapped(t, kind.err)
		} else {
			t.mapping, t.ref = kind.mapping, d.ref(isNamespaced(kind.mapping))
		}
		switch {
		case t.ref.GroupKind == configMapKind && t.ref.namespace == systemNamespace && strings.HasPrefix(t.ref.name, inventoryPrefix):
			t.mapping, t.obstacle = nil, failed("%s: the name is reserved for the agent's inventories; choose another", t.ref)
		case t.mapping != nil && !within.covers(t.ref):
			t.mapping, t.obstacle = nil, within.refuse(t.ref)
		case d.flaw != nil:
			t.obstacle = failed("%s (%s): %s", t.ref, d.Source, d.flaw)
		}
		targets = append(targets, t)
	}
	return mergeDuplicates(targets)
}

// explainUnmapped says why the worker does not know an object's kind.
func (l *ledger) explainUnmapped(t target, err error) finding {
	if !meta.IsNoMatchError(err) {
		return explain(t.ref.String(), err, nil)
	}
	if l.provides(func(d *definition) bool { return servedKind(d.Unstructured) == t.ref.GroupKind }) {
		return progressing("%s: waiting for its CRD to serve %s", t.ref, t.GetAPIVersion())
	}
	return failed("%s: the worker does not serve kind %s in %s; install its CRD, or correct the apiVersion and kind", t.ref, t.ref.Kind, t.GetAPIVersion())
}

// mergeDuplicates leaves one target for an object that the files give twice. If the two differ, neither is applied.
func mergeDuplicates(targets []target) []target {
	var merged []target
	position := map[ref]int{}
	for _, t := range targets {
		i, repeated := position[t.ref]
		switch {
		case !repeated:
			position[t.ref] = len(merged)
			merged = append(merged, t)
		case merged[i].hash != t.hash:
			merged[i].obstacle = failed("%s: is defined differently in %s and in %s; keep one", t.ref, merged[i].Source, t.Source)
		}
	}
	return merged
}
