package manager

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"slices"
	"sync/atomic"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/lib/kube"
)

// A server-side apply can create an object under a rule that names it.
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=troth,verbs=get;list;watch;create;patch

var configurationKey = client.ObjectKey{Name: admission.ConfigurationName}

// configurationKind is one of the two kinds of webhook configuration, and the manifest of ours.
type configurationKind struct {
	kind client.Object
	file string
}

var configurationKinds = []configurationKind{
	{&registrationv1.MutatingWebhookConfiguration{}, "admission/mutating.yaml"},
	{&registrationv1.ValidatingWebhookConfiguration{}, "admission/validating.yaml"},
}

// endpoints say, for each webhook of a configuration, how the API server calls it.
func endpoints(configuration client.Object) (all []*registrationv1.WebhookClientConfig) {
	switch typed := configuration.(type) {
	case *registrationv1.MutatingWebhookConfiguration:
		for i := range typed.Webhooks {
			all = append(all, &typed.Webhooks[i].ClientConfig)
		}
	case *registrationv1.ValidatingWebhookConfiguration:
		for i := range typed.Webhooks {
			all = append(all, &typed.Webhooks[i].ClientConfig)
		}
	}
	return all
}

func admissionCaching() map[client.Object]cache.ByObject {
	limits := map[client.Object]cache.ByObject{}
	for _, one := range configurationKinds {
		limits[kube.Blank(one.kind)] = cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", admission.ConfigurationName)}
	}
	return limits
}

// registerByURL applies the webhook configurations that troth install would, with url in place of the Service.
func registerByURL(ctx context.Context, live client.Client, url string) error {
	for _, one := range configurationKinds {
		existing, wanted := kube.Blank(one.kind), kube.Blank(one.kind)
		if err := live.Get(ctx, configurationKey, existing); client.IgnoreNotFound(err) != nil {
			return err
		}
		if slices.ContainsFunc(endpoints(existing), func(endpoint *registrationv1.WebhookClientConfig) bool { return endpoint.Service != nil }) {
			return fmt.Errorf("the webhook configurations named %s lead to a manager in the cluster; delete them, or leave out --admission-by-url", admission.ConfigurationName)
		}
		manifest, err := config.Manifests.ReadFile(one.file)
		if err != nil {
			return err
		}
		if err := yaml.Unmarshal(manifest, wanted); err != nil {
			return err
		}
		for _, endpoint := range endpoints(wanted) {
			*endpoint = registrationv1.WebhookClientConfig{URL: new(url + *endpoint.Service.Path)}
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
		if err != nil {
			return err
		}
		applied := client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: content})
		if err := live.Apply(ctx, applied, client.FieldOwner("troth-manager"), client.ForceOwnership); err != nil {
			return err
		}
	}
	return nil
}

// trustKeeper makes the caBundles, and the certificate that is served, follow the CA's Secret. If that is
// replaced, the first replica to learn of it writes the caBundles, which wakes the others, so they never fight.
type trustKeeper struct {
	live    client.Client
	host    string
	current atomic.Pointer[identity]
	// conversion is told of address, and of each CA, which it passes on to the CRDs of Promises.
	conversion *conversion.Endpoint
	address    apiextensionsv1.WebhookClientConfig
}

type identity struct {
	authorityPEM []byte
	certificate  func(*tls.ClientHelloInfo) (*tls.Certificate, error)
}

func (k *trustKeeper) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	return k.current.Load().certificate(hello)
}

// start reconciles now, and then whenever a configuration changes.
func (k *trustKeeper) start(ctx context.Context, mgr ctrl.Manager) error {
	if _, err := k.Reconcile(ctx, ctrl.Request{}); err != nil {
		return err
	}
	builder := ctrl.NewControllerManagedBy(mgr).Named("admission").
		WithOptions(controller.Options{NeedLeaderElection: new(false), SkipNameValidation: new(true)})
	for _, one := range configurationKinds {
		builder = builder.Watches(kube.Blank(one.kind), &handler.EnqueueRequestForObject{})
	}
	return builder.Complete(k)
}

// Reconcile leaves a configuration deleted, as that is how an administrator turns admission off.
func (k *trustKeeper) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	issuer, err := loadAuthority(ctx, k.live)
	if err != nil {
		return ctrl.Result{}, err
	}
	if current := k.current.Load(); current == nil || !bytes.Equal(current.authorityPEM, issuer.certificatePEM) {
		k.current.Store(&identity{authorityPEM: issuer.certificatePEM, certificate: issuer.serving(k.host)})
		k.address.CABundle = issuer.certificatePEM
		k.conversion.Set(k.address)
	}
	for _, one := range configurationKinds {
		if err := k.trust(ctx, kube.Blank(one.kind), issuer.certificatePEM); client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, fmt.Errorf("setting the caBundle of the webhook configuration %s: %w", admission.ConfigurationName, err)
		}
	}
	return ctrl.Result{}, nil
}

func (k *trustKeeper) trust(ctx context.Context, configuration client.Object, authorityPEM []byte) error {
	if err := k.live.Get(ctx, configurationKey, configuration); err != nil {
		return err
	}
	before, outdated := kube.Copy(configuration), false
	for _, endpoint := range endpoints(configuration) {
		outdated = outdated || !bytes.Equal(endpoint.CABundle, authorityPEM)
		endpoint.CABundle = authorityPEM
	}
	if !outdated {
		return nil
	}
	return k.live.Patch(ctx, configuration, client.StrategicMergeFrom(before))
}
