package faults

import (
	"bytes"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// gaps are the ways in which the store and the workers differ from the model at present.
func (j *judge) gaps() (gaps []breach) {
	j.mu.Lock()
	defer j.mu.Unlock()
	belongs := map[*destination]sets.Set[stamp]{}
	for _, d := range j.destinations {
		belongs[d] = sets.New[stamp]()
		if !d.deleted {
			belongs[d].Insert(stamp{version: j.versions[chain], part: chain})
		}
	}
	for _, r := range j.requests {
		if !j.placeable(r) {
			continue
		}
		for _, s := range r.spec().stamps(j.versions[r.promise]) {
			// The platform chooses among the matches. A copy on a second one is left over.
			at := slices.IndexFunc(j.destinations, func(d *destination) bool {
				return !d.deleted && (!d.draining || !j.movable(r)) && d.suits(r.promise) && slices.Contains(d.zones, r.spec().Zone) && stampsOf(j.files, d).Has(s)
			})
			if at < 0 {
				gaps = append(gaps, broke(converges, "no Destination that it may go to has %s", j.describe(s)))
			} else {
				belongs[j.destinations[at]].Insert(s)
			}
		}
	}
	for _, d := range j.destinations {
		gaps = slices.Concat(gaps, j.storeGaps(d, belongs[d]), j.workerGaps(d, belongs[d]))
	}
	return gaps
}

// waiting is true of the output of a request that no Destination matches. It stays where it is, and what is new waits.
func (j *judge) waiting(s stamp, d *destination) bool {
	r := j.byRev[s.rev]
	return r != nil && !r.deleted && !d.deleted && !j.placeable(r)
}

func (j *judge) storeGaps(d *destination, belongs sets.Set[stamp]) (gaps []breach) {
	for s := range belongs.Difference(stampsOf(j.files, d)) {
		gaps = append(gaps, broke(converges, "Destination %s lacks %s", d.name, j.describe(s)))
	}
	for name, file := range j.files {
		if !strings.HasPrefix(name, d.name+"/") || file.foreign {
			continue
		}
		if d.deleted {
			gaps = append(gaps, broke(noLeftover, "the store still has %s", name))
			continue
		}
		for s := range file.stamps {
			if j.waiting(s, d) {
				continue
			}
			if !belongs.Has(s) {
				gaps = append(gaps, broke(noLeftover, "%s still holds %s", name, j.describe(s)))
			} else if !j.faithful(s, d, file.content) {
				gaps = append(gaps, broke(converges, "%s does not hold %s as it should", name, j.describe(s)))
			}
		}
	}
	return gaps
}

// faithful tells whether a file has a container's output byte for byte, or a Secret encrypted where it must be.
func (j *judge) faithful(s stamp, d *destination, content []byte) bool {
	r := j.byRev[s.rev]
	if s.part == secretPart && d.encrypted {
		return bytes.Contains(content, []byte("ENC[")) && bytes.Count(content, []byte(s.String())) == 1
	}
	if r == nil || r.promise == mix {
		return true
	}
	_, written := fileOf(r.requestKey, s)
	return bytes.Contains(content, bytes.TrimSpace(written))
}

func (j *judge) workerGaps(d *destination, belongs sets.Set[stamp]) (gaps []breach) {
	if d.cluster == "" {
		return nil
	}
	lacking := belongs.Clone()
	for _, object := range j.objects[d.name] {
		if object.intact {
			lacking.Delete(object.stamp)
		}
		outdated := slices.ContainsFunc(belongs.UnsortedList(), func(s stamp) bool { return j.sameObject(s, object.stamp) })
		if !outdated && !j.waiting(object.stamp, d) {
			gaps = append(gaps, broke(noLeftover, "the worker of %s still has %s", d.name, j.describe(object.stamp)))
		}
	}
	for s := range lacking {
		gaps = append(gaps, broke(converges, "the worker of %s lacks %s", d.name, j.describe(s)))
	}
	return gaps
}
