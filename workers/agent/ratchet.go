package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/log"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/names"
)

const (
	serialsPrefix = "troth-agent-serials-"
	serialsKey    = "serials.json"
	// maxSerials fit in a Secret. Of placements that have no index any more, maxPastSerials are kept.
	maxSerials     = 20000
	maxPastSerials = 2000
	// A second record, whose name ends in recentSuffix, has up to maxRecentSerials that the first lacks.
	recentSuffix     = "-recent"
	maxRecentSerials = 100

	olderMessage = "The store has an older index than the agent has acted on, as after a rewind; the objects stay as they are until the platform writes it again"
)

// ratchet keeps the agent from acting on an index that is older than one it has acted on. A rewound
// store would otherwise undo updates, prune what they added, and bring back what was deleted.
type ratchet struct {
	vault   vault
	name    string
	reports *reporter
	// early is true of an agent that reports before its first pull.
	early bool
	// serials has each placement's highest, and is nil until it is loaded.
	serials map[string]int64
	// recent has those that only the second record holds.
	recent map[string]int64
	// admitted is the last pull as the keeper got it, and refused has what was withheld of it.
	admitted, refused map[string]*placement
}

// newRatchet gives nil for an observer, which has to report on whatever the store holds.
func newRatchet(options Options, vault vault, reports *reporter) *ratchet {
	if options.Mode == ModeObserve {
		return nil
	}
	return &ratchet{vault: vault, name: serialsPrefix + names.ID(options.Destination)[:8], reports: reports, early: options.Mode == ModeDirectory}
}

// start loads the serials before a machine reports on what it holds, since those reports quote them.
func (r *ratchet) start(ctx context.Context) error {
	if r == nil || !r.early {
		return nil
	}
	return r.load(ctx)
}

// admit gives the placements to act on. Their serials are saved first, so that a restart forgets none.
func (r *ratchet) admit(ctx context.Context, pulled map[string]*placement) (map[string]*placement, error) {
	if r == nil {
		return pulled, nil
	}
	if err := r.raise(ctx, pulled); err != nil {
		return nil, fmt.Errorf("cannot keep the record %s on the worker: %w", r.name, err)
	}
	admitted, refused := make(map[string]*placement, len(pulled)), map[string]*placement{}
	for id, p := range pulled {
		highest := r.serials[id]
		if p.index.Serial == 0 || p.index.Serial >= highest {
			admitted[id] = p
			continue
		}
		refused[id] = p
		fresh := r.refused[id] != p
		if fresh {
			log.FromContext(ctx).Info("Passing over an index that is older than one already acted on", "id", id, "serial", p.index.Serial, "highest", highest)
		}
		switch last := r.admitted[id]; {
		case last != nil && last.index.Serial == highest:
			admitted[id] = last
		case layout.OfTombstone(highest):
			// Its report has the platform remove the index again, or write a later one.
			admitted[id] = &placement{index: layout.NewTombstone(id, p.index.Placement, p.index.Order, "")}
			admitted[id].index.Serial = highest
		case fresh:
			r.reports.set(ctx, id, troth.Report{Placement: p.index.Placement, Digest: p.index.Digest, State: troth.ReportProgressing, Message: olderMessage})
		}
	}
	r.admitted, r.refused = admitted, refused
	return admitted, nil
}

// raise saves the serials that have risen. A large record is rewritten only once they have added up.
func (r *ratchet) raise(ctx context.Context, pulled map[string]*placement) error {
	risen := map[string]int64{}
	for id, p := range pulled {
		if p.index.Serial > 0 && r.serials == nil {
			if err := r.load(ctx); err != nil {
				return err
			}
		}
		if p.index.Serial > r.serials[id] {
			risen[id] = p.index.Serial
		}
	}
	if len(risen) == 0 {
		return nil
	}
	raised, recent := maps.Clone(r.serials), maps.Clone(r.recent)
	maps.Copy(raised, risen)
	maps.Copy(recent, risen)
	name, record := r.name+recentSuffix, recent
	if len(raised) <= maxRecentSerials || len(recent) > maxRecentSerials {
		// Past the limit, the same ones are left out at every pull.
		if trimSerials(raised, pulled); maps.Equal(raised, r.serials) {
			return nil
		}
		name, record, recent = r.name, raised, map[string]int64{}
	}
	content, _ := json.Marshal(record) //nolint:errchkjson // Strings and numbers always encode.
	if err := r.vault.save(ctx, name, serialsKey, content); err != nil {
		return err
	}
	r.recent = recent
	r.adopt(raised)
	return nil
}

func (r *ratchet) load(ctx context.Context) error {
	serials, err := r.read(ctx, r.name)
	if err != nil {
		return err
	}
	if r.recent, err = r.read(ctx, r.name+recentSuffix); err != nil {
		return err
	}
	for id, serial := range r.recent {
		if serial > serials[id] {
			serials[id] = serial
		} else {
			delete(r.recent, id)
		}
	}
	r.adopt(serials)
	return nil
}

func (r *ratchet) read(ctx context.Context, name string) (map[string]int64, error) {
	entries, err := r.vault.load(ctx, name)
	if err != nil {
		return nil, err
	}
	saved := map[string]int64{}
	if content, found := entries[serialsKey]; found && (json.Unmarshal(content, &saved) != nil || saved == nil) {
		log.FromContext(ctx).Info("The record of serials is damaged; starting it afresh", "name", name)
		saved = map[string]int64{}
	}
	return saved, nil
}

func (r *ratchet) adopt(serials map[string]int64) {
	r.serials = serials
	r.reports.mu.Lock()
	defer r.reports.mu.Unlock()
	r.reports.serials = serials
}

// trimSerials drops the oldest that are over a limit.
func trimSerials(serials map[string]int64, pulled map[string]*placement) {
	ids := slices.SortedFunc(maps.Keys(serials), func(a, b string) int { return cmp.Or(cmp.Compare(serials[b], serials[a]), cmp.Compare(a, b)) })
	var kept, past int
	for _, id := range ids {
		if pulled[id] == nil {
			past++
		}
		if kept == maxSerials || pulled[id] == nil && past > maxPastSerials {
			delete(serials, id)
		} else {
			kept++
		}
	}
}
