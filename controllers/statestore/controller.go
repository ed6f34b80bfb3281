package statestore

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/fluxcd/pkg/apis/meta"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/bucket"
	"github.com/troth-platform/troth/lib/store/git"
)

// +kubebuilder:rbac:groups=platform.kratix.io,resources=gitstatestores;bucketstatestores,verbs=get;list;watch
// +kubebuilder:rbac:groups=platform.kratix.io,resources=gitstatestores/status;bucketstatestores/status,verbs=patch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;list;watch

// minRepairInterval keeps a mistyped setting from hammering every store.
const minRepairInterval = time.Second

// declared is what the two kinds of store have in common.
type declared struct {
	api.StateStoreCore
	location string
	status   *api.StateStoreStatus
	open     func(secret map[string][]byte) (store.Backend, error)
}

func declaredGit(object *api.GitStateStore) declared {
	return declared{object.Spec.StateStoreCore, names.ID(object.Spec.URL, object.Spec.Branch), &object.Status,
		func(secret map[string][]byte) (store.Backend, error) { return git.Open(object.Spec, secret) }}
}

func declaredBucket(object *api.BucketStateStore) declared {
	return declared{object.Spec.StateStoreCore, names.ID(object.Spec.Endpoint, object.Spec.BucketName), &object.Status,
		func(secret map[string][]byte) (store.Backend, error) { return bucket.Open(object.Spec, secret) }}
}

// Wrapper stands between a store's writer and its backend.
type Wrapper func(api.StateStoreReference, store.Backend) store.Backend

// Setup adds the controllers of both kinds. Stores are asked for outside changes at each pollInterval; 0 is the default.
func Setup(mgr ctrl.Manager, clients kube.Clients, recorder events.EventRecorder, configured settings.Settings, pollInterval time.Duration, wrap Wrapper) (*Registry, error) {
	secrets, err := metadata.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	registry := &Registry{cache: clients, subscribers: map[string]Subscriber{}, stores: map[api.StateStoreReference]*entry{}}
	newReconciler := func(kind string) *reconciler {
		r := &reconciler{Clients: clients, kind: kind, registry: registry, recorder: recorder, wrap: wrap, writing: writing(configured.StoreInterval.Duration, pollInterval), selective: configured.SelectiveCache}
		r.secrets = secretWatches{client: secrets, waker: &r.waker}
		return r
	}
	return registry, cmp.Or(
		watch(mgr, newReconciler(api.GitStateStoreKind), &api.GitStateStore{}, declaredGit),
		watch(mgr, newReconciler(api.BucketStateStoreKind), &api.BucketStateStore{}, declaredBucket),
	)
}

// writing repairs at each poll, so the setting can only shorten the interval or turn repair off.
func writing(repairInterval, pollInterval time.Duration) store.Options {
	options := store.Options{PollInterval: cmp.Or(pollInterval, store.DefaultPollInterval), NoRepair: repairInterval <= 0}
	if !options.NoRepair {
		options.PollInterval = min(options.PollInterval, max(repairInterval, minRepairInterval))
	}
	return options
}

func watch[T client.Object](mgr ctrl.Manager, r *reconciler, kind T, declare func(T) declared) error {
	return ctrl.NewControllerManagedBy(mgr).For(kind).WatchesRawSource(&r.waker).WithOptions(loop.Options()).Complete(&loop.Of[T]{
		Get: loop.Cached(r, kind),
		Exists: func(ctx context.Context, object T) (ctrl.Result, error) {
			return ctrl.Result{}, r.reconcile(ctx, object, declare(object))
		},
		Gone: func(_ context.Context, key client.ObjectKey) error {
			r.secrets.stop(key.Name)
			r.registry.replace(api.StateStoreReference{Kind: r.kind, Name: key.Name}, nil)
			return nil
		},
	})
}

type reconciler struct {
	kube.Clients
	kind     string
	registry *Registry
	recorder events.EventRecorder
	wrap     Wrapper
	writing  store.Options
	// selective hides the Secrets that are not labelled as the platform's.
	selective bool
	secrets   secretWatches
	waker     loop.Waker
}

func (r *reconciler) reconcile(ctx context.Context, object client.Object, spec declared) error {
	ref := api.StateStoreReference{Kind: r.kind, Name: object.GetName()}
	secret, missing, err := r.credentials(ctx, ref.Name, spec.SecretRef)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(secret)
	if err != nil {
		return err
	}
	fingerprint := names.ID(string(object.GetUID()), fmt.Sprint(object.GetGeneration(), missing), string(encoded))
	if known := r.registry.entry(ref); known == nil || known.settings != fingerprint {
		r.registry.replace(ref, func() *entry {
			if missing != nil {
				return &entry{settings: fingerprint, reason: "SecretNotFound", err: missing}
			}
			return r.open(ctx, ref, spec, secret, fingerprint)
		})
	}
	verdict, known := r.registry.entry(ref).verdict(r.kind)
	if !known {
		return nil
	}
	return r.report(ctx, object, spec.status, verdict)
}

// credentials gives the Secret's data, or why there is none.
func (r *reconciler) credentials(ctx context.Context, storeName string, ref *corev1.SecretReference) (data map[string][]byte, missing, err error) {
	if ref == nil || ref.Name == "" {
		r.secrets.stop(storeName)
		return nil, nil, nil
	}
	key := client.ObjectKey{Namespace: cmp.Or(ref.Namespace, metav1.NamespaceDefault), Name: ref.Name}
	r.secrets.follow(ctx, storeName, key)
	var secret corev1.Secret
	if err = r.Live.Get(ctx, key, &secret); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("Secret %s not found in namespace %s", key.Name, key.Namespace), nil //nolint:staticcheck // Secret is a kind.
	}
	if err == nil && r.selective && secret.Labels["app.kubernetes.io/part-of"] != "kratix" {
		return nil, fmt.Errorf("Secret %s not found in namespace %s; with the setting selectiveCache it needs the label app.kubernetes.io/part-of=kratix", key.Name, key.Namespace), nil //nolint:staticcheck // Secret is a kind.
	}
	return secret.Data, nil, err
}

// open starts a writer that lives as long as the controller, whose context ctx is.
func (r *reconciler) open(ctx context.Context, ref api.StateStoreReference, spec declared, secret map[string][]byte, fingerprint string) *entry {
	backend, err := spec.open(secret)
	if err != nil {
		return &entry{settings: fingerprint, reason: "ErrorInitialisingWriter", err: err}
	}
	options := r.writing
	options.OnOutcome = r.registry.outcomeChanged
	options.OnHealth = func() {
		r.waker.Wake(client.ObjectKey{Name: ref.Name})
		r.registry.storeChanged(ref)
	}
	writer := store.NewWriter(r.wrap(ref, backend), options)
	ctx, cancel := context.WithCancel(ctx)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		writer.Run(ctx)
	}()
	return &entry{
		settings: fingerprint,
		store:    &Store{Path: spec.Path, Location: spec.location, writer: writer, viewer: viewer{open: spec.reader(secret)}, registry: r.registry},
		stop:     func() { cancel(); <-ended },
	}
}

func (e *entry) verdict(kind string) (verdict loop.Verdict, known bool) {
	if e.err != nil {
		return loop.False(e.reason, e.err.Error()), true
	}
	health := e.store.Health()
	if health.Err != nil && kind == api.GitStateStoreKind && !errors.Is(health.Err, git.ErrMayNotPush) {
		// Kratix gives this reason for a repository that it cannot clone.
		return loop.False("ErrorInitialisingWriter", health.Err.Error()), true
	}
	if health.Err != nil {
		return loop.False("ErrorValidatingPermissions", health.Err.Error()), true
	}
	return loop.True("StateStoreReady", "State store is ready"), health.Checked
}

func (r *reconciler) report(ctx context.Context, object client.Object, status *api.StateStoreStatus, verdict loop.Verdict) error {
	var news bool
	err := r.EditStatus(ctx, object, func() {
		news = verdict.Set(&status.Conditions, meta.ReadyCondition, object.GetGeneration())
		status.ObservedGeneration = object.GetGeneration()
		status.Status = "NotReady"
		if verdict.Holds() {
			status.Status = "Ready"
		}
	})
	if err == nil && news {
		verdict.Reason = status.Status
		verdict.Announce(r.recorder, object)
	}
	return err
}
