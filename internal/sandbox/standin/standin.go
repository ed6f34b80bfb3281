// Package standin does for a bare API server what a cluster's nodes and
// controllers would: it marks workloads as running, finishes deletions and
// collects garbage. It runs no containers, and writes nothing while nothing changes.
package standin

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/lib/kube"
)

const (
	workers    = 4
	firstRetry = 20 * time.Millisecond
	lastRetry  = 30 * time.Second
)

var (
	namespaceKind      = schema.GroupKind{Kind: "Namespace"}
	serviceAccountKind = schema.GroupKind{Kind: "ServiceAccount"}
)

// errLater asks for a retry that is not worth a line in the log.
var errLater = errors.New("try again later")

// key names an object of any kind.
type key struct {
	kind            schema.GroupKind
	namespace, name string
}

// object is all that is cached of any object.
type object = metav1.PartialObjectMetadata

type standIn struct {
	client   client.Client
	metadata metadata.Interface
	kinds    *kinds
	queue    workqueue.TypedRateLimitingInterface[key]
}

// Run serves the cluster until ctx ends. It returns an error only if it cannot start.
func Run(ctx context.Context, config *rest.Config) error {
	config = rest.CopyConfig(config)
	config.UserAgent = "troth-stand-in"
	// Watching every kind includes the deprecated ones.
	config.WarningHandlerWithContext = rest.NoWarnings{}

	s := &standIn{queue: workqueue.NewTypedRateLimitingQueue(
		workqueue.NewTypedItemExponentialFailureRateLimiter[key](firstRetry, lastRetry))}
	var running sync.WaitGroup
	defer running.Wait()
	defer s.queue.ShutDown()

	var err error
	if s.client, err = client.New(config, client.Options{Scheme: kube.NewScheme()}); err != nil {
		return err
	}
	if s.metadata, err = metadata.NewForConfig(config); err != nil {
		return err
	}
	s.kinds = newKinds(s.metadata, s.changed)
	if err := s.kinds.start(ctx, config); err != nil {
		return err
	}
	for range workers {
		running.Go(func() { s.work(ctx) })
	}
	<-ctx.Done()
	return nil
}

// changed queues whatever a change can affect. Before is nil for a new object, and after for a deleted one.
func (s *standIn) changed(kind schema.GroupKind, before, after *object) {
	if after != nil {
		s.queue.Add(key{kind, after.Namespace, after.Name})
	}
	if before == nil {
		return
	}
	for _, owner := range before.OwnerReferences {
		if _, ownerKey, ok := s.locate(before, owner); ok {
			s.queue.Add(ownerKey)
		}
	}
	if after != nil && after.UID == before.UID {
		return
	}
	for dependent := range s.kinds.dependents(before.UID) {
		s.queue.Add(dependent)
	}
	if before.Namespace != "" {
		s.queue.Add(key{kind: namespaceKind, name: before.Namespace})
	}
}

func (s *standIn) work(ctx context.Context) {
	for {
		item, shutDown := s.queue.Get()
		if shutDown {
			return
		}
		err := s.reconcile(ctx, item)
		if err == nil || ctx.Err() != nil {
			s.queue.Forget(item)
		} else {
			if !errors.Is(err, errLater) && !apierrors.IsConflict(err) {
				log.FromContext(ctx).Error(err, "Stand-in will retry", "kind", item.kind, "object", cache.NewObjectName(item.namespace, item.name))
			}
			s.queue.AddRateLimited(item)
		}
		s.queue.Done(item)
	}
}

func (s *standIn) reconcile(ctx context.Context, item key) error {
	obj := s.kinds.cached(item)
	if obj == nil {
		return nil
	}
	kind := s.kinds.get(item.kind)
	if obj.DeletionTimestamp != nil {
		return s.finishDeletion(ctx, kind, obj)
	}
	err := errors.Join(s.collect(ctx, kind, obj), s.markRunning(ctx, item))
	if item.kind == namespaceKind {
		err = errors.Join(err, s.addDefaultAccount(ctx, item.name))
	}
	return err
}

// addDefaultAccount lets admission accept pods that name no service account.
func (s *standIn) addDefaultAccount(ctx context.Context, namespace string) error {
	const name = "default"
	if s.kinds.cached(key{serviceAccountKind, namespace, name}) != nil {
		return nil
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	err := s.client.Get(ctx, client.ObjectKeyFromObject(account), account)
	if apierrors.IsNotFound(err) {
		err = s.client.Create(ctx, account)
	}
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		return nil
	}
	return client.IgnoreNotFound(client.IgnoreAlreadyExists(err))
}
