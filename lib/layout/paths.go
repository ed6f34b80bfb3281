package layout

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/names"
)

const (
	dependenciesDir = "dependencies"
	resourcesDir    = "resources"
	groupIDLength   = 5
)

// Root is a Destination's folder in its store, or "" for the whole store.
func Root(storePath, destinationPath string) string {
	return strings.TrimPrefix(path.Join("/", storePath, destinationPath), "/")
}

// PlacementID names a placement's index, and its agent's report.
func PlacementID(placement types.NamespacedName) string {
	return names.ID(placement.Namespace, placement.Name)
}

// Order says when an agent applies a placement.
func Order(placement *api.WorkPlacement) int {
	if placement.Spec.ResourceName == "" {
		return OrderDependency
	}
	return OrderResource
}

// ShortGroupID is the form of a group's id that names and paths use.
func ShortGroupID(id string) string {
	if len(id) < groupIDLength {
		return names.Hash5(id)
	}
	return id[:groupIDLength]
}

// PlacementDir is the folder, below the Destination's root, that a placement
// has to itself in the nestedByMetadata layout.
func PlacementDir(placement *api.WorkPlacement) (string, error) {
	spec := placement.Spec
	request := spec.ResourceName
	if request != "" {
		request = cmp.Or(placement.Annotations[api.FolderAnnotation], request)
	}
	return GroupDir(placement.Namespace, spec.PromiseName, request, placement.Labels[api.PipelineNameLabel], spec.ID)
}

// GroupDir is PlacementDir for a group of a Work in namespace. A Promise's own output has no request.
func GroupDir(namespace, promise, request, pipeline, group string) (string, error) {
	segments := []string{dependenciesDir, promise}
	if request != "" {
		segments = []string{resourcesDir, namespace, promise, request}
	}
	segments = append(segments, pipeline, ShortGroupID(group))
	for _, segment := range segments {
		if segment == "." || segment == ".." || strings.Contains(segment, "/") {
			return "", fmt.Errorf("%q cannot be a folder's name; correct the Work's promiseName, resourceName or group id", segment)
		}
	}
	return path.Join(segments...), nil
}

// Under moves files into dir.
func Under(dir string, files map[string][]byte) map[string][]byte {
	moved := make(map[string][]byte, len(files))
	for name, content := range files {
		moved[path.Join(dir, name)] = content
	}
	return moved
}

// StaticDependenciesFile is the one file of a Promise's static dependencies.
func StaticDependenciesFile(promise string) string {
	return "static/" + promise + "-dependencies.yaml"
}
