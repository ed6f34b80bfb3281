package job

import (
	"context"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/bundle"
)

const (
	runIndex     = "run"
	ownerIndex   = "owner"
	subjectIndex = "subject"
)

// Caching limits the manager's cache to the Jobs and pods of pipelines, without
// their copies of the input, and to what warnings say.
func Caching() map[client.Object]cache.ByObject {
	ours := cache.ByObject{Label: kube.HasLabel(api.RunLabel), Transform: slim}
	return map[client.Object]cache.ByObject{
		&batchv1.Job{}:  ours,
		&corev1.Pod{}:   ours,
		&corev1.Event{}: {Field: fields.OneTermEqualSelector("type", corev1.EventTypeWarning), Transform: slim},
	}
}

func slim(item any) (any, error) {
	switch object := item.(type) {
	case *batchv1.Job:
		object.ManagedFields = nil
		object.Spec.Template = corev1.PodTemplateSpec{Spec: corev1.PodSpec{Volumes: object.Spec.Template.Spec.Volumes}}
	case *corev1.Pod:
		object.ManagedFields = nil
		object.Spec = corev1.PodSpec{}
		delete(object.Annotations, objectAnnotation)
	case *corev1.Event:
		kept := &corev1.Event{ObjectMeta: metav1.ObjectMeta{Namespace: object.Namespace, Name: object.Name, ResourceVersion: object.ResourceVersion}}
		if blocksStart(object) {
			kept.CreationTimestamp, kept.InvolvedObject, kept.Message = object.CreationTimestamp, object.InvolvedObject, object.Message
		}
		return kept, nil
	}
	return item, nil
}

// NewExecutor follows Jobs in informers, which must be set up with Caching.
func NewExecutor(ctx context.Context, clients kube.Clients, informers cache.Informers, sink pipelines.Sink, options Options) (*Executor, error) {
	e := &Executor{
		clients: clients, endpoint: options.Endpoint, lanes: newLanes(options.MaxStarting, sink.Wake), chores: workqueue.NewTypedDelayingQueue[chore](),
		created: expiring.NewExpiring(), exits: expiring.NewExpiring(), disruptions: expiring.NewExpiring(), delivered: expiring.NewExpiring(),
		gate: newGate(), followed: expiring.NewExpiring(), uploading: expiring.NewExpiring(),
	}
	e.sink = notingSink{sink, e}
	context.AfterFunc(ctx, e.chores.ShutDown)
	byRef := func(value func(pipelines.Ref) string) client.IndexerFunc {
		return func(object client.Object) []string {
			if ref, ours := refOf(object); ours {
				return []string{value(ref)}
			}
			return nil
		}
	}
	for _, index := range []struct {
		object client.Object
		name   string
		value  client.IndexerFunc
	}{
		{&batchv1.Job{}, runIndex, byRef(key)},
		{&batchv1.Job{}, ownerIndex, byRef(func(ref pipelines.Ref) string { return ref.Owner.String() })},
		{&corev1.Pod{}, runIndex, byRef(key)},
		{&corev1.Event{}, subjectIndex, func(event client.Object) []string { return []string{string(event.(*corev1.Event).InvolvedObject.UID)} }},
	} {
		if err := informers.IndexField(ctx, index.object, index.name, index.value); err != nil {
			return nil, err
		}
	}
	if err := kube.OnChange(ctx, informers, &batchv1.Job{}, func(job *batchv1.Job) { e.jobChanged(ctx, job) }); err != nil {
		return nil, err
	}
	if err := kube.OnChange(ctx, informers, &corev1.Pod{}, e.podChanged); err != nil {
		return nil, err
	}
	return e, kube.OnChange(ctx, informers, &corev1.Event{}, func(event *corev1.Event) { e.warned(ctx, event.InvolvedObject) })
}

// EndpointChanged wakes the owners of unfinished Jobs, whose pods may no longer reach the manager.
func (e *Executor) EndpointChanged(ctx context.Context) {
	e.eachJob(ctx, func(ref pipelines.Ref, job *batchv1.Job) {
		if !finished(job) {
			e.sink.Wake(ref.Owner)
		}
	})
}

// eachJob visits the cache's own Jobs, which must not be changed.
func (e *Executor) eachJob(ctx context.Context, visit func(pipelines.Ref, *batchv1.Job)) {
	var jobs batchv1.JobList
	// The cache fails only when the manager is stopping.
	_ = e.clients.List(ctx, &jobs, client.UnsafeDisableDeepCopy)
	for i := range jobs.Items {
		if ref, ours := refOf(&jobs.Items[i]); ours {
			visit(ref, &jobs.Items[i])
		}
	}
}

func (e *Executor) jobChanged(ctx context.Context, job *batchv1.Job) {
	if ref, ours := refOf(job); ours {
		e.created.Delete(key(ref))
		if finished(job) || apierrors.IsNotFound(e.clients.Get(ctx, client.ObjectKeyFromObject(job), &batchv1.Job{}, client.UnsafeDisableDeepCopy)) {
			e.lanes.leave(ref)
		}
		e.expireLater(ref, job)
		e.sink.Wake(ref.Owner)
	}
}

func (e *Executor) podChanged(pod *corev1.Pod) {
	ref, ours := refOf(pod)
	if !ours {
		return
	}
	end := endingOf(pod)
	if end.cause != "" {
		e.exits.Set(key(ref), end, exitMemory)
	}
	if lost := e.disrupted(ref, pod.Labels); end.disrupted && len(lost) <= toleratedDisruptions && !slices.Contains(lost, pod.UID) {
		e.disruptions.Set(attemptKey(ref, pod.Labels), append(slices.Clone(lost), pod.UID), exitMemory)
	}
	// Kubernetes would replace a pod that is lost after its upload, and run the author's containers again.
	if _, delivered := e.delivered.Get(key(ref)); delivered && pod.Status.Phase != corev1.PodSucceeded && (end.disrupted || pod.DeletionTimestamp != nil) {
		e.chores.Add(chore{ref: ref, stop: true})
	}
	if placed(pod) {
		e.lanes.leave(ref)
	}
	e.sink.Wake(ref.Owner)
}

// attemptKey is the same for a run and for those that replace it.
func attemptKey(ref pipelines.Ref, labels map[string]string) string {
	return names.ID(ref.Owner.String(), labels[api.WorkflowActionLabel], labels[api.PipelineNameLabel], labels[api.HashLabel])
}

func (e *Executor) disrupted(ref pipelines.Ref, labels map[string]string) []types.UID {
	known, _ := e.disruptions.Get(attemptKey(ref, labels))
	pods, _ := known.([]types.UID)
	return pods
}

// notingSink tells the executor of results on their way to the workflow.
type notingSink struct {
	pipelines.Sink
	executor *Executor
}

func (s notingSink) Deliver(ctx context.Context, ref pipelines.Ref, result *bundle.Bundle) error {
	// A result can arrive before the kubelet reports its pod.
	s.executor.lanes.leave(ref)
	err := s.Sink.Deliver(ctx, ref, result)
	if err == nil {
		s.executor.delivered.Set(key(ref), nil, exitMemory)
	}
	return err
}

func (e *Executor) warned(ctx context.Context, about corev1.ObjectReference) {
	var subject client.Object
	switch about.Kind {
	case "Job":
		subject = &batchv1.Job{}
	case "Pod":
		subject = &corev1.Pod{}
	default:
		return
	}
	// A subject that is not cached yet wakes its owner when it arrives.
	if e.clients.Get(ctx, client.ObjectKey{Namespace: about.Namespace, Name: about.Name}, subject) == nil {
		if ref, ours := refOf(subject); ours {
			e.sink.Wake(ref.Owner)
		}
	}
}
