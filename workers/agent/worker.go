package agent

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/fluxcd/pkg/ssa"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	fieldManager = "troth-agent"
	// placementLabel marks an object as the agent's, and holds the id of the placement that owns it.
	placementLabel = api.PlacementLabel
	// requestTimeout is above the 30 seconds that an admission webhook may take.
	requestTimeout = 45 * time.Second
)

// worker makes the agent's requests to the cluster that it applies to.
type worker struct {
	config *rest.Config
	http   *http.Client
	// listsOnly is for an agent that lacks the verb get, which on every resource would include pods/exec.
	listsOnly bool

	mu      sync.Mutex
	current client.Client
}

// forRequests is for everything but watches, which a timeout would cut short.
func forRequests(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	// A warning from admission may quote a Secret.
	config.WarningHandlerWithContext = rest.NoWarnings{}
	if config.QPS == 0 {
		config.QPS = -1
	}
	return config
}

func newWorker(config *rest.Config) (*worker, error) {
	config = forRequests(config)
	httpClient, err := rest.HTTPClientFor(config)
	return &worker{config: config, http: httpClient}, err
}

// client has a mapper that learns new kinds by itself.
func (w *worker) client() (client.Client, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.current != nil {
		return w.current, nil
	}
	fresh, err := client.New(w.config, client.Options{HTTPClient: w.http})
	if err != nil {
		return nil, err
	}
	// A mapper's first look-up takes an API that is down for one that is not installed, so spend it here.
	if _, err := fresh.RESTMapper().RESTMapping(namespaceKind); err != nil {
		return nil, err
	}
	w.current = fresh
	return fresh, nil
}

// inSystemNamespace makes a write to the agent's own namespace, which it creates if need be.
func (w *worker) inSystemNamespace(ctx context.Context, write func(client.Client) error) error {
	c, err := w.client()
	if err != nil {
		return err
	}
	if err := write(c); !lacksNamespace(err) {
		return err
	}
	if err := c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: systemNamespace}}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return write(c)
}

// forgetKindsIfUnserved drops the mapper after a 404 that is about a kind rather
// than an object, since a mapper never notices that a CRD or a version has gone.
func (w *worker) forgetKindsIfUnserved(err error) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) {
		return false
	}
	if details := refusal.ErrStatus.Details; details != nil && details.Name != "" && !apierrors.IsUnexpectedServerError(err) {
		return false
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.current = nil
	return true
}

// mapping finds a kind, in any version if none is given.
func (w *worker) mapping(kind schema.GroupKind, version ...string) (*meta.RESTMapping, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	return c.RESTMapper().RESTMapping(kind, version...)
}

// mappingFor finds a type by its kind, or else by its resource.
func (w *worker) mappingFor(version schema.GroupVersion, kind, resource string) (*meta.RESTMapping, error) {
	if kind != "" {
		return w.mapping(version.WithKind(kind).GroupKind(), version.Version)
	}
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	kinds, err := c.RESTMapper().KindsFor(version.WithResource(resource))
	if err != nil {
		return nil, err
	}
	// A mapper takes the core group's empty name for any group.
	for _, found := range kinds {
		if found.GroupVersion() == version {
			return w.mapping(found.GroupKind(), found.Version)
		}
	}
	return nil, &meta.NoResourceMatchError{PartialResource: version.WithResource(resource)}
}

// get reads an object in the given version, or else in one that is served. It gives nil if there is no such object.
func (w *worker) get(ctx context.Context, r ref, version string) (*unstructured.Unstructured, error) {
	live, err := w.getMapped(ctx, r, version)
	if w.forgetKindsIfUnserved(err) {
		if live, err = w.getMapped(ctx, r, version); w.forgetKindsIfUnserved(err) {
			return nil, err
		}
	}
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || apierrors.IsMethodNotSupported(err) {
		return nil, nil
	}
	return live, err
}

func (w *worker) getMapped(ctx context.Context, r ref, version string) (*unstructured.Unstructured, error) {
	mapping, err := w.mapping(r.GroupKind, version)
	if meta.IsNoMatchError(err) {
		mapping, err = w.mapping(r.GroupKind)
	}
	if err != nil {
		return nil, err
	}
	if isNamespaced(mapping) != (r.namespace != "") {
		// The CRD was replaced by one of the other scope, and took the object with it.
		return nil, apierrors.NewNotFound(mapping.Resource.GroupResource(), r.name)
	}
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	if w.listsOnly {
		return listOne(ctx, c, mapping, r)
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	return live, c.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: r.name}, live)
}

// listOne reads an object as a list of one name, which the API server answers without reading the others.
func listOne(ctx context.Context, c client.Reader, mapping *meta.RESTMapping, r ref) (*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind.GroupVersion().WithKind(mapping.GroupVersionKind.Kind + "List"))
	if err := c.List(ctx, list, client.InNamespace(r.namespace), client.MatchingFields{metav1.ObjectNameField: r.name}); err != nil {
		return nil, err
	}
	// An aggregated API may ignore the selector.
	for i := range list.Items {
		if list.Items[i].GetName() == r.name {
			return &list.Items[i], nil
		}
	}
	return nil, apierrors.NewNotFound(mapping.Resource.GroupResource(), r.name)
}

func isNamespaced(mapping *meta.RESTMapping) bool {
	return mapping.Scope.Name() == meta.RESTScopeNameNamespace
}

// apply writes an object if a dry run shows that this would change it, and gives it as it then is.
func (w *worker) apply(ctx context.Context, object *unstructured.Unstructured) (live *unstructured.Unstructured, changed bool, err error) {
	c, err := w.client()
	if err != nil {
		return nil, false, err
	}
	replies := &lastReply{Client: c}
	entry, err := ssa.NewResourceManager(replies, nil, ssa.Owner{Field: fieldManager}).Apply(ctx, object, ssa.ApplyOptions{})
	if err != nil {
		w.forgetKindsIfUnserved(err)
		return nil, false, err
	}
	return replies.object, entry.Action != ssa.UnchangedAction, nil
}

// overwrite applies an object that is expected to differ, in one request, and gives it as it then is.
func (w *worker) overwrite(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	c, err := w.client()
	if err != nil {
		return nil, err
	}
	live := object.DeepCopy()
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(live), client.FieldOwner(fieldManager), client.ForceOwnership); err != nil {
		w.forgetKindsIfUnserved(err)
		return nil, err
	}
	return live, nil
}

// lastReply keeps the reply to a patch, which ssa discards. Reading the object
// again afterwards could take someone else's edit for the result of ours.
type lastReply struct {
	client.Client
	object *unstructured.Unstructured
}

func (l *lastReply) Patch(ctx context.Context, object client.Object, patch client.Patch, options ...client.PatchOption) error {
	l.object, _ = object.(*unstructured.Unstructured)
	return l.Client.Patch(ctx, object, patch, options...)
}

// delete removes this very object, and never a namesake that has replaced it.
func (w *worker) delete(ctx context.Context, live *unstructured.Unstructured) error {
	c, err := w.client()
	if err != nil {
		return err
	}
	return client.IgnoreNotFound(c.Delete(ctx, live,
		client.Preconditions{UID: new(live.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}
