// Package install puts the embedded manifests into a cluster, and waits until the platform works.
package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
)

// DefaultImage is the one that `make image` builds.
const DefaultImage = "troth.local/troth:dev"

const (
	pollInterval = 100 * time.Millisecond
	// partOfLabel tells Troth's CRDs from those of Kratix, which have the same names.
	partOfLabel = "app.kubernetes.io/part-of"
)

// Options adjust an installation.
type Options struct {
	// Image replaces DefaultImage.
	Image string
	// WithoutDeployment leaves out the manager, for a caller that runs it elsewhere.
	WithoutDeployment bool
	// Progress, if set, is told what is being waited for.
	Progress io.Writer
}

type installer struct {
	client.Client
	progress io.Writer
}

// Apply installs or updates the platform, and returns once it is ready or ctx ends. It can be repeated.
func Apply(ctx context.Context, config *rest.Config, options Options) error {
	objects, err := manifests(options)
	if err != nil {
		return err
	}
	cluster, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	if err != nil {
		return err
	}
	i := installer{Client: cluster, progress: cmp.Or(options.Progress, io.Discard)}
	if err := i.refuseKratix(ctx); err != nil {
		return err
	}
	fmt.Fprintf(i.progress, "Applying %d objects to %s\n", len(objects), config.Host)
	for _, object := range objects {
		if err := i.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("troth-install"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	if err := i.await(ctx, func() (string, error) { return i.crdsPending(ctx, objects) }); err != nil || options.WithoutDeployment {
		return err
	}
	return i.await(ctx, func() (string, error) { return i.managerPending(ctx) })
}

// refuseKratix keeps Troth from replacing a running Kratix, whose names it shares.
func (i installer) refuseKratix(ctx context.Context) error {
	var promises apiextensionsv1.CustomResourceDefinition
	if err := i.Get(ctx, client.ObjectKey{Name: "promises." + api.GroupVersion.Group}, &promises); err != nil {
		return client.IgnoreNotFound(err)
	}
	if promises.Labels[partOfLabel] != "troth" {
		return errors.New("this cluster has Kratix's CRDs, and taking over an installation is not supported yet; nothing was changed; use another cluster")
	}
	return nil
}

// await shows what pending says is left, until that is nothing.
func (i installer) await(ctx context.Context, pending func() (string, error)) error {
	var shown string
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		left, err := pending()
		if err == nil && left != "" && left != shown {
			shown = left
			fmt.Fprintln(i.progress, "Waiting for", left)
		}
		return left == "" && err == nil, err
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("gave up waiting for %s; see kubectl describe pods -n %s", shown, api.SystemNamespace)
	}
	return err
}

func (i installer) crdsPending(ctx context.Context, objects []*unstructured.Unstructured) (string, error) {
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		if err := i.Get(ctx, client.ObjectKeyFromObject(object), &crd); err != nil {
			return "", err
		}
		if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
			return "the CRDs to be served", nil
		}
	}
	return "", nil
}

func (i installer) managerPending(ctx context.Context) (string, error) {
	var deployment appsv1.Deployment
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerName}, &deployment); err != nil {
		return "", err
	}
	var pods corev1.PodList
	if err := i.List(ctx, &pods, client.InNamespace(api.SystemNamespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels)); err != nil {
		return "", err
	}
	var lease coordinationv1.Lease
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerLease}, &lease); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	return rolloutPending(&deployment, pods.Items, &lease), nil
}
