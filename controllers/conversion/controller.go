package conversion

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/controllers/internal/definition"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
)

// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions/status,verbs=patch

const (
	// settling lets every API server learn of a new storage version, of which no event tells. They allow each other as long for a new CRD.
	settling = 5 * time.Second
	// recheck is for requests that hold a migration up.
	recheck = 10 * time.Second
)

type reconciler struct {
	kube.Clients
	dynamic  dynamic.Interface
	endpoint *Endpoint
	// migrations maps a CRD's name to its *migration. After a restart one begins again, and finds less to write.
	migrations sync.Map
}

// Setup adds the controller that keeps the CRDs of Promises connected to endpoint, and migrates their requests.
func Setup(mgr ctrl.Manager, clients kube.Clients, requests dynamic.Interface, endpoint *Endpoint) error {
	r := &reconciler{Clients: clients, dynamic: requests, endpoint: endpoint}
	return ctrl.NewControllerManagedBy(mgr).Named("conversion").For(&crd{}).
		WatchesRawSource(&endpoint.waker).WithOptions(loop.Options()).
		Complete(&loop.Of[*crd]{Get: loop.Cached(clients, &crd{}), Exists: r.reconcile, Gone: r.gone})
}

func (r *reconciler) gone(ctx context.Context, key client.ObjectKey) error {
	if r.migrations.Delete(key.Name); key != everyCRD {
		return nil
	}
	var all apiextensionsv1.CustomResourceDefinitionList
	err := r.List(ctx, &all, client.UnsafeDisableDeepCopy)
	for i := range all.Items {
		r.endpoint.waker.Wake(client.ObjectKeyFromObject(&all.Items[i]))
	}
	return err
}

func (r *reconciler) reconcile(ctx context.Context, api *crd) (ctrl.Result, error) {
	if api.Annotations[definition.AppliedAnnotation] == "" {
		return ctrl.Result{}, nil
	}
	// Also for a Promise that is paused, invalid or being deleted, whose requests must stay readable.
	if err := r.Edit(ctx, api, func() { _ = r.endpoint.Connect(api) }); err != nil {
		return ctrl.Result{}, err
	}
	if len(outdated(api)) == 0 && !dropped(api) || api.DeletionTimestamp != nil || !apihelpers.IsCRDConditionTrue(api, apiextensionsv1.Established) {
		r.migrations.Delete(api.Name)
		return ctrl.Result{}, r.Edit(ctx, api, func() { delete(api.Annotations, obstacleAnnotation) })
	}
	m := r.migrationOf(api)
	if wait := time.Until(m.due); wait > 0 {
		return ctrl.Result{RequeueAfter: wait}, nil
	}
	if obstacle := m.run(ctx); obstacle != nil {
		m.due = time.Now().Add(recheck)
		return ctrl.Result{RequeueAfter: recheck}, errors.Join(ctx.Err(), r.Edit(ctx, api, func() {
			metav1.SetMetaDataAnnotation(&api.ObjectMeta, obstacleAnnotation, loop.Clip(obstacle.Error()))
		}))
	}
	// Both writes fail if the CRD has changed since the migration began.
	if err := r.EditStatus(ctx, api, func() { api.Status.StoredVersions = []string{storageVersion(api)} }); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, r.Edit(ctx, api, func() {
		delete(api.Annotations, obstacleAnnotation)
		delete(api.Annotations, droppedAnnotation)
	})
}

func (r *reconciler) migrationOf(api *crd) *migration {
	if known, found := r.migrations.Load(api.Name); found {
		if m := known.(*migration); m.api.UID == api.UID && m.api.Generation == api.Generation {
			return m
		}
	}
	m := newMigration(r.dynamic, api.DeepCopy(), time.Now().Add(settling))
	r.migrations.Store(api.Name, m)
	return m
}
