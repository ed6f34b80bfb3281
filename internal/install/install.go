// Package install puts the embedded manifests into a cluster, and waits until the platform works.
// It upgrades an earlier installation, and removes one. Where Kratix is installed, it can stop that and take its place.
package install

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
)

// DefaultImage is the one that `make image` builds.
const DefaultImage = "troth.local/troth:dev"

const (
	pollInterval = 100 * time.Millisecond
	fieldOwner   = client.FieldOwner("troth-install")
)

// Options adjust an installation.
type Options struct {
	// Image is the manager's. The default is the one that this version was installed with, or DefaultImage.
	Image string
	// AllowDowngrade lets a later version be replaced.
	AllowDowngrade bool
	// WithoutDeployment leaves out the manager, for a caller that runs it elsewhere.
	WithoutDeployment bool
	Console           ConsoleWish
	// Progress, if set, is told what is being waited for.
	Progress io.Writer
	// TakeOver allows an installation of Kratix to be stopped and adopted.
	TakeOver bool
	// DryRun only reports.
	DryRun bool
	// Report, if set, is told the plan of a dry run, or for a cluster that has Kratix.
	Report io.Writer
}

type installer struct {
	client.Client
	progress io.Writer
}

// Apply installs or updates the platform, and returns once it is ready or ctx ends.
// It can be repeated, also after it was interrupted.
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
	found, err := i.findKratix(ctx, objects)
	if err != nil {
		return fmt.Errorf("looking for an earlier installation: %w", err)
	}
	plan, err := i.planUpgrade(ctx, objects, options)
	if err != nil {
		return err
	}
	var console []*unstructured.Unstructured
	if !options.WithoutDeployment {
		image, _ := soleContainer(objects[slices.IndexFunc(objects, isDeployment)])["image"].(string)
		if console, err = i.planConsole(ctx, options.Console, image); err != nil {
			return fmt.Errorf("the console: %w", err)
		}
		objects = append(objects, console...)
	}
	if options.Console.Unwanted {
		unwanted, err := i.installedConsole(ctx)
		if err != nil {
			return fmt.Errorf("the console: %w", err)
		}
		plan.obsolete = append(plan.obsolete, unwanted...)
	}
	if found.present() || options.DryRun {
		if err := i.review(ctx, found, plan, objects, options); err != nil || options.DryRun {
			return err
		}
	}
	if err := i.takeFromKubectl(ctx, plan); err != nil {
		return err
	}
	if found.present() {
		if err := i.takeOver(ctx, found); err != nil {
			return fmt.Errorf("the takeover is unfinished, and Kratix may be stopped: %w; run the same command again to go on", err)
		}
	}
	for _, note := range plan.notes {
		fmt.Fprintln(i.progress, note)
	}
	fmt.Fprintf(i.progress, "Applying %d objects to %s\n", len(objects), config.Host)
	for _, object := range objects {
		if err := i.apply(ctx, object); err != nil {
			return fmt.Errorf("applying %s: %w", i.describe(object), err)
		}
	}
	if err := i.await(ctx, func() (string, error) { return i.crdsPending(ctx, objects) }); err != nil {
		return err
	}
	if !options.WithoutDeployment {
		if err := i.await(ctx, func() (string, error) { return i.managerPending(ctx) }); err != nil {
			return fmt.Errorf("%w; see kubectl describe pods -n %s", err, api.SystemNamespace)
		}
	}
	if len(console) > 0 {
		if err := i.await(ctx, func() (string, error) { return i.consolePending(ctx) }); err != nil {
			return fmt.Errorf("%w; see kubectl logs deployment/%s -n %s", err, ConsoleName, api.SystemNamespace)
		}
	}
	return i.prune(ctx, plan)
}

func (i installer) apply(ctx context.Context, object *unstructured.Unstructured, options ...client.ApplyOption) error {
	return i.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), append(options, fieldOwner, client.ForceOwnership)...)
}

func (i installer) describe(object client.Object) string {
	return kube.Clients{Client: i.Client}.Describe(object)
}

// await shows what pending says is left, until that is nothing.
func (i installer) await(ctx context.Context, pending func() (string, error)) error {
	return i.awaitEvery(ctx, pollInterval, pending)
}

func (i installer) awaitEvery(ctx context.Context, interval time.Duration, pending func() (string, error)) error {
	return kube.Await(ctx, interval, i.progress, pending)
}

func (i installer) crdsPending(ctx context.Context, objects []*unstructured.Unstructured) (string, error) {
	for _, object := range objects {
		if object.GetKind() != crdKind {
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

func (i installer) deploymentWithPods(ctx context.Context, name string) (*appsv1.Deployment, []corev1.Pod, error) {
	var deployment appsv1.Deployment
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: name}, &deployment); err != nil {
		return nil, nil, err
	}
	var pods corev1.PodList
	err := i.List(ctx, &pods, client.InNamespace(api.SystemNamespace), client.MatchingLabels(deployment.Spec.Selector.MatchLabels))
	return &deployment, pods.Items, err
}

func (i installer) managerPending(ctx context.Context) (string, error) {
	deployment, pods, err := i.deploymentWithPods(ctx, api.ManagerName)
	if err != nil {
		return "", err
	}
	var lease coordinationv1.Lease
	if err := i.Get(ctx, client.ObjectKey{Namespace: api.SystemNamespace, Name: api.ManagerLease}, &lease); client.IgnoreNotFound(err) != nil {
		return "", err
	}
	return rolloutPending(deployment, pods, &lease), nil
}
