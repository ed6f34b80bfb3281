package manager

import (
	"context"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/troth-platform/troth/config"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/lib/kube"
)

// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,resourceNames=troth,verbs=get;list;watch;patch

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
