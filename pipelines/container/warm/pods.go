package warm

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/troth-platform/troth/pipelines/container/job"
)

// standing is how far a pod is in its life.
type standing int

const (
	starting standing = iota
	// up means that all its containers run.
	up
	// ending means that a container has ended, or that the pod is being deleted.
	ending
	ended
)

func standingOf(pod *corev1.Pod) standing {
	if pod == nil {
		return starting
	}
	statuses := pod.Status.ContainerStatuses
	switch {
	case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		return ended
	case pod.DeletionTimestamp != nil || slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Terminated != nil }):
		return ending
	case len(statuses) > 0 && !slices.ContainsFunc(statuses, func(s corev1.ContainerStatus) bool { return s.State.Running == nil }):
		return up
	}
	return starting
}

// crashOf says which container brought a pod down. It is "" if none did, or if the cluster took the pod away.
func crashOf(pod *corev1.Pod) (cause string, outOfMemory bool) {
	if pod == nil {
		return "", false
	}
	cause, disrupted := job.Ending(pod)
	if disrupted || cause == "" {
		return "", false
	}
	return cause, slices.ContainsFunc(pod.Status.ContainerStatuses, func(s corev1.ContainerStatus) bool {
		return s.Name != conductorContainer && s.State.Terminated != nil && s.State.Terminated.Reason == "OOMKilled"
	})
}

// endOf is when the last of a pod's containers ended.
func endOf(pod *corev1.Pod) time.Time {
	end := pod.CreationTimestamp.Time
	for _, status := range pod.Status.ContainerStatuses {
		if state := status.State.Terminated; state != nil && state.FinishedAt.After(end) {
			end = state.FinishedAt.Time
		}
	}
	return end
}

// PodChanged takes in a pod as it is now. It ignores one that is not warm.
func (e *Executor) PodChanged(pod *corev1.Pod) { e.observe(pod, false) }

// PodGone takes in the last that was seen of a pod.
func (e *Executor) PodGone(pod *corev1.Pod) { e.observe(pod, true) }

func (e *Executor) observe(pod *corev1.Pod, gone bool) {
	key, c, ours := poolOf(pod)
	if !ours {
		return
	}
	e.lock.Lock()
	defer e.lock.Unlock()
	p := e.poolAt(key, c)
	m := p.memberFor(pod)
	m.pod, m.gone = pod, m.gone || gone
	m.retired = m.retired || gone || standingOf(pod) >= ending
	// A replica that does not lead tends nothing.
	if gone && e.leading == nil {
		e.forget(p, m)
	}
	e.settle(p)
}

func (p *pool) memberFor(pod *corev1.Pod) *member {
	if m := p.member(pod.Name); m != nil {
		return m
	}
	return p.join(&member{name: pod.Name, stamp: pod.Annotations[stampAnnotation], created: pod.CreationTimestamp.Time, inherited: true})
}

// forget removes a member, and a pool that has nothing left.
func (e *Executor) forget(p *pool, m *member) {
	p.members = slices.DeleteFunc(p.members, func(one *member) bool { return one == m })
	if len(p.members)+p.queue.size+len(p.pausing) == 0 && e.pools[p.key] == p {
		delete(e.pools, p.key)
	}
}
