package job

import (
	"context"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/pipelines"
)

// podTTLAnnotation holds the seconds for which a finished Job keeps its pods.
// Kubernetes' own ttlSecondsAfterFinished would delete the Job too.
const podTTLAnnotation = "troth.dev/pod-ttl"

const choreRetry = 10 * time.Second

// chore is something to do for a run that has ended, and whose owner has moved on.
type chore struct {
	ref pipelines.Ref
	// stop suspends the Job. Otherwise its pods are deleted.
	stop bool
}

// podExpiry is when a Job's pods are due to go. It is zero while they are to stay.
func podExpiry(job *batchv1.Job) time.Time {
	seconds, err := strconv.Atoi(job.Annotations[podTTLAnnotation])
	if err != nil {
		return time.Time{}
	}
	for _, condition := range job.Status.Conditions {
		if ended := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed; ended && condition.Status == corev1.ConditionTrue {
			return condition.LastTransitionTime.Add(time.Duration(seconds) * time.Second)
		}
	}
	return time.Time{}
}

// Lead does what only the leading replica may, until ctx ends.
func (e *Executor) Lead(ctx context.Context) error {
	e.leadingSince.Store(new(time.Now()))
	context.AfterFunc(ctx, e.chores.ShutDown)
	e.eachJob(ctx, e.expireLater)
	for {
		next, stopped := e.chores.Get()
		if stopped || ctx.Err() != nil {
			return nil //nolint:nilerr // Stopping is no failure.
		}
		if err := e.do(ctx, next); err != nil && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cleaning up after a run", "run", key(next.ref))
			e.chores.AddAfter(next, choreRetry)
		}
		e.chores.Done(next)
	}
}

func (e *Executor) expireLater(ref pipelines.Ref, job *batchv1.Job) {
	if due := podExpiry(job); !due.IsZero() && e.leadingSince.Load() != nil {
		e.chores.AddAfter(chore{ref: ref}, time.Until(due))
	}
}

func (e *Executor) do(ctx context.Context, next chore) error {
	if next.stop {
		return e.Stop(ctx, next.ref)
	}
	return e.removePods(ctx, key(next.ref))
}

func (e *Executor) removePods(ctx context.Context, run string) error {
	var pods corev1.PodList
	if err := e.clients.List(ctx, &pods, client.MatchingFields{runIndex: run}); err != nil {
		return err
	}
	for i := range pods.Items {
		if err := e.clients.Remove(ctx, &pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
