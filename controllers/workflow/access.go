package workflow

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container"
)

// A Promise may give its pipelines any right, so the manager must be able to pass on rights that it lacks.
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=roles;clusterroles,verbs=get;list;watch;create;patch;delete;bind;escalate
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=rolebindings;clusterrolebindings,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups="",resources=serviceaccounts,verbs=get;list;watch;create;delete

// grant sets up a run's identity, and revokes the permissions that its pipeline no longer lists.
func (e *Engine) grant(ctx context.Context, run *pipelines.Run) error {
	wanted := container.Access(run)
	if err := e.EnsureAccess(ctx, api.PromiseNameLabel, wanted...); err != nil {
		return err
	}
	for _, list := range kube.RoleLists() {
		if err := e.List(ctx, list, client.MatchingLabels(container.PermissionLabels(run))); err != nil {
			return err
		}
		if err := apimeta.EachListItem(list, func(item runtime.Object) error {
			have := item.(client.Object)
			if slices.ContainsFunc(wanted, func(want client.Object) bool { return e.Describe(want) == e.Describe(have) }) {
				return nil
			}
			return e.Remove(ctx, have)
		}); err != nil {
			return err
		}
	}
	return nil
}

// AccessKinds are what Promises' pipelines are given. Only those with a Promise's label need caching.
func AccessKinds() []client.Object {
	return []client.Object{&corev1.ServiceAccount{}, &rbacv1.Role{}, &rbacv1.RoleBinding{}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{}}
}
