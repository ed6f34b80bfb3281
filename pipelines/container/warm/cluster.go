package warm

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines/container/job"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

// Cluster is what an Executor needs of Kubernetes, and of the limits that it shares with Jobs.
type Cluster interface {
	CreatePod(ctx context.Context, pod *corev1.Pod, promise string) error
	// DeletePod reports whether the pod had gone already.
	DeletePod(ctx context.Context, namespace, name string) (gone bool, _ error)
	// PodOf gives the pod to which a token is bound, and its service account.
	PodOf(ctx context.Context, token, audience string) (_ *corev1.Pod, account string, _ error)
	// Obstruction says what keeps a pod from starting, if anything does.
	Obstruction(ctx context.Context, pod *corev1.Pod) (string, error)
	// Version changes whenever a source does. It is "" for one that is missing.
	Version(ctx context.Context, namespace string, source Source) (string, error)
	// PullSecrets are those of a pod that lists these, and has this account.
	PullSecrets(ctx context.Context, namespace, account string, listed []corev1.LocalObjectReference) (images.PullSecrets, error)
	// Admit waits for room for a tenant's result in the manager's memory.
	Admit(ctx context.Context, tenant string) (grow func(size int64) error, leave func(), _ error)
}

// InCluster is the Cluster that jobs runs in.
func InCluster(clients kube.Clients, jobs *job.Executor) Cluster { return cluster{jobs, clients} }

type cluster struct {
	*job.Executor
	clients kube.Clients
}

func (c cluster) CreatePod(ctx context.Context, pod *corev1.Pod, promise string) error {
	var owner api.Promise
	if err := c.clients.Get(ctx, client.ObjectKey{Name: promise}, &owner, client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	// A pod with no controller would hold up kubectl drain.
	controller := metav1.NewControllerRef(&owner, api.GroupVersion.WithKind(api.PromiseKind))
	controller.BlockOwnerDeletion = nil
	pod.OwnerReferences = []metav1.OwnerReference{*controller}
	return c.clients.Create(ctx, pod)
}

func (c cluster) DeletePod(ctx context.Context, namespace, name string) (gone bool, _ error) {
	err := c.clients.Delete(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// Version lists by name, which is as much as the manager may do with ConfigMaps. It reads no data.
func (c cluster) Version(ctx context.Context, namespace string, source Source) (string, error) {
	var found metav1.PartialObjectMetadataList
	found.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(source.Kind + "List"))
	err := c.clients.Live.List(ctx, &found, client.InNamespace(namespace), client.MatchingFields{"metadata.name": source.Name})
	if err != nil || len(found.Items) == 0 {
		return "", err
	}
	return found.Items[0].ResourceVersion, nil
}

func (c cluster) PullSecrets(ctx context.Context, namespace, account string, listed []corev1.LocalObjectReference) (images.PullSecrets, error) {
	// Kubernetes gives a pod those of its account only if it lists none.
	if len(listed) == 0 {
		var found corev1.ServiceAccount
		if err := c.clients.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: account}, &found); client.IgnoreNotFound(err) != nil {
			return images.PullSecrets{}, fmt.Errorf("reading its service account: %w", err)
		}
		listed = found.ImagePullSecrets
	}
	return images.PullSecrets{Names: listed, Read: func(ctx context.Context, name string) (map[string]string, error) {
		var secret corev1.Secret
		err := c.clients.Live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &secret)
		data := map[string]string{}
		for key, value := range secret.Data {
			data[key] = string(value)
		}
		return data, client.IgnoreNotFound(err)
	}}, nil
}

// Watch tells the executor of the pods in informers, which must be set up with job.Caching.
func (e *Executor) Watch(ctx context.Context, informers cache.Informers) error {
	informer, err := informers.GetInformer(ctx, &corev1.Pod{}, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	handler := kube.AnyChange(e.PodChanged)
	handler.DeleteFunc = kube.AnyChange(e.PodGone).DeleteFunc
	registration, err := informer.AddEventHandler(handler)
	if err == nil {
		e.informed = func(ctx context.Context) { toolscache.WaitForCacheSync(ctx.Done(), registration.HasSynced) }
	}
	return err
}
