package agent

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
)

// claim records that a placement lists an object, and so may have applied it.
type claim struct {
	version string
	// rank orders the placements that list one object. The lowest came first.
	rank int
	// hash is that of the definition, if known.
	hash string
}

// inventory is the claims of one placement.
type inventory struct {
	// placement is the WorkPlacement, as namespace/name.
	placement string
	claims    map[ref]claim
	// edits counts the changes, so that an inventory is saved only after one.
	edits int
	// unreadable is why the saved inventory could not be loaded. It is then left as it is, which is unread.
	unreadable error
	unread     string
}

// ledger is what the store wants and what each placement has claimed. It does
// no I/O, and every decision that involves several placements is made from it.
type ledger struct {
	placements  map[string]*placement
	inventories map[string]*inventory
	claimants   map[ref]sets.Set[string]
	// kinds counts the claims on each kind.
	kinds map[schema.GroupVersionKind]int
	// missing holds when each placement that has an inventory was first seen without an index.
	missing map[string]time.Time
}

func newLedger(inventories map[string]*inventory) *ledger {
	l := &ledger{
		inventories: inventories, claimants: map[ref]sets.Set[string]{},
		kinds: map[schema.GroupVersionKind]int{}, missing: map[string]time.Time{},
	}
	for id, inventory := range inventories {
		for r, c := range inventory.claims {
			l.kinds[r.WithVersion(c.version)]++
			l.addClaimant(id, r)
		}
	}
	return l
}

func (l *ledger) addClaimant(id string, r ref) {
	if l.claimants[r] == nil {
		l.claimants[r] = sets.New[string]()
	}
	l.claimants[r].Insert(id)
}

// observe takes in a pull. It gives the placements that changed, and those that own, or stand to own, one of their objects.
func (l *ledger) observe(placements map[string]*placement, now time.Time) sets.Set[string] {
	affected := sets.New[string]()
	changed := func(id string) {
		affected.Insert(id)
		for r := range l.claimsOf(id) {
			if owner := l.owner(r, now); owner == id {
				maps.Copy(affected, l.claimants[r])
			} else if owner != "" {
				affected.Insert(owner)
			}
		}
	}
	for id, p := range placements {
		if p != l.placements[id] {
			changed(id)
		}
	}
	for id := range l.placements {
		if placements[id] == nil {
			changed(id)
		}
	}
	l.placements = placements
	for id := range l.inventories {
		if placements[id] != nil {
			delete(l.missing, id)
		} else if l.missing[id].IsZero() {
			l.missing[id] = now
		}
	}
	return affected
}

func (l *ledger) claimsOf(id string) map[ref]claim {
	if inventory := l.inventories[id]; inventory != nil {
		return inventory.claims
	}
	return nil
}

// claim puts an object in a placement's inventory, behind those who have it already, unless it supersedes them.
func (l *ledger) claim(id string, r ref, version, hash string) {
	if l.inventories[id] == nil {
		l.inventories[id] = &inventory{placement: l.placements[id].index.Placement, claims: map[ref]claim{}}
	}
	inventory := l.inventories[id]
	old, held := inventory.claims[r]
	next := claim{version: version, rank: old.rank, hash: hash}
	l.kinds[r.WithVersion(version)]++
	if held {
		l.kinds[r.WithVersion(old.version)]--
	} else {
		for other := range l.claimants[r] {
			next.rank = max(next.rank, l.claimsOf(other)[r].rank+1)
		}
		l.addClaimant(id, r)
	}
	if first, found := l.supersedes(id, r); found {
		next.rank = l.claimsOf(first)[r].rank - 1
	}
	inventory.claims[r] = next
	if !held || next.saved(r) != old.saved(r) {
		inventory.edits++
	}
}

// supersedes gives the placement that has an object first, if that is earlier output of the same request as id, which lists the object.
// The earlier one may go only once the later is healthy, as when a pipeline is renamed, so it must not stand in its way.
func (l *ledger) supersedes(id string, r ref) (first string, found bool) {
	own := l.placements[id]
	if !own.complete() || own.listed[r] == nil || own.index.Owner == "" {
		return "", false
	}
	for _, other := range sets.List(l.claimants[r]) {
		if l.wants(other, r) && (first == "" || l.claimsOf(other)[r].rank < l.claimsOf(first)[r].rank) {
			first = other
		}
	}
	theirs := l.placements[first]
	return first, theirs != nil && theirs.index.Owner == own.index.Owner && theirs.index.Serial < own.index.Serial
}

// saved is the part of a claim that is kept. A weak password could be guessed from its Secret's hash.
func (c claim) saved(r ref) claim {
	if r.GroupKind == secretKind || strings.HasPrefix(c.hash, privateHash) {
		c.hash = ""
	}
	return c
}

// handOver makes sure that an heir has claimed an object which a placement is about to release.
func (l *ledger) handOver(id, heir string, r ref) {
	if !l.claimants[r].Has(heir) {
		theirs := l.claimsOf(id)[r]
		l.claim(heir, r, theirs.version, theirs.hash)
	}
}

// release takes an object out of a placement's inventory.
func (l *ledger) release(id string, r ref) {
	l.kinds[r.WithVersion(l.claimsOf(id)[r].version)]--
	delete(l.inventories[id].claims, r)
	l.inventories[id].edits++
	if l.claimants[r].Delete(id).Len() == 0 {
		delete(l.claimants, r)
	}
}

// wants tells whether a placement lists an object, or did when its files could last be read.
func (l *ledger) wants(id string, r ref) bool {
	p := l.placements[id]
	return p != nil && p.listed[r] != nil || !p.complete() && l.claimants[r].Has(id)
}

// leftovers are the objects that a placement has claimed and no longer wants.
func (l *ledger) leftovers(id string) []ref {
	var leftovers []ref
	for r := range l.claimsOf(id) {
		if !l.wants(id, r) {
			leftovers = append(leftovers, r)
		}
	}
	slices.SortFunc(leftovers, ref.compare)
	return leftovers
}

// describe names a placement for people.
func (l *ledger) describe(id string) string {
	var current, recorded string
	if p := l.placements[id]; p != nil {
		current = p.index.Placement
	}
	if inventory := l.inventories[id]; inventory != nil {
		recorded = inventory.placement
	}
	return "placement " + cmp.Or(current, recorded, id)
}
