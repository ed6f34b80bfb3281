package statestore

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
)

// secretWatches watches each store's Secret by name, so that a rotated
// credential takes effect and other Secrets cost nothing.
type secretWatches struct {
	client  metadata.Interface
	waker   *loop.Waker
	byStore sync.Map
}

type secretWatch struct {
	secret client.ObjectKey
	stop   context.CancelFunc
}

func (s *secretWatches) follow(ctx context.Context, store string, secret client.ObjectKey) {
	if current, found := s.byStore.Load(store); found && current.(secretWatch).secret == secret {
		return
	}
	s.stop(store)
	informer := metadatainformer.NewFilteredMetadataInformer(s.client, corev1.SchemeGroupVersion.WithResource("secrets"), secret.Namespace, 0, nil,
		func(options *metav1.ListOptions) {
			options.FieldSelector = fields.OneTermEqualSelector("metadata.name", secret.Name).String()
		}).Informer()
	// Adding a handler fails only once an informer has stopped.
	_, _ = informer.AddEventHandler(kube.AnyChange(func(client.Object) { s.waker.Wake(client.ObjectKey{Name: store}) }))
	ctx, cancel := context.WithCancel(ctx) //nolint:gosec // stop calls cancel.
	s.byStore.Store(store, secretWatch{secret: secret, stop: cancel})
	go informer.RunWithContext(ctx)
}

func (s *secretWatches) stop(store string) {
	if current, found := s.byStore.LoadAndDelete(store); found {
		current.(secretWatch).stop()
	}
}
