package install

import (
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
)

const (
	// partOfLabel tells Troth's objects from those of Kratix, which have the same names.
	partOfLabel = "app.kubernetes.io/part-of"
	// kratixPrefix starts the names in Kratix's manifests.
	kratixPrefix         = "kratix-platform-"
	kratixWebhookService = kratixPrefix + "webhook-service"
	crdKind              = "CustomResourceDefinition"
)

type crd = apiextensionsv1.CustomResourceDefinition

// kratix is what a cluster has of Kratix. A takeover that was interrupted leaves a part of it.
type kratix struct {
	crds []replacement
	// manager is nil if the Deployment is absent or Troth's. replaced is true in the second case.
	manager  *appsv1.Deployment
	replaced bool
	// webhooks are the configurations, of either kind, that call the service.
	webhooks []client.Object
	service  *corev1.Service
	// shared are the other objects that both install, such as the namespace, while they are not yet Troth's.
	shared []*unstructured.Unstructured
}

// replacement is one of Kratix's CRDs, and Troth's of the same name.
type replacement struct{ theirs, ours *crd }

func (k *kratix) present() bool { return len(k.crds) > 0 || k.manager != nil || len(k.webhooks) > 0 }

func isTroths(object metav1.Object) bool { return object.GetLabels()[partOfLabel] == "troth" }

// absent reports whether an error says that an object, or its whole kind, does not exist.
func absent(err error) bool { return apierrors.IsNotFound(err) || apimeta.IsNoMatchError(err) }

// live gives the cluster's object of the same kind and name, or nil.
func (i installer) live(ctx context.Context, like *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(like.GroupVersionKind())
	err := i.Get(ctx, client.ObjectKeyFromObject(like), object)
	if absent(err) {
		return nil, nil
	}
	return object, err
}

func (i installer) findKratix(ctx context.Context, ours []*unstructured.Unstructured) (*kratix, error) {
	found := &kratix{}
	for _, object := range ours {
		theirs, err := i.live(ctx, object)
		switch {
		case err != nil:
			return nil, err
		case theirs == nil || isTroths(theirs) || isDeployment(object):
		case object.GetKind() != crdKind:
			found.shared = append(found.shared, theirs)
		default:
			pair := replacement{&crd{}, &crd{}}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(theirs.Object, pair.theirs); err != nil {
				return nil, err
			}
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, pair.ours); err != nil {
				return nil, err
			}
			found.crds = append(found.crds, pair)
		}
	}

	manager, service := &appsv1.Deployment{}, &corev1.Service{}
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerName}, manager); client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if found.replaced = isTroths(manager); err == nil && !found.replaced {
		found.manager = manager
	}
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: kratixWebhookService}, service); client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if err == nil {
		found.service = service
	}
	for _, list := range []client.ObjectList{&admissionv1.MutatingWebhookConfigurationList{}, &admissionv1.ValidatingWebhookConfigurationList{}} {
		if err := i.each(ctx, list, func(configuration client.Object) error {
			if dropped, _ := dropKratixWebhooks(configuration.DeepCopyObject()); dropped > 0 {
				found.webhooks = append(found.webhooks, configuration)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// dropKratixWebhooks goes by the Service that a webhook calls, so Troth's own and other tools' stay, whatever they match.
func dropKratixWebhooks(configuration runtime.Object) (dropped, left int) {
	switch c := configuration.(type) {
	case *admissionv1.ValidatingWebhookConfiguration:
		return drop(&c.Webhooks, func(hook admissionv1.ValidatingWebhook) bool { return callsKratix(hook.ClientConfig) })
	case *admissionv1.MutatingWebhookConfiguration:
		return drop(&c.Webhooks, func(hook admissionv1.MutatingWebhook) bool { return callsKratix(hook.ClientConfig) })
	}
	return 0, 0
}

func drop[T any](items *[]T, unwanted func(T) bool) (dropped, left int) {
	before := len(*items)
	*items = slices.DeleteFunc(*items, unwanted)
	return before - len(*items), len(*items)
}

func callsKratix(config admissionv1.WebhookClientConfig) bool {
	return config.Service != nil && config.Service.Namespace == api.SystemNamespace && config.Service.Name == kratixWebhookService
}

// pageSize bounds what one list request returns.
const pageSize = 250

// each visits every object of an empty list's kind. A kind that is not served has none.
func (i installer) each(ctx context.Context, empty client.ObjectList, visit func(client.Object) error, options ...client.ListOption) error {
	for next := ""; ; {
		page := empty.DeepCopyObject().(client.ObjectList)
		if err := i.List(ctx, page, append(slices.Clip(options), client.Limit(pageSize), client.Continue(next))...); absent(err) {
			return nil
		} else if err != nil {
			return err
		}
		err := apimeta.EachListItem(page, func(item runtime.Object) error { return visit(item.(client.Object)) })
		if next = page.GetContinue(); err != nil || next == "" {
			return err
		}
	}
}

func listOf(apiVersion, kind string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	return list
}

// EachOf visits every object of a CRD's kind, at the version that is stored if that is served, since it needs no conversion.
func EachOf(ctx context.Context, cluster client.Client, definition *apiextensionsv1.CustomResourceDefinition, visit func(client.Object) error) error {
	var chosen string
	for _, version := range definition.Spec.Versions {
		if version.Served && (version.Storage || chosen == "") {
			chosen = version.Name
		}
	}
	if chosen == "" {
		return nil
	}
	return installer{Client: cluster}.each(ctx, listOf(definition.Spec.Group+"/"+chosen, definition.Spec.Names.Kind), visit)
}
