package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/install"
	"github.com/troth-platform/troth/lib/phrase"
	"github.com/troth-platform/troth/lib/seal"
	"github.com/troth-platform/troth/lib/settings"
	"github.com/troth-platform/troth/lib/version"
)

const (
	crdKind   = "CustomResourceDefinition"
	reinstall = "run troth install"
)

func (e *exam) checkInstallation(_ context.Context, c *Check) error {
	if len(e.installed.Current) == 0 {
		c.add(Problem, "", "Troth is not installed in this cluster", "check the kubeconfig, or "+reinstall+"; where Kratix is installed, with --take-over")
		return nil
	}
	recorded := cmp.Or(e.installed.Version, "with no recorded version")
	c.sum("Troth %s", recorded)
	if e.later() {
		c.add(Warning, "", fmt.Sprintf("The installation is later than this troth, %s, so its manifests are not checked", version.Number), "use troth "+recorded)
		return nil
	}
	if recorded != version.Number {
		c.add(Warning, "", "The installation is earlier than this troth, "+version.Number, "to upgrade, "+reinstall+" with --image")
	}
	if at := slices.IndexFunc(e.installed.Current, func(object *unstructured.Unstructured) bool {
		return object.GetLabels()[version.Label] != e.installed.Version && !isWebhooks(object)
	}); at >= 0 {
		c.add(Problem, e.Describe(e.installed.Current[at]), "It is not of version "+recorded+", so an upgrade did not finish", reinstall+" again")
	}
	for _, object := range e.installed.Missing {
		// These have checks of their own.
		if object.GetKind() != crdKind && object.GetKind() != "Deployment" && !isWebhooks(object) {
			c.add(e.weightOfDifference(), e.Describe(object), "It is missing, or is not Troth's", reinstall)
		}
	}
	for _, object := range e.installed.Obsolete {
		c.add(Warning, e.Describe(object), "Another version installed it", reinstall+", which deletes it unless it is a CRD")
	}
	return nil
}

func isWebhooks(object *unstructured.Unstructured) bool {
	return strings.HasSuffix(object.GetKind(), "WebhookConfiguration")
}

// weightOfDifference is low for an earlier installation, which may be whole by its own manifests.
func (e *exam) weightOfDifference() Status {
	if e.installed.Version != version.Number {
		return Warning
	}
	return Problem
}

// manifestsOf gives this program's manifests of one kind.
func manifestsOf[T any](kind string) ([]T, error) {
	all, err := install.Manifests()
	var typed []T
	for _, object := range all {
		if object.GetKind() == kind {
			var one T
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &one); err != nil {
				return nil, err
			}
			typed = append(typed, one)
		}
	}
	return typed, err
}

func (e *exam) checkCRDs(ctx context.Context, c *Check) error {
	wanted, err := manifestsOf[apiextensionsv1.CustomResourceDefinition](crdKind)
	if err != nil {
		return err
	}
	for _, ours := range wanted {
		live, name := &apiextensionsv1.CustomResourceDefinition{}, crdKind+" "+ours.Name
		switch err := e.Get(ctx, client.ObjectKey{Name: ours.Name}, live); {
		case apierrors.IsNotFound(err):
			c.add(e.weightOfDifference(), name, "It is missing", reinstall+", and restore its objects from a backup")
			continue
		case err != nil:
			return err
		case live.DeletionTimestamp != nil:
			c.add(Problem, name, "It is being deleted, with all its objects", "finish with troth uninstall; if that was not meant, stop the manager, and restore from a backup")
		case !apihelpers.IsCRDConditionTrue(live, apiextensionsv1.Established):
			c.add(Problem, name, "The API server does not serve it", "see kubectl describe crd "+ours.Name)
		case !e.later() && !equality.Semantic.DeepEqual(live.Spec.Versions, ours.Spec.Versions):
			c.add(e.weightOfDifference(), name, "Its schema is not that of Troth "+version.Number+", so fields may be dropped", reinstall)
		}
		e.objects.kinds = append(e.objects.kinds, live)
	}
	c.sum("%d of %d present", len(e.objects.kinds), len(wanted))
	return e.readObjects(ctx)
}

func (e *exam) checkSettings(ctx context.Context, c *Check) error {
	if _, err := settings.Load(ctx, e); err != nil {
		c.add(Problem, "ConfigMap "+api.SystemNamespace+"/"+settings.ConfigMapName, "No manager can start: "+err.Error(),
			fmt.Sprintf("kubectl edit configmap -n %s %s", api.SystemNamespace, settings.ConfigMapName))
	}
	return nil
}

func (e *exam) checkKeys(ctx context.Context, c *Check) error {
	keys, err := seal.Load(ctx, e)
	if err != nil {
		return err
	}
	if c.sum("%s", phrase.Count(len(keys), "key")); len(keys) == 0 {
		c.sum("none yet; the first is made with the first Secret")
	}
	for _, name := range sortedKeys(e.objects.sealed) {
		if _, found := keys.Named(name); !found {
			works := e.objects.sealed[name]
			c.add(Problem, "Secret "+api.SystemNamespace+"/"+name, fmt.Sprintf("This platform key is lost or damaged, and seals %s, such as %s", phrase.Count(len(works), "Work"), works[0]),
				"restore it from a backup, with its label "+seal.KeyLabel+"; or run their pipelines again with the label "+api.ManualReconciliationLabel+"=true")
		}
	}
	return nil
}
