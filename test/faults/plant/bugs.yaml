# Each bug replaces the one place in its file that reads `old`. `seed` is a history that is likely to show it.

# The writer never looks at what others have done to its files.
- name: no-repair
  breaks: converges
  seed: 44
  file: controllers/statestore/controller.go
  old: "NoRepair: repairInterval <= 0"
  new: "NoRepair: true"

# A manager that has just started writes the aggregated file from the placements that it has got to.
- name: partial-view
  breaks: no-dropped-file
  seed: 136
  file: controllers/placement/gather.go
  old: if _, known := whole.parts[at.key()]; known {
  new: if _, known := whole.parts[at.key()]; known || at.placement.Status.VersionID != "" {

# An object that moves to a later pipeline is pruned before that one has run.
- name: early-prune
  breaks: no-recreated-object
  seed: 319
  file: controllers/workflow/moves.go
  old: if unknown || mayMove(before, after, out.awaited) {
  new: if unknown {

# The agent acts on whichever index it reads.
- name: follow-rewind
  breaks: no-recreated-object
  seed: 147
  file: workers/agent/ratchet.go
  old: if p.index.Serial == 0 || p.index.Serial >= highest {
  new: if p.index.Serial >= 0 {

# The hash of a workflow's inputs differs from one process to the next.
- name: unstable-hash
  breaks: no-repeated-run
  seed: 125
  file: controllers/workflow/terms.go
  old: |
    s.Definition.Hash, s.live)
    }
  new: |
    s.Definition.Hash, s.live, boot)
    }

    var boot = time.Now().String()

# A restarted agent forgets what it had applied.
- name: lost-inventory
  breaks: no-leftover
  seed: 167
  file: workers/agent/applier.go
  old: a.ledger = newLedger(inventories)
  new: clear(inventories); a.ledger = newLedger(inventories)

# A report on earlier content counts for the present one.
- name: stale-report
  breaks: no-untrue-ready
  seed: 3
  file: controllers/placement/site.go
  old: if w.placement == nil || w.placement.Digest != digest {
  new: if w.placement == nil {
