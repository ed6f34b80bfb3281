package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=promisereleases,verbs=list;watch;patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=promisereleases/status,verbs=patch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=promisereleases/finalizers,verbs=update
// +kubebuilder:rbac:groups=platform.kratix.io,resources=promises,verbs=create;delete
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get

type reconciler struct {
	kube.Clients
	recorder events.EventRecorder
	retries  retries
}

// Setup adds the controller.
func Setup(mgr ctrl.Manager, clients kube.Clients, recorder events.EventRecorder) error {
	r := &reconciler{Clients: clients, recorder: recorder}
	return ctrl.NewControllerManagedBy(mgr).For(&api.PromiseRelease{}).
		Watches(&api.Promise{}, handler.EnqueueRequestsFromMapFunc(r.managing)).
		WithOptions(loop.Options()).
		Complete(&loop.Of[*api.PromiseRelease]{
			Get: loop.Cached(clients, &api.PromiseRelease{}), Exists: r.reconcile,
			Gone: func(_ context.Context, key client.ObjectKey) error { r.retries.forget(key.Name); return nil },
		})
}

// managing gives the release that a Promise's label names, if it exists.
func (r *reconciler) managing(ctx context.Context, promise client.Object) []ctrl.Request {
	label := promise.GetLabels()[api.ReleaseNameLabel]
	if label == "" {
		return nil
	}
	return slices.DeleteFunc(loop.Requests(ctx, r, &api.PromiseReleaseList{}), func(release ctrl.Request) bool { return names.Label(release.Name) != label })
}

func promisesOf(ctx context.Context, reader client.Reader, release *api.PromiseRelease) ([]api.Promise, error) {
	var promises api.PromiseList
	err := reader.List(ctx, &promises, client.MatchingLabels{api.ReleaseNameLabel: names.Label(release.Name)})
	return promises.Items, err
}

// wanted gives the Promise that has the release's version, or nil.
func wanted(release *api.PromiseRelease, promises []api.Promise) *api.Promise {
	for i := range promises {
		if version := release.Spec.Version; version != "" && promises[i].Labels[api.PromiseVersionLabel] == version {
			return &promises[i]
		}
	}
	return nil
}

func (r *reconciler) reconcile(ctx context.Context, release *api.PromiseRelease) (ctrl.Result, error) {
	if release.DeletionTimestamp != nil {
		return ctrl.Result{}, r.finalize(ctx, release)
	}
	promises, err := promisesOf(ctx, r, release)
	if err == nil && wanted(release, promises) == nil {
		// The cache may not show yet what has just been installed.
		promises, err = promisesOf(ctx, r.Live, release)
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	promise := wanted(release, promises)
	// A Promise that was fetched again would not know that it has Works to wait for.
	if wait := kube.RestoreWait(api.PromiseReleaseKind, release, time.Now()); wait > 0 && len(promises) == 0 {
		return ctrl.Result{RequeueAfter: wait}, r.report(ctx, release, notInstalled(failure{api.RestoringReason, fmt.Sprintf(
			"It comes from a backup, and waits up to %.0f minutes for its Promise; remove the annotation %s to fetch that now", kube.RestorePatience.Minutes(), api.IdentityAnnotation)}))
	}
	if err := r.Edit(ctx, release, func() {
		kube.Hold(release)
		kube.Identify(api.PromiseReleaseKind, release)
	}); err != nil {
		return ctrl.Result{}, err
	}
	if promise == nil {
		if failed, wait := r.retries.pending(release); wait > 0 {
			return ctrl.Result{RequeueAfter: wait}, r.report(ctx, release, notInstalled(failed))
		}
		promise, err = r.install(ctx, release, promises)
		if failed, ok := errors.AsType[failure](err); ok && ctx.Err() == nil {
			return ctrl.Result{RequeueAfter: r.retries.note(release, failed)}, r.report(ctx, release, notInstalled(failed))
		} else if err != nil {
			return ctrl.Result{}, err
		}
	}
	r.retries.forget(release.Name)
	return ctrl.Result{}, r.report(ctx, release, following(promise))
}

func (r *reconciler) report(ctx context.Context, release *api.PromiseRelease, now standing) error {
	var news bool
	err := r.EditStatus(ctx, release, func() { news = now.record(release) })
	if err == nil && news {
		now.installed.Announce(r.recorder, release)
	}
	return err
}

func (r *reconciler) finalize(ctx context.Context, release *api.PromiseRelease) error {
	if !kube.Held(release) {
		return nil
	}
	promises, err := promisesOf(ctx, r.Live, release)
	if err != nil {
		return err
	}
	if len(promises) == 0 {
		return r.Edit(ctx, release, func() { kube.Release(release) })
	}
	for i := range promises {
		err = errors.Join(err, r.Remove(ctx, &promises[i]))
	}
	waiting := awaiting(&promises[0], "Waiting for Promise %s to go")
	if err != nil {
		waiting.ready = loop.False(api.DeletingReason, fmt.Sprintf("Its Promise cannot be deleted: %v", err))
	}
	return errors.Join(err, r.report(ctx, release, waiting))
}
