package kube

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Grant gives rules to one service account.
type Grant struct {
	Account client.ObjectKey
	Rules   []rbacv1.PolicyRule
	Labels  map[string]string
}

// InNamespace is a Role and its binding, in the account's namespace.
func (g Grant) InNamespace(name string) []client.Object {
	return []client.Object{
		&rbacv1.Role{ObjectMeta: g.meta(g.Account.Namespace, name), Rules: g.Rules},
		&rbacv1.RoleBinding{ObjectMeta: g.meta(g.Account.Namespace, name), Subjects: g.subjects(), RoleRef: roleRef("Role", name)},
	}
}

// Elsewhere is a ClusterRole, bound in one namespace.
func (g Grant) Elsewhere(namespace, role, binding string) []client.Object {
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: g.meta("", role), Rules: g.Rules},
		&rbacv1.RoleBinding{ObjectMeta: g.meta(namespace, binding), Subjects: g.subjects(), RoleRef: roleRef("ClusterRole", role)},
	}
}

// ClusterWide is a ClusterRole and its binding.
func (g Grant) ClusterWide(role, binding string) []client.Object {
	return []client.Object{
		&rbacv1.ClusterRole{ObjectMeta: g.meta("", role), Rules: g.Rules},
		&rbacv1.ClusterRoleBinding{ObjectMeta: g.meta("", binding), Subjects: g.subjects(), RoleRef: roleRef("ClusterRole", role)},
	}
}

func (g Grant) meta(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: maps.Clone(g.Labels)}
}

func (g Grant) subjects() []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: g.Account.Namespace, Name: g.Account.Name}}
}

func roleRef(kind, name string) rbacv1.RoleRef {
	return rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: kind, Name: name}
}

// EnsureAccess creates service accounts, roles and bindings, and writes only
// what differs. A service account that exists is never changed, and neither is
// an object with another value of ownerLabel.
func (c Clients) EnsureAccess(ctx context.Context, ownerLabel string, objects ...client.Object) error {
	for _, want := range objects {
		if err := c.ensureAccess(ctx, ownerLabel, want); err != nil {
			return fmt.Errorf("setting up %s: %w", c.Describe(want), err)
		}
	}
	return nil
}

func (c Clients) ensureAccess(ctx context.Context, ownerLabel string, want client.Object) error {
	have := Blank(want)
	err := c.Find(ctx, client.ObjectKeyFromObject(want), have)
	if apierrors.IsNotFound(err) {
		// Another run of the same pipeline may be creating the same object.
		return client.IgnoreAlreadyExists(c.Create(ctx, want))
	}
	if _, isAccount := want.(*corev1.ServiceAccount); err != nil || isAccount {
		return err
	}
	if owner := want.GetLabels()[ownerLabel]; have.GetLabels()[ownerLabel] != owner {
		return fmt.Errorf("it exists without the label %s=%s; rename or delete it", ownerLabel, owner)
	}
	if role := boundRole(have); role != boundRole(want) {
		// Its subjects would get another role than the one that is meant for them.
		return fmt.Errorf("it exists, and binds the %s %s; rename or delete it", role.Kind, role.Name)
	}
	patch := client.MergeFrom(Copy(have))
	if !copyAccess(want, have) {
		return nil
	}
	return c.Patch(ctx, have, patch)
}

// boundRole is zero for an object that is not a binding.
func boundRole(object client.Object) rbacv1.RoleRef {
	switch binding := object.(type) {
	case *rbacv1.RoleBinding:
		return binding.RoleRef
	case *rbacv1.ClusterRoleBinding:
		return binding.RoleRef
	}
	return rbacv1.RoleRef{}
}

// copyAccess reports whether it changed to.
func copyAccess(from, to client.Object) bool {
	switch to := to.(type) {
	case *rbacv1.Role:
		return assign(&to.Rules, from.(*rbacv1.Role).Rules)
	case *rbacv1.ClusterRole:
		return assign(&to.Rules, from.(*rbacv1.ClusterRole).Rules)
	case *rbacv1.RoleBinding:
		return assign(&to.Subjects, from.(*rbacv1.RoleBinding).Subjects)
	case *rbacv1.ClusterRoleBinding:
		return assign(&to.Subjects, from.(*rbacv1.ClusterRoleBinding).Subjects)
	}
	return false
}

func assign[T any](to *T, value T) bool {
	changed := !equality.Semantic.DeepEqual(*to, value)
	*to = value
	return changed
}

// RoleLists are empty lists of the four kinds that a Grant makes.
func RoleLists() []client.ObjectList {
	return []client.ObjectList{&rbacv1.RoleBindingList{}, &rbacv1.ClusterRoleBindingList{}, &rbacv1.RoleList{}, &rbacv1.ClusterRoleList{}}
}
