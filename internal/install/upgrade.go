package install

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/version"
)

// installedKinds are those that any release installs, but for the namespace. A kind stays here when the manifests drop it.
var installedKinds = []schema.GroupVersionKind{
	{Group: "apps", Version: "v1", Kind: "Deployment"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "MutatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingWebhookConfiguration"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingAdmissionPolicyBinding"},
	{Group: "admissionregistration.k8s.io", Version: "v1", Kind: "ValidatingAdmissionPolicy"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Version: "v1", Kind: "Service"},
	{Version: "v1", Kind: "ConfigMap"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "ClusterRole"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Group: "apiextensions.k8s.io", Version: "v1", Kind: crdKind},
}

// Installation is what a cluster has of Troth, beside the namespace, which outlasts it.
type Installation struct {
	// Current are the objects that this release installs too, and Obsolete those that only another does.
	Current, Obsolete []*unstructured.Unstructured
	// Missing are the manifests of this release that the cluster lacks, or has from someone else.
	Missing []*unstructured.Unstructured
	// Version is the latest that any of the objects records, and is empty if none does.
	Version string
}

// Inspect reads what is installed.
func Inspect(ctx context.Context, cluster client.Client) (*Installation, error) {
	ours, err := Manifests()
	if err != nil {
		return nil, err
	}
	found := &Installation{Missing: slices.DeleteFunc(ours, func(object *unstructured.Unstructured) bool { return object.GetKind() == "Namespace" })}
	for _, kind := range installedKinds {
		if err := (installer{Client: cluster}).each(ctx, listOf(kind.GroupVersion().String(), kind.Kind), func(item client.Object) error {
			found.add(item.(*unstructured.Unstructured))
			return nil
		}, client.MatchingLabels{partOfLabel: "troth"}); err != nil {
			return nil, err
		}
	}
	return found, nil
}

func (in *Installation) add(live *unstructured.Unstructured) {
	switch at := slices.IndexFunc(in.Missing, namesake(live)); {
	case at >= 0:
		in.Current, in.Missing = append(in.Current, live), slices.Delete(in.Missing, at, at+1)
	// The label alone would not do: a copy that an administrator made has it too.
	case slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == string(fieldOwner) }):
		in.Obsolete = append(in.Obsolete, live)
	default:
		return
	}
	// A CRD that a downgrade left behind must not make each later install a downgrade.
	left := live.GetKind() == crdKind && slices.Contains(in.Obsolete, live)
	if recorded := live.GetLabels()[version.Label]; version.Later(recorded, in.Version) && !left {
		in.Version = recorded
	}
}

func namesake(of *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	return func(other *unstructured.Unstructured) bool {
		return other.GetKind() == of.GetKind() && client.ObjectKeyFromObject(other) == client.ObjectKeyFromObject(of)
	}
}

// upgrade is what installing over an earlier installation involves, beside applying.
type upgrade struct {
	notes    lines
	obsolete []*unstructured.Unstructured
	// guards are the installed webhook configurations and admission policies.
	guards []*unstructured.Unstructured
}

// callersPolicy is the NetworkPolicy that is the administrator's to narrow.
const callersPolicy = "troth-manager-callers"

// takeFromKubectl makes ours what kubectl apply has put on the guards. Applying would otherwise keep an exemption that this version has dropped.
func (i installer) takeFromKubectl(ctx context.Context, plan *upgrade) error {
	for _, guard := range plan.guards {
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(guard, sets.New("kubectl-client-side-apply"), string(fieldOwner))
		if patch != nil {
			err = i.Patch(ctx, guard, client.RawPatch(types.JSONPatchType, patch))
		}
		if err != nil {
			return fmt.Errorf("taking over %s from kubectl: %w; run the same command again", i.describe(guard), err)
		}
	}
	return nil
}

// planUpgrade fits objects to what is installed. It changes nothing in the cluster.
func (i installer) planUpgrade(ctx context.Context, objects []*unstructured.Unstructured, options Options) (*upgrade, error) {
	found, err := Inspect(ctx, i.Client)
	if err != nil {
		return nil, fmt.Errorf("looking for an earlier installation: %w", err)
	}
	plan := &upgrade{}
	switch {
	case version.Later(found.Version, version.Number) && !options.AllowDowngrade:
		return nil, fmt.Errorf("this cluster has Troth %s, which is later than %s; nothing was changed; use a later troth, or give --allow-downgrade, which drops the fields that only %[1]s knows from stored objects",
			found.Version, version.Number)
	case found.Version == "" && len(found.Current) > 0:
		plan.notes.add("An installation that records no version becomes %s", version.Number)
	case found.Version != "" && found.Version != version.Number:
		plan.notes.add("Troth %s becomes %s", found.Version, version.Number)
	}
	for _, object := range objects {
		at := slices.IndexFunc(found.Current, namesake(object))
		if at < 0 || object.GetKind() == crdKind {
			continue
		}
		if isDeployment(object) {
			if err := keepChoices(object, found.Current[at], options.Image, &plan.notes); err != nil {
				return nil, err
			}
		}
		if object.GetName() == callersPolicy && setByOthers(found.Current[at], "f:spec", "f:ingress") {
			object.Object["spec"] = found.Current[at].Object["spec"]
			plan.notes.add("%s keeps its rules", i.describe(object))
		}
		if object.GroupVersionKind().Group == admissionv1.GroupName {
			plan.guards = append(plan.guards, found.Current[at])
		}
		i.noteResets(ctx, object, found.Current[at], &plan.notes)
	}
	for _, object := range found.Obsolete {
		if object.GetKind() == crdKind {
			plan.notes.add("%s is not one of this version's, and is kept with its objects; delete it once you do not need them", i.describe(object))
		} else {
			plan.obsolete = append(plan.obsolete, object)
		}
	}
	return plan, nil
}

// keepChoices carries over to the manager's manifest what an administrator has set. Applying keeps the fields that it does not name.
func keepChoices(wanted, live *unstructured.Unstructured, image string, notes *lines) error {
	var running appsv1.Deployment
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &running); err != nil {
		return err
	}
	// With no replicas the platform would never become ready.
	if replicas := ptr.Deref(running.Spec.Replicas, 0); replicas > 0 && setByOthers(live, "f:spec", "f:replicas") {
		unstructured.RemoveNestedField(wanted.Object, "spec", "replicas")
		notes.add("The manager keeps its number of replicas, %d", replicas)
	}
	container := soleContainer(wanted)
	at := slices.IndexFunc(running.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return c.Name == container["name"] })
	if at < 0 {
		return nil
	}
	current := running.Spec.Template.Spec.Containers[at]
	if setByOthers(live, "f:spec", "f:template", "f:spec", "f:containers", fmt.Sprintf(`k:{"name":%q}`, current.Name), "f:resources") {
		resources, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&current.Resources)
		if err != nil {
			return err
		}
		container["resources"] = resources
		notes.add("The manager keeps its resources")
	}
	switch {
	case image != "" || current.Image == DefaultImage:
	case running.Labels[version.Label] == version.Number:
		container["image"] = current.Image
		notes.add("The manager keeps its image, %s", current.Image)
	default:
		return fmt.Errorf("the manager runs %s, which was installed with another version; nothing was changed; name the image of Troth %s with --image", current.Image, version.Number)
	}
	return nil
}

// setByOthers tells whether anyone but troth install owns a field, or one below it.
func setByOthers(object *unstructured.Unstructured, path ...string) bool {
	entries, _, _ := unstructured.NestedSlice(object.Object, "metadata", "managedFields")
	return slices.ContainsFunc(entries, func(item any) bool {
		entry, _ := item.(map[string]any)
		_, owns, _ := unstructured.NestedFieldNoCopy(entry, append([]string{"fieldsV1"}, path...)...)
		return owns && entry["manager"] != string(fieldOwner)
	})
}

// noteResets asks the API server which of other people's edits applying will undo.
func (i installer) noteResets(ctx context.Context, object, live *unstructured.Unstructured, notes *lines) {
	if !setByOthers(live) {
		return
	}
	err := i.Apply(ctx, client.ApplyConfigurationFromUnstructured(object.DeepCopy()), fieldOwner, client.DryRunAll)
	refusal, refused := errors.AsType[*apierrors.StatusError](err)
	if !refused || !apierrors.IsConflict(err) || refusal.ErrStatus.Details == nil {
		return
	}
	var fields []string
	for _, cause := range refusal.ErrStatus.Details.Causes {
		fields = append(fields, cause.Field)
	}
	slices.Sort(fields)
	notes.add("%s loses what was edited in %s", i.describe(object), strings.Join(slices.Compact(fields), ", "))
}

// prune comes last, since the pods that are being replaced may need what it removes.
func (i installer) prune(ctx context.Context, plan *upgrade) error {
	for _, object := range plan.obsolete {
		fmt.Fprintln(i.progress, "Deleting", i.describe(object)+", which this installation no longer has")
		if err := (kube.Clients{Client: i.Client}).Remove(ctx, object); err != nil {
			return fmt.Errorf("deleting %s: %w", i.describe(object), err)
		}
	}
	return nil
}
