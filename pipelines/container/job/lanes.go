package job

import (
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

// lane is one version of a pipeline as one tenant runs it. Its pods are alike, so what holds up one would hold up the rest.
type lane struct{ tenant, pipeline string }

func laneOf(run *pipelines.Run) (lane, error) {
	spec, err := json.Marshal(run.Pipeline)
	return lane{run.Owner.Namespace, names.ID(run.PipelineID(), string(spec))}, err
}

// lanes keep a flood of runs out of Kubernetes' own queues, where other tenants' pods would wait behind it.
// They limit the runs that are starting, not those that run, since a pipeline may wait for another.
// A new leader begins with empty lanes, which lets one more batch through.
type lanes struct {
	limit int
	wake  func(pipelines.Owner)

	lock    sync.Mutex
	traffic map[lane]*traffic
	// places has each owner's run that is starting or waiting. An owner has one run at a time.
	places map[pipelines.Owner]place
}

type traffic struct {
	starting, waiting []pipelines.Ref
	// moved is when a run was last let in.
	moved time.Time
}

type place struct {
	lane    lane
	ref     pipelines.Ref
	waiting bool
}

func newLanes(limit int, wake func(pipelines.Owner)) *lanes {
	return &lanes{limit: limit, wake: wake, traffic: map[lane]*traffic{}, places: map[pipelines.Owner]place{}}
}

// enter reports whether a run may start. If not, its owner is woken when it should ask again.
func (l *lanes) enter(in lane, ref pipelines.Ref, now time.Time) bool {
	l.lock.Lock()
	defer l.lock.Unlock()
	at, known := l.places[ref.Owner]
	if known && at.ref != ref {
		l.remove(at)
		known = false
	}
	if known && !at.waiting {
		return true
	}
	t := l.traffic[in]
	if t == nil {
		t = &traffic{}
		l.traffic[in] = t
	}
	room := len(t.starting) < l.limit
	if room {
		t.starting, t.waiting, t.moved = append(t.starting, ref), without(t.waiting, ref), now
	} else if !known {
		t.waiting = append(t.waiting, ref)
		// The owner has yet to see that it waits, and to set its timer.
		l.wake(ref.Owner)
	}
	l.places[ref.Owner] = place{lane: in, ref: ref, waiting: !room}
	return room
}

// leave frees the place of a run that has started, or never will.
func (l *lanes) leave(ref pipelines.Ref) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if at := l.places[ref.Owner]; at.ref == ref {
		l.remove(at)
	}
}

// forget is leave for whichever run an owner has.
func (l *lanes) forget(owner pipelines.Owner) {
	l.lock.Lock()
	defer l.lock.Unlock()
	if at, known := l.places[owner]; known {
		l.remove(at)
	}
}

func (l *lanes) remove(at place) {
	t := l.traffic[at.lane]
	delete(l.places, at.ref.Owner)
	t.starting, t.waiting = without(t.starting, at.ref), without(t.waiting, at.ref)
	if len(t.starting)+len(t.waiting) == 0 {
		delete(l.traffic, at.lane)
	}
	for _, next := range t.waiting[:min(len(t.waiting), l.limit-len(t.starting))] {
		l.wake(next.Owner)
	}
}

// queued reports whether a run waits. While its lane is full, it gives the run that has been starting for longest, and since when none was let in.
func (l *lanes) queued(ref pipelines.Ref) (waits bool, first *pipelines.Ref, since time.Time) {
	l.lock.Lock()
	defer l.lock.Unlock()
	at := l.places[ref.Owner]
	if at.ref != ref || !at.waiting {
		return false, nil, since
	}
	if t := l.traffic[at.lane]; len(t.starting) >= l.limit {
		return true, new(t.starting[0]), t.moved
	}
	return true, nil, since
}

func without(refs []pipelines.Ref, ref pipelines.Ref) []pipelines.Ref {
	if at := slices.Index(refs, ref); at >= 0 {
		return slices.Delete(refs, at, at+1)
	}
	return refs
}

// placed reports whether a pod is past the queues that tenants share: a node has it, and has started or refused a container.
func placed(pod *corev1.Pod) bool {
	return slices.ContainsFunc(statuses(pod), func(status corev1.ContainerStatus) bool {
		return status.State.Waiting == nil || !slices.Contains(preparing, status.State.Waiting.Reason)
	})
}
