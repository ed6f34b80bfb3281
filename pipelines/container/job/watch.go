package job

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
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
	e := &Executor{clients: clients, endpoint: options.Endpoint, lanes: newLanes(options.MaxStarting, sink.Wake), created: expiring.NewExpiring(), exits: expiring.NewExpiring()}
	e.sink, e.expiring = laneSink{sink, e.lanes}, workqueue.NewTypedDelayingQueue[string]()
	context.AfterFunc(ctx, e.expiring.ShutDown)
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
	if err := kube.OnChange(ctx, informers, &batchv1.Job{}, e.jobChanged); err != nil {
		return nil, err
	}
	if err := kube.OnChange(ctx, informers, &corev1.Pod{}, e.podChanged); err != nil {
		return nil, err
	}
	return e, kube.OnChange(ctx, informers, &corev1.Event{}, func(event *corev1.Event) { e.warned(ctx, event.InvolvedObject) })
}

// EndpointChanged wakes the owners of unfinished Jobs, whose pods may no longer reach the manager.
func (e *Executor) EndpointChanged(ctx context.Context) {
	var jobs batchv1.JobList
	// The cache fails only when the manager is stopping.
	_ = e.clients.List(ctx, &jobs, client.UnsafeDisableDeepCopy)
	for i := range jobs.Items {
		if ref, ours := refOf(&jobs.Items[i]); ours && !finished(&jobs.Items[i]) {
			e.sink.Wake(ref.Owner)
		}
	}
}

func (e *Executor) jobChanged(job *batchv1.Job) {
	if ref, ours := refOf(job); ours {
		e.created.Delete(key(ref))
		if finished(job) {
			e.lanes.leave(ref)
		}
		if due := podExpiry(job); !due.IsZero() {
			e.expiring.AddAfter(key(ref), time.Until(due))
		}
		e.sink.Wake(ref.Owner)
	}
}

func (e *Executor) podChanged(pod *corev1.Pod) {
	if ref, ours := refOf(pod); ours {
		if end := endingOf(pod); end.cause != "" {
			e.exits.Set(key(ref), end, exitMemory)
		}
		if placed(pod) {
			e.lanes.leave(ref)
		}
		e.sink.Wake(ref.Owner)
	}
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
