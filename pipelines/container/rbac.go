package container

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/names"
	"github.com/troth-platform/troth/pipelines"
)

const allNamespaces = "*"

// Access lists the service account, roles and bindings that a run needs, under
// the names that Kratix gives them. None lets a pipeline write Works, or edit
// another Promise.
func Access(run *pipelines.Run) []client.Object {
	id, labels := run.PipelineID(), map[string]string{api.PromiseNameLabel: run.Owner.Promise}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: run.Namespace, Name: ServiceAccount(run), Labels: labels}}
	grant := kube.Grant{Account: client.ObjectKeyFromObject(account), Labels: labels}
	group, resources := []string{run.Object.GroupVersionKind().Group}, []string{run.Plural, run.Plural + "/status"}

	objects := []client.Object{account}
	if run.Owner.IsPromise() {
		grant.Rules = []rbacv1.PolicyRule{
			{APIGroups: group, Resources: resources, Verbs: []string{"get", "list"}},
			{APIGroups: group, Resources: resources, Verbs: []string{"update", "patch"}, ResourceNames: []string{run.Owner.Promise}},
			// By this mark, the policy in config/admission keeps the pipeline from editing the spec, and so its own rights.
			{APIGroups: group, Resources: []string{run.Plural + "/pipeline"}, Verbs: []string{"use"}, ResourceNames: []string{run.Owner.Promise}},
		}
		objects = append(objects, grant.ClusterWide(id, id)...)
	} else {
		grant.Rules = []rbacv1.PolicyRule{{APIGroups: group, Resources: resources, Verbs: []string{"get", "list", "update", "create", "patch"}}}
		objects = append(objects, grant.InNamespace(id)...)
		if run.Namespace != run.Owner.Namespace {
			name := id + "-" + run.Owner.Namespace
			objects = append(objects, grant.ClusterWide(name, name)...)
		}
	}
	return append(objects, permissions(run, grant.Account)...)
}

// PermissionLabels select the objects that hold a pipeline's rbac.permissions for runs in one namespace.
func PermissionLabels(run *pipelines.Run) map[string]string {
	return map[string]string{
		api.PromiseNameLabel:       run.Owner.Promise,
		api.PipelineNameLabel:      run.Pipeline.Metadata.Name,
		api.PipelineNamespaceLabel: run.Namespace,
		api.WorkflowTypeLabel:      run.Owner.WorkflowType(),
		api.WorkflowActionLabel:    string(run.Action),
	}
}

func permissions(run *pipelines.Run, account client.ObjectKey) []client.Object {
	rules := map[string][]rbacv1.PolicyRule{}
	for _, permission := range run.Pipeline.Spec.RBAC.Permissions {
		rules[permission.ResourceNamespace] = append(rules[permission.ResourceNamespace], permission.PolicyRule)
	}
	id := run.PipelineID()
	binding := names.Hashed(id + "-" + run.Namespace)

	var objects []client.Object
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		grant := kube.Grant{Account: account, Labels: PermissionLabels(run), Rules: rules[namespace]}
		switch namespace {
		case "":
			objects = append(objects, grant.InNamespace(names.Hashed(id))...)
		case allNamespaces:
			grant.Labels[api.ResourceNamespaceLabel] = "kratix_all_namespaces"
			objects = append(objects, grant.ClusterWide(names.Hashed(id+"-kratix-all-namespaces"), binding)...)
		default:
			grant.Labels[api.ResourceNamespaceLabel] = namespace
			objects = append(objects, grant.Elsewhere(namespace, names.Hashed(id+"-"+namespace), binding)...)
		}
	}
	return objects
}
