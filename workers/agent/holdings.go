package agent

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// outcome is what a pass has seen of one of its placement's objects.
type outcome struct {
	// live is no older than the pass's own write, and is nil if there is no such object.
	live *unstructured.Unstructured
	// applied is true once live has the published content.
	applied, healthy bool
}

// outcomes has no entry for an object that the pass did not get to see.
type outcomes map[ref]outcome

// holdings are a placement's objects of one kind: those that it lists, and those that it has yet to see go.
// One that another placement defines differently and had first is that one's alone.
func (l *ledger) holdings(id string, p *placement, kind schema.GroupKind, namespaced bool, now time.Time) sets.Set[ref] {
	held := sets.New[ref]()
	for r := range l.claimsOf(id) {
		if r.GroupKind == kind && (r.namespace != "") == namespaced && p.listed[r] == nil {
			if owner := l.owner(r, now); owner == "" || owner == id {
				held.Insert(r)
			}
		}
	}
	for _, d := range p.objects {
		r := d.ref(namespaced)
		if r.GroupKind != kind {
			continue
		}
		if owner, verdict := l.permit(id, r, d.hash, now); owner == "" || verdict.ok() {
			held.Insert(r)
		}
	}
	return held
}
