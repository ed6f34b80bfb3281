package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/admission"
	"github.com/troth-platform/troth/internal/manager/authority"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/phrase"
)

const (
	// localRole holds the rights of a manager with the local executor.
	localRole = "troth-manager-local"

	namesShown   = 10
	probeTimeout = 10 * time.Second
)

// RemoveOptions adjust an uninstallation.
type RemoveOptions struct {
	// DryRun only reports.
	DryRun bool
	// Report is told what goes and what stays, and Progress what is being waited for. Either may be nil.
	Report, Progress io.Writer
}

// Remove uninstalls a platform that has no Promises. It stops the manager before it deletes anything that the manager
// would act on, so no file leaves a store and no object a worker. It can be repeated, also after it was interrupted.
func Remove(ctx context.Context, config *rest.Config, options RemoveOptions) error {
	cluster, err := client.New(config, client.Options{Scheme: kube.NewScheme()})
	if err != nil {
		return err
	}
	i := installer{Client: cluster, progress: cmp.Or(options.Progress, io.Discard)}
	found, err := Inspect(ctx, cluster)
	if err != nil {
		return fmt.Errorf("looking for the installation: %w", err)
	}
	if err := i.mayRemove(ctx, found); err != nil {
		return fmt.Errorf("nothing was changed, because %w", err)
	}
	console, err := i.installedConsole(ctx)
	if err != nil {
		return fmt.Errorf("looking for the console: %w", err)
	}
	installed := slices.Concat(found.Current, found.Obsolete, console)
	if err := i.reportRemoval(ctx, installed, cmp.Or(options.Report, io.Discard)); err != nil || options.DryRun {
		return err
	}
	if err := i.remove(ctx, installed); err != nil {
		return fmt.Errorf("the removal is unfinished: %w; run the same command again to go on, or troth install to have a manager again", err)
	}
	return nil
}

func (i installer) mayRemove(ctx context.Context, found *Installation) error {
	for _, wanted := range found.Missing {
		if wanted.GetKind() != crdKind && !isDeployment(wanted) {
			continue
		}
		if theirs, err := i.live(ctx, wanted); err != nil {
			return err
		} else if theirs != nil {
			return fmt.Errorf("%s is not Troth's; if it is Kratix's, remove that as it was installed, or finish the takeover", i.describe(theirs))
		}
	}
	if err := i.noPromises(ctx); err != nil {
		return err
	}
	if slices.ContainsFunc(found.Current, isDeployment) {
		return nil
	}
	probing, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	if admission.Probe(probing, i) == nil {
		return errors.New("a manager is running outside the cluster, and would remove files from the stores; stop it first, or for a sandbox use troth sandbox down")
	}
	return nil
}

// noPromises counts releases too, since each would install its Promise again.
func (i installer) noPromises(ctx context.Context) error {
	var left, commands []string
	for _, kind := range []string{"PromiseRelease", api.PromiseKind} {
		var names []string
		if err := i.each(ctx, listOf(api.GroupVersion.String(), kind), func(object client.Object) error {
			names = append(names, object.GetName())
			return nil
		}); err != nil {
			return err
		}
		if len(names) > 0 {
			left = append(left, fmt.Sprintf("%ss (%s)", kind, strings.Join(phrase.Abridge(names, namesShown), ", ")))
			commands = append(commands, strings.ToLower(kind)+"s")
		}
	}
	if len(left) == 0 {
		return nil
	}
	return fmt.Errorf("the platform has %s. Remove them with kubectl delete %s --all, which deletes their requests, and the workloads on the workers. "+
		"To keep a worker's workloads, first run troth worker remove NAME", strings.Join(left, " and "), strings.Join(commands, ","))
}

func (i installer) reportRemoval(ctx context.Context, installed []*unstructured.Unstructured, out io.Writer) error {
	var goes, stays lines
	for _, object := range installed {
		count := 0
		if object.GetKind() == crdKind {
			if err := i.eachOfCRD(ctx, object, func(client.Object) error { count++; return nil }); err != nil {
				return err
			}
		}
		if count > 0 {
			goes.add("%s, with its objects: %d", i.describe(object), count)
		} else {
			goes.add("%s", i.describe(object))
		}
	}
	if len(goes) == 0 {
		fmt.Fprint(out, "Troth is not installed.\n\n")
		return nil
	}
	goes.add("The manager's CA, Lease and warm pods, and each agent's namespace and rights on this cluster")
	stays.add("Every file in the state stores, and every agent and workload on the workers")
	stays.add("The namespace %s, with the settings, the platform's keys and your Secrets", api.SystemNamespace)
	goes.print(out, "To be deleted")
	stays.print(out, "To be kept")
	return nil
}

func (i installer) remove(ctx context.Context, installed []*unstructured.Unstructured) error {
	clients := kube.Clients{Client: i.Client, Live: i.Client}
	removeAll := func(chosen func(*unstructured.Unstructured) bool) error {
		for _, object := range installed {
			if !chosen(object) {
				continue
			}
			if err := clients.Remove(ctx, object); err != nil {
				return fmt.Errorf("deleting %s: %w", i.describe(object), err)
			}
		}
		return nil
	}
	if err := removeAll(isDeployment); err != nil {
		return err
	}
	if err := i.await(ctx, func() (string, error) { return i.podsPending(ctx) }); err != nil {
		return err
	}
	// With no manager behind it, the webhook now refuses every Promise. One may have come in before.
	if err := i.noPromises(ctx); err != nil {
		return err
	}
	isPromises := func(object *unstructured.Unstructured) bool {
		return object.GetName() == "promises."+api.GroupVersion.Group
	}
	if err := removeAll(isPromises); err != nil {
		return err
	}
	// The webhooks and policies would hold up what follows, and a manager that was overlooked loses its rights.
	if err := removeAll(func(object *unstructured.Unstructured) bool { return object.GetKind() != crdKind }); err != nil {
		return err
	}
	if err := i.removeWhatTheManagerMade(ctx, clients); err != nil {
		return err
	}
	crds := slices.DeleteFunc(slices.Clone(installed), func(object *unstructured.Unstructured) bool { return object.GetKind() != crdKind })
	for _, crd := range crds {
		if _, err := i.releaseAll(ctx, crd); err != nil {
			return err
		}
	}
	if err := removeAll(func(object *unstructured.Unstructured) bool { return object.GetKind() == crdKind }); err != nil {
		return err
	}
	return i.await(ctx, func() (string, error) { return i.removalPending(ctx, crds) })
}

func (i installer) podsPending(ctx context.Context) (string, error) {
	var pods corev1.PodList
	if err := i.List(ctx, &pods, client.InNamespace(api.SystemNamespace), client.MatchingLabels{"control-plane": "controller-manager"}); err != nil {
		return "", err
	}
	for _, pod := range pods.Items {
		if strings.HasPrefix(pod.Name, api.ManagerName+"-") && pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded {
			return "the manager's pod " + pod.Name + " to go", nil
		}
	}
	if left, err := i.deploymentPending(ctx); left == "" {
		return "", err
	}
	return "the manager's Deployment to go; check its finalizers, and that no tool puts it back", nil
}

func (i installer) removeWhatTheManagerMade(ctx context.Context, clients kube.Clients) error {
	remove := func(object client.Object) error { return clients.Remove(ctx, object) }
	// The accounts are not left to their namespaces, whose deletion can be held up.
	for _, list := range append(kube.RoleLists(), &corev1.ServiceAccountList{}, &corev1.NamespaceList{}) {
		if err := i.each(ctx, list, remove, client.HasLabels{api.DestinationLabel}); err != nil {
			return fmt.Errorf("revoking the agents: %w", err)
		}
	}
	// The manager may have been stopped before it had removed the last Promise's.
	if err := i.each(ctx, &corev1.PodList{}, remove, client.HasLabels{api.PoolLabel}); err != nil {
		return fmt.Errorf("deleting the warm pods: %w", err)
	}
	// A Promise whose finalizer was stripped has left its requests, which nothing would ever release.
	if err := i.each(ctx, listOf("apiextensions.k8s.io/v1", crdKind), func(crd client.Object) error {
		_, err := i.releaseAll(ctx, crd.(*unstructured.Unstructured))
		return err
	}, client.HasLabels{api.PromiseNameLabel}); err != nil {
		return err
	}
	return errors.Join(
		remove(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: authority.SecretName}}),
		remove(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: api.SystemNamespace, Name: api.ManagerLease}}),
		// A manager outside the cluster registers these itself, and has that role.
		remove(&registrationv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: admission.ConfigurationName}}),
		remove(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: admission.ConfigurationName}}),
		remove(&rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: localRole}}),
		remove(&rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: localRole}}),
	)
}

// eachOfCRD visits the objects of a CRD's kind.
func (i installer) eachOfCRD(ctx context.Context, crd *unstructured.Unstructured, visit func(client.Object) error) error {
	var typed apiextensionsv1.CustomResourceDefinition
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(crd.Object, &typed); err != nil {
		return err
	}
	return EachOf(ctx, i.Client, &typed, visit)
}

// releaseAll takes the platform's finalizers off the objects of a CRD's kind. It names an object that has someone else's.
func (i installer) releaseAll(ctx context.Context, crd *unstructured.Unstructured) (held string, err error) {
	err = i.eachOfCRD(ctx, crd, func(object client.Object) error {
		released := kube.Copy(object)
		release(released)
		if others := released.GetFinalizers(); len(others) > 0 {
			held = fmt.Sprintf("%s, held by the finalizer %q,", i.describe(object), others[0])
		}
		if len(released.GetFinalizers()) == len(object.GetFinalizers()) {
			return nil
		}
		if err := editing("", object, release).write(ctx, i.Client); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("releasing %s: %w", i.describe(object), err)
		}
		return nil
	})
	return held, err
}

func release(object client.Object) {
	kube.Release(object)
	object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == api.DestinationCleanupFinalizer }))
}

func (i installer) removalPending(ctx context.Context, crds []*unstructured.Unstructured) (string, error) {
	for _, crd := range crds {
		if live, err := i.live(ctx, crd); err != nil {
			return "", err
		} else if live == nil {
			continue
		}
		held, err := i.releaseAll(ctx, crd)
		return cmp.Or(held, i.describe(crd)) + " to go", err
	}
	return "", nil
}
