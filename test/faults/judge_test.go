package faults

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// invariant names a check.
type invariant string

const (
	converges         invariant = "converges"
	noDroppedFile     invariant = "no-dropped-file"
	noRecreatedObject invariant = "no-recreated-object"
	noRepeatedRun     invariant = "no-repeated-run"
	noLeftover        invariant = "no-leftover"
	noUntrueReady     invariant = "no-untrue-ready"
	noHastyRollout    invariant = "no-hasty-rollout"
	noUnapprovedRun   invariant = "no-unapproved-run"
	noCrash           invariant = "no-crash"
)

// breach is an invariant that does not hold.
type breach struct {
	invariant
	detail string
}

func broke(which invariant, format string, args ...any) breach {
	return breach{which, fmt.Sprintf(format, args...)}
}

func (b breach) String() string { return fmt.Sprintf("broke %s: %s", b.invariant, b.detail) }

// rivalMark starts the name of each file that the rival adds.
const rivalMark = "theirs-"

// storedFile is one file of the store.
type storedFile struct {
	content []byte
	stamps  sets.Set[stamp]
	// foreign is true of a file that the rival added, or that a rewind brought back after Troth had removed it.
	foreign bool
}

// workerObject is one object in the namespace workloads.
type workerObject struct {
	uid   types.UID
	stamp stamp
	// intact is true if its data has the stamp too.
	intact bool
}

// run is what a Job was started for. The delete pipeline's has the request's first rev, and no version.
type run struct{ rev, version, stage int }

// judge hears of every change to the store and the workers before the program that made it does.
type judge struct {
	journal *journal

	mu sync.Mutex
	*model
	files map[string]storedFile
	// objects has each cluster's by kind and name.
	objects map[string]map[string]workerObject
	// everStored and everApplied have all that a Destination's folder, or a cluster, has held.
	everStored, everApplied map[string]sets.Set[stamp]
	runs                    map[run]string
	breaches                []breach
}

func newJudge(m *model, log *journal) *judge {
	return &judge{
		journal: log, model: m, objects: map[string]map[string]workerObject{}, runs: map[run]string{},
		everStored: map[string]sets.Set[stamp]{}, everApplied: map[string]sets.Set[stamp]{},
	}
}

func (j *judge) locked(act func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	act()
}

func (j *judge) record(b breach) {
	j.journal.note("%s", b)
	j.breaches = append(j.breaches, b)
}

// storeHolds takes in the store after a commit, or after one operation on a bucket.
func (j *judge) storeHolds(contents map[string][]byte, byTroth bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	before := j.files
	j.files = map[string]storedFile{}
	for name, content := range contents {
		file, existed := before[name]
		if !existed || !bytes.Equal(file.content, content) {
			file = storedFile{content: content, foreign: !byTroth && (!existed || file.foreign)}
			// What lies there is for agents, and is judged by what they do.
			if !strings.Contains(name, "/.troth/") {
				file.stamps = stampsIn(content)
			}
			j.journal.note("store: wrote %s %v", name, file.stamps.UnsortedList())
		}
		j.files[name] = file
	}
	for name := range before {
		if _, kept := j.files[name]; !kept {
			j.journal.note("store: removed %s", name)
			if byTroth && strings.Contains(name, rivalMark) {
				j.record(broke(noDroppedFile, "the rival's file %s was removed", name))
			}
		}
	}
	for _, d := range j.destinations {
		now := stampsOf(j.files, d)
		j.everStored[d.name] = j.everStored[d.name].Union(now)
		for s := range stampsOf(before, d).Difference(now) {
			succeeded := slices.ContainsFunc(now.UnsortedList(), func(other stamp) bool { return j.sameObject(s, other) && s.stage == other.stage })
			if byTroth && !succeeded && j.wanted(s, true) && !j.mayLeave(s, d) {
				j.record(broke(noDroppedFile, "a write dropped %s from Destination %s", j.describe(s), d.name))
			}
		}
	}
}

func stampsOf(files map[string]storedFile, d *destination) sets.Set[stamp] {
	all := sets.New[stamp]()
	for name, file := range files {
		if strings.HasPrefix(name, d.name+"/") {
			maps.Copy(all, file.stamps)
		}
	}
	return all
}

// mayLeave tells whether a wanted object may leave a Destination: with the Destination itself, in a drain, or because it has
// changed pipelines since the fleet changed, and the other pipeline's output has been written elsewhere.
func (j *judge) mayLeave(s stamp, from *destination) bool {
	return from.deleted || j.movedOn(s, from) || j.fleetChanged && j.rearranged(s) && slices.ContainsFunc(j.destinations, func(other *destination) bool {
		return other != from && slices.ContainsFunc(j.everStored[other.name].UnsortedList(), func(there stamp) bool { return j.sameObject(s, there) })
	})
}

// workerHolds takes in the cluster of a Destination after a write to it.
func (j *judge) workerHolds(name string, objects map[string]workerObject) {
	j.mu.Lock()
	defer j.mu.Unlock()
	d := j.destination(name)
	for key, was := range j.objects[name] {
		switch is := objects[key]; {
		case is.uid != was.uid:
			if j.wanted(was.stamp, false) && !j.mayLeave(was.stamp, d) {
				j.record(broke(noRecreatedObject, "the agent of %s deleted %s", name, j.describe(was.stamp)))
			}
		// An object that two pipelines list for a time may have either's version.
		case (is.stamp.rev < was.stamp.rev || is.stamp.version < was.stamp.version) && !j.rearranged(is.stamp):
			j.record(broke(noRecreatedObject, "the agent of %s took %s back to %s", name, j.describe(was.stamp), is.stamp))
		}
	}
	applied := j.everApplied[name].Clone()
	for _, object := range objects {
		applied.Insert(object.stamp)
	}
	j.objects[name], j.everApplied[name] = objects, applied
}

// started takes in a new Job. A history never returns to an earlier spec or version, so none has a reason to run twice.
func (j *judge) started(job string, what run) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.byRev[what.rev]
	if j.unapproved(r.promise, what.rev) {
		j.record(broke(noUnapprovedRun, "Job %s runs %s before it is approved", job, r.requestKey))
	}
	if what.stage == deleteStage && r.dependant != nil && !r.dependant.deleted {
		j.record(broke(noDroppedFile, "Job %s undoes %s while %s depends on it", job, r.requestKey, r.dependant.requestKey))
	}
	if what.stage == deleteStage {
		what = run{rev: r.specs[0].Rev, stage: deleteStage}
	}
	if earlier, ran := j.runs[what]; ran {
		j.record(broke(noRepeatedRun, "Job %s does for %s what %s did: %+v", job, r.requestKey, earlier, what))
	}
	j.runs[what] = job
}

// readiness is what a request says of itself.
type readiness struct {
	ready, failing bool
	rev, version   int
	destinations   []string
	message        string
}

// claimed takes in a request's status. If it is Ready, each object must have reached a Destination that it names.
func (j *judge) claimed(claim readiness) {
	j.mu.Lock()
	defer j.mu.Unlock()
	r := j.byRev[claim.rev]
	if r == nil {
		return
	}
	if j.rolled(r, claim); !claim.ready {
		return
	}
	asked := r.specs[slices.IndexFunc(r.specs, func(s spec) bool { return s.Rev == claim.rev })]
	for _, s := range asked.stamps(claim.version) {
		if !slices.ContainsFunc(j.destinations, func(d *destination) bool {
			return slices.Contains(claim.destinations, d.name) && j.everStored[d.name].Has(s) && (d.cluster == "" || j.everApplied[d.name].Has(s))
		}) {
			j.record(broke(noUntrueReady, "%s was Ready on %v before %s had arrived", r.requestKey, claim.destinations, j.describe(s)))
		}
	}
}
