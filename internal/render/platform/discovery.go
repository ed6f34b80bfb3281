package platform

import (
	"maps"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/kubernetes/scheme"
)

// discover tells kubectl and its like which types there are.
func (m *Memory) discover(call Call) (any, error) {
	route := strings.Trim(call.URL.Path, "/")
	resources, versions := metav1.APIResourceList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}}, map[string][]string{}
	for _, known := range m.types.All() {
		// A cluster serves none of its own alpha and beta versions unless it is told to.
		if scheme.Scheme.Recognizes(known.GroupVersionKind) && strings.ContainsAny(known.Version, "ab") {
			continue
		}
		if known.Group != "" && !slices.Contains(versions[known.Group], known.Version) {
			versions[known.Group] = append(versions[known.Group], known.Version)
		}
		if route == "apis/"+known.Group+"/"+known.Version || known.Group == "" && route == "api/"+known.Version {
			resources.GroupVersion = known.GroupVersion().String()
			resources.APIResources = append(resources.APIResources,
				metav1.APIResource{Name: known.Plural, SingularName: strings.ToLower(known.Kind), Kind: known.Kind, Namespaced: known.Namespaced, Verbs: verbs, ShortNames: known.ShortNames},
				metav1.APIResource{Name: known.Plural + "/status", Kind: known.Kind, Namespaced: known.Namespaced, Verbs: []string{"get", "patch", "update"}})
		}
	}
	switch {
	case route == "api":
		return metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}, nil
	case route == "apis":
		return groupList(versions), nil
	case resources.GroupVersion != "":
		return resources, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, call.URL.Path)
}

func groupList(versions map[string][]string) metav1.APIGroupList {
	list := metav1.APIGroupList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"}}
	for _, name := range slices.Sorted(maps.Keys(versions)) {
		group := metav1.APIGroup{Name: name}
		slices.SortFunc(versions[name], func(a, b string) int { return version.CompareKubeAwareVersionStrings(b, a) })
		for _, one := range versions[name] {
			group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: name + "/" + one, Version: one})
		}
		group.PreferredVersion = group.Versions[0]
		list.Groups = append(list.Groups, group)
	}
	return list
}
