// Package job runs pipelines as Kubernetes Jobs, and receives their results.
//
// A Job holds the author's containers and one of Troth's, which uploads what
// they left. Progress lives in the owner's status, so Jobs are disposable.
package job

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

const (
	// cacheDelay is how long a Job that we created may take to reach the cache.
	cacheDelay = 30 * time.Second
	// exitMemory is how long the exit of a deleted pod is kept for its owner to read.
	exitMemory = time.Hour
	// queuePatience is how long a lane may stand still before those who wait in it are told why.
	queuePatience = time.Minute
)

// Options configure an Executor.
type Options struct {
	// Endpoint gives the manager's, whose CA may change.
	Endpoint func() Endpoint
	// MaxStarting is how many runs of one pipeline and tenant may be waiting for their pods to start.
	MaxStarting int
}

// Executor implements pipelines.Executor with Jobs.
type Executor struct {
	clients  kube.Clients
	endpoint func() Endpoint
	sink     pipelines.Sink
	lanes    *lanes
	gate     gate
	// leadingSince is when this replica began to take uploads.
	leadingSince atomic.Pointer[time.Time]
	// created holds the runs whose Jobs the cache may not show yet.
	created *cache.Expiring
	// exits holds each run's last ending. With restartPolicy OnFailure,
	// Kubernetes deletes the pod as the Job fails.
	exits *cache.Expiring
	// disruptions holds the pods that a pipeline has lost lately, for one owner and input.
	disruptions *cache.Expiring
	// delivered holds the runs whose results have been stored.
	delivered *cache.Expiring
	// followed holds the runs that their owners have asked about lately, and so are what their Jobs say.
	followed *cache.Expiring
	// uploading holds, for each run whose upload has arrived, when that try ends at the latest.
	uploading *cache.Expiring
	chores    workqueue.TypedDelayingInterface[chore]
}

// Start creates the run's Job, unless it exists or has to wait for its turn.
func (e *Executor) Start(ctx context.Context, run *pipelines.Run) error {
	lane, err := laneOf(run)
	if err != nil || !e.lanes.enter(lane, run.Ref, time.Now()) {
		return err
	}
	created, err := e.create(ctx, run)
	if !created {
		e.lanes.leave(run.Ref)
	}
	return err
}

func (e *Executor) create(ctx context.Context, run *pipelines.Run) (created bool, _ error) {
	job, secret, err := build(run, e.endpoint())
	if err != nil {
		return false, err
	}
	if secret != nil {
		if err := e.clients.Create(ctx, secret); client.IgnoreAlreadyExists(err) != nil {
			return false, fmt.Errorf("creating the Secret that holds the input: %w", err)
		}
	}
	e.created.Set(key(run.Ref), nil, cacheDelay)
	for attempt := 0; ; attempt++ {
		job.Name = names.Candidate(namePrefix(run), run.ID, attempt)
		err := e.clients.Create(ctx, job)
		exists := apierrors.IsAlreadyExists(err)
		if exists {
			var namesake batchv1.Job
			if err = e.clients.Live.Get(ctx, client.ObjectKeyFromObject(job), &namesake); err == nil && namesake.Labels[api.RunLabel] != run.ID {
				continue
			}
		}
		if err != nil {
			e.created.Delete(key(run.Ref))
			return false, fmt.Errorf("creating the Job: %w", err)
		}
		return !exists, nil
	}
}

// State reads the run's Job, its pods and their warnings.
func (e *Executor) State(ctx context.Context, ref pipelines.Ref) (pipelines.State, error) {
	waits, first, since := e.lanes.queued(ref)
	if !waits {
		return e.jobState(ctx, ref)
	}
	state := pipelines.State{Phase: pipelines.Queued, RecheckAfter: queuePatience}
	if first == nil || time.Since(since) < queuePatience {
		return state, nil
	}
	ahead, err := e.jobState(ctx, *first)
	if ahead.Cause != "" {
		state.Cause = fmt.Sprintf("it waits behind %d other runs of the pipeline, and for the first of them %s", e.lanes.limit, ahead.Cause)
	}
	return state, err
}

func (e *Executor) jobState(ctx context.Context, ref pipelines.Ref) (pipelines.State, error) {
	e.followed.Set(ref, true, exitMemory)
	// The watch clears this only after the cache has the Job, so it is read first.
	_, expected := e.created.Get(key(ref))
	job, err := e.find(ctx, ref)
	switch {
	case err != nil:
		return pipelines.State{}, err
	case job == nil && expected:
		return pipelines.State{Phase: pipelines.Active, RecheckAfter: cacheDelay}, nil
	case job == nil:
		return pipelines.State{Phase: pipelines.Absent}, nil
	}
	now := time.Now()
	seen := observed{job: job, now: now, listeningSince: ptr.Deref(e.leadingSince.Load(), now), endpoint: e.endpoint()}
	if last, found := e.exits.Get(key(ref)); found {
		seen.last = last.(ending)
	}
	if until, found := e.uploading.Get(ref); found {
		seen.listeningSince = until.(time.Time)
	}
	seen.disruptions = len(e.disrupted(ref, job.Labels))
	var pods corev1.PodList
	if err := e.clients.List(ctx, &pods, client.MatchingFields{runIndex: key(ref)}); err != nil {
		return pipelines.State{}, err
	}
	subject := job.UID
	if len(pods.Items) > 0 {
		seen.pod = new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) }))
		subject = seen.pod.UID
	}
	var warnings corev1.EventList
	if err := e.clients.List(ctx, &warnings, client.MatchingFields{subjectIndex: string(subject)}); err != nil {
		return pipelines.State{}, err
	}
	seen.warnings = warnings.Items
	return diagnose(seen), nil
}

// Obstruction says what keeps a pod that is no Job's from starting, if anything does.
func (e *Executor) Obstruction(ctx context.Context, pod *corev1.Pod) (string, error) {
	var warnings corev1.EventList
	err := e.clients.List(ctx, &warnings, client.MatchingFields{subjectIndex: string(pod.UID)})
	return diagnosePod(observed{pod: pod, warnings: warnings.Items, now: time.Now()}).Cause, err
}

// Stop suspends the run's Job, which ends its pods and keeps it in the history.
func (e *Executor) Stop(ctx context.Context, ref pipelines.Ref) error {
	e.lanes.leave(ref)
	var jobs batchv1.JobList
	if err := e.clients.Live.List(ctx, &jobs, client.InNamespace(ref.Namespace), client.MatchingLabels{api.RunLabel: ref.ID}); err != nil {
		return err
	}
	for i := range jobs.Items {
		job := &jobs.Items[i]
		// The run's id comes from a status, which its pipeline may patch.
		if own, _ := refOf(job); own != ref {
			continue
		}
		patch := client.MergeFrom(job.DeepCopy())
		job.Spec.Suspend = new(true)
		metav1.SetMetaDataAnnotation(&job.ObjectMeta, stoppedAnnotation, "true")
		if err := e.clients.Patch(ctx, job, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("stopping Job %s/%s: %w", job.Namespace, job.Name, err)
		}
	}
	return nil
}

// Prune deletes an owner's older Jobs.
func (e *Executor) Prune(ctx context.Context, owner pipelines.Owner, keep int) error {
	if keep == 0 {
		e.lanes.forget(owner)
	}
	var jobs batchv1.JobList
	if err := e.clients.List(ctx, &jobs, client.MatchingFields{ownerIndex: owner.String()}); err != nil {
		return err
	}
	for _, job := range surplus(jobs.Items, keep) {
		if hasInputSecret(job) {
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: inputSecretName(job.Labels[api.RunLabel])}}
			if err := e.clients.Remove(ctx, secret); err != nil {
				return err
			}
		}
		if err := e.clients.Remove(ctx, job); err != nil {
			return fmt.Errorf("deleting Job %s/%s: %w", job.Namespace, job.Name, err)
		}
	}
	return nil
}

// surplus gives all but the newest keep Jobs of each pipeline.
func surplus(jobs []batchv1.Job, keep int) []*batchv1.Job {
	slices.SortFunc(jobs, func(a, b batchv1.Job) int {
		// Times are whole seconds, and a stopped Job's successor often shares its second.
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Annotations[stoppedAnnotation], b.Annotations[stoppedAnnotation]))
	})
	kept := map[[2]string]int{}
	var old []*batchv1.Job
	for i := range jobs {
		pipeline := [2]string{jobs[i].Labels[api.WorkflowActionLabel], jobs[i].Labels[api.PipelineNameLabel]}
		if kept[pipeline]++; kept[pipeline] > keep {
			old = append(old, &jobs[i])
		}
	}
	return old
}

func (e *Executor) find(ctx context.Context, ref pipelines.Ref) (*batchv1.Job, error) {
	var jobs batchv1.JobList
	if err := e.clients.List(ctx, &jobs, client.MatchingFields{runIndex: key(ref)}); err != nil || len(jobs.Items) == 0 {
		return nil, err
	}
	return &jobs.Items[0], nil
}

func key(ref pipelines.Ref) string { return ref.Namespace + "/" + ref.ID + "/" + ref.Owner.String() }
