package store

import (
	"cmp"
	"sync"
	"time"
)

const (
	// DefaultPollInterval is the time between checks of a store.
	DefaultPollInterval  = 15 * time.Second
	defaultRetryInterval = 250 * time.Millisecond
	// maxRetryFactor takes the default RetryInterval to 10 s.
	maxRetryFactor = 40
)

// Options tune a Writer. The callbacks run on Run's goroutine with no lock held:
// they may call the Writer, and hold up its writes until they return.
type Options struct {
	// OnOutcome tells that Put would now give this owner another answer.
	OnOutcome func(owner string)
	// OnHealth tells that Health has changed.
	OnHealth func()
	// PollInterval is the time between checks of the store and of what was written to it. The default is 15 s.
	PollInterval time.Duration
	// NoRepair leaves what others disturb until its owner's next change.
	NoRepair bool
	// RetryInterval is the wait after a failure. It doubles with each further one,
	// up to 40 times its length. The default is 250 ms.
	RetryInterval time.Duration
}

// Writer keeps a store true to the latest Change of each owner. It is safe for concurrent use.
type Writer struct {
	backend Backend
	options Options
	wake    chan struct{}

	// These two are Run's alone. foreign is set from a write that met someone else's until the next audit.
	foreign bool
	// unsettled has the tokens of the files that some claim contradicts, which an incremental Survey gives only once.
	unsettled map[string]string

	mu sync.Mutex
	// wishes holds each owner's latest change, unless that has to be loaded again.
	wishes map[string]*wish
	// waiting holds the wishes that still have their content.
	waiting map[string]*wish
	// shelved holds the large wishes that wait without their content.
	shelved map[string]*wish
	// reloading is the room that is kept for those whose content is being loaded again.
	reloading int
	claims    claims
	// disturbed holds the owners whose files are known not to be as they were written.
	disturbed map[string]bool
	puts      uint64
	health    Health
}

// wish is one version of an owner's change.
type wish struct {
	owner, version string
	order          uint64
	change         Change
	size           int
	outcome        Outcome
	// parked is set while a change that the store refused waits for the next poll.
	parked bool
}

// NewWriter gives a Writer that accepts changes at once, and writes them while Run runs.
func NewWriter(backend Backend, options Options) *Writer {
	options.PollInterval = cmp.Or(max(options.PollInterval, 0), DefaultPollInterval)
	options.RetryInterval = cmp.Or(max(options.RetryInterval, 0), defaultRetryInterval)
	if options.OnOutcome == nil {
		options.OnOutcome = func(string) {}
	}
	if options.OnHealth == nil {
		options.OnHealth = func() {}
	}
	return &Writer{
		backend:   backend,
		options:   options,
		wake:      make(chan struct{}, 1),
		wishes:    map[string]*wish{},
		waiting:   map[string]*wish{},
		shelved:   map[string]*wish{},
		claims:    newClaims(),
		unsettled: map[string]string{},
		disturbed: map[string]bool{},
	}
}

// Put asks for a version of an owner's content to be in the store, and tells how
// far that has come. It never waits for the store.
//
// It calls load only for a version that is new, was disturbed after it was written, or
// was too large to hold until now. The Change replaces the owner's earlier one, and must not be modified
// afterwards. If load fails, nothing changes. Calls for one owner must not overlap.
func (w *Writer) Put(owner, version string, load func() (Change, error)) Outcome {
	outcome, recalled, ok := w.known(owner, version)
	if ok {
		return outcome
	}
	change, err := load()
	wanted := &wish{owner: owner, version: version, size: change.size(), outcome: Outcome{Err: cmp.Or(err, change.validate())}}

	w.mu.Lock()
	defer w.mu.Unlock()
	if recalled != nil {
		w.reloading -= recalled.size
	}
	if err != nil {
		return w.outcomeOf(wanted)
	}
	w.wishes[owner] = wanted
	delete(w.waiting, owner)
	delete(w.shelved, owner)
	if wanted.outcome.Err == nil {
		if recalled != nil {
			// A refusal stands until the store has been asked again.
			wanted.outcome = recalled.outcome
		}
		if !w.hasRoom(wanted) {
			w.shelve(wanted)
			return w.outcomeOf(wanted)
		}
		w.puts++
		wanted.order, wanted.change = w.puts, change
		w.waiting[owner] = wanted
		w.signal()
	}
	return w.outcomeOf(wanted)
}

// known gives the outcome of a version that needs no loading. For a shelved one whose turn has come, it keeps room.
func (w *Writer) known(owner, version string) (_ Outcome, recalled *wish, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	wanted := w.wishes[owner]
	if wanted == nil || wanted.version != version {
		return Outcome{}, nil, false
	}
	if w.shelved[owner] != nil && !wanted.parked && w.hasRoom(wanted) {
		w.reloading += wanted.size
		return Outcome{}, wanted, false
	}
	return w.outcomeOf(wanted), nil, true
}

func (w *Writer) outcomeOf(wanted *wish) Outcome {
	outcome := wanted.outcome
	if wanted.pending() {
		outcome = Outcome{Err: w.health.Err}
	}
	outcome.Disturbed = !outcome.Written && w.disturbed[wanted.owner]
	return outcome
}

func (w *wish) pending() bool { return !w.outcome.Written && w.outcome.Err == nil }

// Forget drops an owner and its waiting change, and leaves its files in the
// store. A write that is already under way may still land.
func (w *Writer) Forget(owner string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.wishes, owner)
	delete(w.waiting, owner)
	delete(w.shelved, owner)
	w.claims.drop(owner)
	delete(w.disturbed, owner)
}

// Health is the result of the latest attempt to use the store.
func (w *Writer) Health() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
}
