package agent

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
)

// lapseAfter is how long a placement without an index keeps others from changing
// its objects. The platform restores a lost index well within it.
const lapseAfter = 5 * time.Minute

func (l *ledger) lapsed(id string, now time.Time) bool {
	since, missing := l.missing[id]
	return missing && now.Sub(since) >= lapseAfter
}

// owner is the placement whose definition of an object counts: the first to claim it that still wants it.
func (l *ledger) owner(r ref, now time.Time) string {
	owner, best := "", 0
	for id := range l.claimants[r] {
		rank := l.claimsOf(id)[r].rank
		if (owner == "" || rank < best || rank == best && id < owner) && l.wants(id, r) && !l.lapsed(id, now) {
			owner, best = id, rank
		}
	}
	return owner
}

// permit decides whether a placement may apply its definition of an object that
// it has claimed. If so, the finding is healthy, and the object is to bear owner's label.
func (l *ledger) permit(id string, r ref, hash string, now time.Time) (owner string, f finding) {
	if owner = l.owner(r, now); owner == id {
		return owner, l.rivalry(id, r, hash)
	}
	theirs := l.claimsOf(owner)[r].hash
	if p := l.placements[owner]; p.complete() {
		theirs = p.listed[r].hash
	}
	switch theirs {
	case hash:
		return owner, healthy()
	case "":
		return owner, progressing("%s: belongs to %s, whose files cannot be read at present", r, l.describe(owner))
	}
	if own, first := l.placements[id].index.Owner, l.placements[owner]; own != "" && first != nil && first.index.Owner == own {
		return owner, failed("%s: %s, which is later output of the same Promise or request, defines it differently; write it in one pipeline only", r, l.describe(owner))
	}
	return owner, failed("%s: %s defines it differently and had it first; rename it, or make the two definitions identical", r, l.describe(owner))
}

// rivalry tells an object's owner of another placement that wants it otherwise, which takes nothing from its health.
func (l *ledger) rivalry(owner string, r ref, hash string) finding {
	for _, id := range sets.List(l.claimants[r]) {
		if p := l.placements[id]; id != owner && p.complete() && p.listed[r] != nil && p.listed[r].hash != hash {
			return finding{troth.ReportHealthy, fmt.Sprintf("%s: %s also claims it, and is refused", r, l.describe(id))}
		}
	}
	return healthy()
}

// action is what becomes of an object in an inventory.
type action int

const (
	// actionKeep leaves the object and the claim, because the placement wants it, or another may be about to.
	actionKeep action = iota
	// actionHandOver leaves the object to another placement.
	actionHandOver
	// actionForget leaves the object for good, because the cluster or the agent needs it.
	actionForget
	// actionWait leaves a Namespace or CRD until the objects that depend on it have gone.
	actionWait
	actionDelete
)

// disposal is an action, with the placement that inherits or is waited for, and the object that is waited for.
type disposal struct {
	action action
	other  string
	user   ref
}

// dispose decides what becomes of an object in a placement's inventory. For a CRD, serves is the kind that it defines.
func (l *ledger) dispose(id string, r ref, serves schema.GroupKind, now time.Time) disposal {
	if l.wants(id, r) {
		return disposal{action: actionKeep}
	}
	if owner := l.owner(r, now); owner != "" {
		return disposal{action: actionHandOver, other: owner}
	}
	if heir := l.firstWanting(r); heir != "" {
		return disposal{action: actionHandOver, other: heir}
	}
	if p := l.placements[id]; p != nil && p.index.KeepDropped {
		return disposal{action: actionKeep}
	}
	if r.permanent() {
		return disposal{action: actionForget}
	}
	verdict := disposal{action: actionDelete}
	if !r.holdsOthers() {
		return verdict
	}
	for _, other := range sets.List(sets.KeySet(l.placements).Union(sets.KeySet(l.inventories))) {
		user, found := l.firstUser(other, r, serves)
		switch {
		case found && !l.lapsed(other, now):
			return disposal{action: actionWait, other: other, user: user}
		case found:
			// Nothing will ever remove that placement's objects, so waiting would not end.
			verdict = disposal{action: actionHandOver, other: other}
		}
	}
	return verdict
}

// firstWanting is the least id of the placements that want an object, whether or not they have claimed it.
func (l *ledger) firstWanting(r ref) (first string) {
	consider := func(id string) {
		if (first == "" || id < first) && l.wants(id, r) {
			first = id
		}
	}
	for id := range l.claimants[r] {
		consider(id)
	}
	for id, p := range l.placements {
		if p.listed[r] != nil {
			consider(id)
		}
	}
	return first
}

// firstUser finds an object of a placement that lies in a Namespace, or is of a CRD's kind.
func (l *ledger) firstUser(id string, holder ref, serves schema.GroupKind) (ref, bool) {
	claims := l.claimsOf(id)
	candidates := slices.Collect(maps.Keys(claims))
	if p := l.placements[id]; p != nil {
		for _, d := range p.objects {
			// A cluster-scoped object is in no namespace, whatever its file says.
			if _, clusterScoped := claims[d.ref(false)]; !clusterScoped {
				candidates = append(candidates, refOf(d.Unstructured))
			}
		}
	}
	users := slices.DeleteFunc(candidates, func(r ref) bool {
		if holder.GroupKind == namespaceKind {
			return r.namespace != holder.name
		}
		return r.GroupKind != serves
	})
	if len(users) == 0 {
		return ref{}, false
	}
	return slices.MinFunc(users, ref.compare), true
}

// provides tells whether some placement is about to bring a Namespace or a kind.
func (l *ledger) provides(matches func(*definition) bool) bool {
	for _, p := range l.placements {
		if p.complete() && slices.ContainsFunc(p.objects, matches) {
			return true
		}
	}
	return false
}

// servedKind is the kind that a CRD defines, and empty for any other object.
func servedKind(object *unstructured.Unstructured) schema.GroupKind {
	if object.GroupVersionKind().GroupKind() != crdKind {
		return schema.GroupKind{}
	}
	group, _, _ := unstructured.NestedString(object.Object, "spec", "group")
	kind, _, _ := unstructured.NestedString(object.Object, "spec", "names", "kind")
	return schema.GroupKind{Group: group, Kind: kind}
}

// removalStages orders deletions. Custom resources go first, while an operator in the
// same placement can still finalize them; Namespaces and CRDs go last.
func removalStages(refs []ref) (custom, builtIn, holders []ref) {
	for _, r := range refs {
		switch {
		case r.holdsOthers():
			holders = append(holders, r)
		case scheme.Scheme.IsGroupRegistered(r.Group):
			builtIn = append(builtIn, r)
		default:
			custom = append(custom, r)
		}
	}
	return custom, builtIn, holders
}
