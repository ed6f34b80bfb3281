package platform

import (
	"path"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// permits judges a call by the roles and bindings that the platform would make for a run.
func permits(access []client.Object, call *request.RequestInfo) bool {
	roles := map[rbacv1.RoleRef][]rbacv1.PolicyRule{}
	var bound []rbacv1.RoleRef
	for _, object := range access {
		switch object := object.(type) {
		case *rbacv1.Role:
			roles[rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: object.Name}] = object.Rules
		case *rbacv1.ClusterRole:
			roles[rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: object.Name}] = object.Rules
		case *rbacv1.ClusterRoleBinding:
			bound = append(bound, object.RoleRef)
		case *rbacv1.RoleBinding:
			if object.Namespace == call.Namespace {
				bound = append(bound, object.RoleRef)
			}
		}
	}
	return slices.ContainsFunc(bound, func(role rbacv1.RoleRef) bool {
		return slices.ContainsFunc(roles[role], func(rule rbacv1.PolicyRule) bool { return covers(rule, call) })
	})
}

func covers(rule rbacv1.PolicyRule, call *request.RequestInfo) bool {
	lists := func(listed []string, wanted string) bool {
		return slices.Contains(listed, wanted) || slices.Contains(listed, "*")
	}
	resource := lists(rule.Resources, path.Join(call.Resource, call.Subresource)) || call.Subresource != "" && slices.Contains(rule.Resources, "*/"+call.Subresource)
	return resource && lists(rule.Verbs, call.Verb) && lists(rule.APIGroups, call.APIGroup) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, call.Name))
}

// isPlain is false of a path that a server further on might read as another.
func isPlain(route string) bool { return path.Clean(route) == strings.TrimSuffix(route, "/") }

// isDiscovery is true of the paths beside those of objects that every account may read.
func isDiscovery(route string) bool {
	top, _, _ := strings.Cut(strings.TrimPrefix(route, "/"), "/")
	return slices.Contains([]string{"api", "apis", "openapi", "version"}, top)
}
