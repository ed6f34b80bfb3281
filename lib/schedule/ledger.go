package schedule

import "k8s.io/apimachinery/pkg/util/sets"

// Entry is what one Work of a request takes up.
type Entry struct {
	// Request is the same for all the Works of one.
	Request string
	Choices Choices
	Moves   Moves
}

// tally counts, for each Destination, the entries that each request has there.
type tally map[string]map[string]int

func (t tally) add(destination, request string, count int) {
	if t[destination] == nil {
		t[destination] = map[string]int{}
	}
	if t[destination][request] += count; t[destination][request] == 0 {
		delete(t[destination], request)
	}
	if len(t[destination]) == 0 {
		delete(t, destination)
	}
}

// Ledger sums up the choices of all requests, so that a decision costs the same however many there are. Its caller locks it.
type Ledger struct {
	entries map[string]Entry
	// works has the keys of each request's entries.
	works             map[string]sets.Set[string]
	placed, departing tally
}

// NewLedger gives an empty one.
func NewLedger() *Ledger {
	return &Ledger{entries: map[string]Entry{}, works: map[string]sets.Set[string]{}, placed: tally{}, departing: tally{}}
}

// Set replaces a Work's entry, or with the zero Entry removes it. It gives the Destinations where that frees room or a turn to move.
func (l *Ledger) Set(work string, entry Entry) (freed []string) {
	old := l.entries[work]
	// The new entry comes first, so that what both take up is never free.
	l.count(entry, 1)
	before := map[string]int{}
	for _, chosen := range old.Choices {
		for _, name := range chosen {
			before[name] = 0
		}
	}
	for _, move := range old.Moves {
		before[move.From] = 0
	}
	for name := range before {
		before[name] = len(l.placed[name]) + len(l.departing[name])
	}
	l.count(old, -1)
	for name, count := range before {
		if len(l.placed[name])+len(l.departing[name]) < count {
			freed = append(freed, name)
		}
	}
	if delete(l.entries, work); len(l.works[old.Request].Delete(work)) == 0 {
		delete(l.works, old.Request)
	}
	if entry.Request != "" {
		l.entries[work], l.works[entry.Request] = entry, l.works[entry.Request].Union(sets.New(work))
	}
	return freed
}

func (l *Ledger) count(entry Entry, sign int) {
	for _, chosen := range entry.Choices {
		for _, name := range chosen {
			l.placed.add(name, entry.Request, sign)
		}
	}
	for _, move := range entry.Moves {
		l.departing.add(move.From, entry.Request, sign)
	}
}

// Homes gives the Destinations that a request's output is on for good, leaving out one Work's.
func (l *Ledger) Homes(request, except string) sets.Set[string] {
	homes := sets.New[string]()
	for work := range l.works[request] {
		for group, chosen := range l.entries[work].Choices {
			for _, name := range chosen {
				if work != except && l.entries[work].Moves[group].From != name {
					homes.Insert(name)
				}
			}
		}
	}
	return homes
}

// Inform fills in what a Work's plan reads of other Works. beside is the request that it is to be beside, if any.
func (l *Ledger) Inform(seen *Observed, work, request, beside string) {
	seen.Siblings, seen.Beside = l.Homes(request, work), l.Homes(beside, "")
	seen.Leaving = sets.New[string]()
	for other := range l.works[request] {
		for _, move := range l.entries[other].Moves {
			if other != work && !move.Done {
				seen.Leaving.Insert(move.From)
			}
		}
	}
	seen.Load, seen.Departing = make(map[string]int, len(seen.Destinations)), map[string]int{}
	for i := range seen.Destinations {
		name := seen.Destinations[i].Name
		seen.Load[name] = len(l.placed[name])
		if departing := l.departing[name]; len(departing) > 0 {
			seen.Departing[name] = len(departing) - min(departing[request], 1)
		}
	}
}
