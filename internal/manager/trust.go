package manager

import (
	"bytes"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/controllers/conversion"
	"github.com/troth-platform/troth/internal/manager/authority"
	"github.com/troth-platform/troth/lib/kube"
)

// trustKeeper runs on every replica. It makes the certificates that are served, and the caBundles, follow the CA's Secret.
type trustKeeper struct {
	authority.Keeper
	// webhooks is nil if none are served. conversion is told of it, and of each CA, which it passes on to the CRDs of Promises.
	webhooks   *apiextensionsv1.WebhookClientConfig
	conversion *conversion.Endpoint
	// replaced, if set, is called when the CAs that are trusted have changed.
	replaced func(context.Context)
}

// start reconciles now, and then whenever the Secret or a configuration changes.
func (k *trustKeeper) start(ctx context.Context, mgr ctrl.Manager) error {
	if _, err := k.Reconcile(ctx, ctrl.Request{}); err != nil {
		return err
	}
	secret, err := watchOne(mgr, "secrets", authority.SecretName, &corev1.Secret{})
	if err != nil {
		return err
	}
	builder := ctrl.NewControllerManagedBy(mgr).Named("trust").
		WithOptions(controller.Options{NeedLeaderElection: new(false), SkipNameValidation: new(true)}).
		WatchesRawSource(&source.Informer{Informer: secret, Handler: &handler.EnqueueRequestForObject{}})
	if k.webhooks != nil {
		for _, one := range configurationKinds {
			builder = builder.Watches(kube.Blank(one.kind), &handler.EnqueueRequestForObject{})
		}
	}
	return builder.Complete(k)
}

// Reconcile leaves a configuration deleted, as that is how an administrator turns admission off.
func (k *trustKeeper) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	before := k.Current()
	if err := k.Refresh(ctx); err != nil {
		return ctrl.Result{}, err
	}
	if before != nil && before != k.Current() && k.replaced != nil {
		k.replaced(ctx)
	}
	again := ctrl.Result{RequeueAfter: max(time.Until(k.Current().Due()), time.Second)}
	if k.webhooks == nil {
		return again, nil
	}
	bundle := k.Current().Bundle()
	if !bytes.Equal(k.webhooks.CABundle, bundle) {
		k.webhooks.CABundle = bundle
		k.conversion.Set(*k.webhooks)
	}
	for _, one := range configurationKinds {
		if err := k.trust(ctx, kube.Blank(one.kind), bundle); client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, fmt.Errorf("setting the caBundle of the webhook configuration %s: %w", admission.ConfigurationName, err)
		}
	}
	return again, nil
}

func (k *trustKeeper) trust(ctx context.Context, configuration client.Object, bundle []byte) error {
	if err := k.Live.Get(ctx, configurationKey, configuration); err != nil {
		return err
	}
	before, outdated := kube.Copy(configuration), false
	for _, endpoint := range endpoints(configuration) {
		outdated = outdated || !bytes.Equal(endpoint.CABundle, bundle)
		endpoint.CABundle = bundle
	}
	if !outdated {
		return nil
	}
	return k.Live.Patch(ctx, configuration, client.StrategicMergeFrom(before))
}
