package layout

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/store"
)

// stateDir holds, in the layout none, each placement's list of its files.
const stateDir = ".kratix"

// separator stands between the files in an aggregated one.
const separator = "\n---\n"

// Mode is a Destination's layout.
func Mode(destination *api.Destination) string {
	return cmp.Or(destination.Spec.Filepath.Mode, api.FilepathModeNested)
}

// Check refuses a Destination whose files cannot be written as it says.
func Check(destination *api.Destination) error {
	if Mode(destination) != api.FilepathModeAggregated {
		return nil
	}
	name := AggregatedFile(destination)
	if err := cmp.Or(store.ValidatePath(name), CheckShared(name)); err != nil {
		return fmt.Errorf("spec.filepath.filename: %w", err)
	}
	return nil
}

// CheckShared refuses a path, below a Destination's root, that the platform keeps for itself.
func CheckShared(name string) error {
	if top, _, _ := strings.Cut(name, "/"); slices.Contains([]string{stateDir, IndexDir, canaryNamespaceFile, canaryConfigMapFile}, top) {
		return fmt.Errorf("the path %q is the platform's own; rename the file", name)
	}
	return nil
}

// InWalkOrder gives the names of files as a directory walk would, in which a/x.yaml comes before a.yaml.
func InWalkOrder(files map[string][]byte) []string {
	return slices.SortedFunc(maps.Keys(files), func(a, b string) int { return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/")) })
}

// StateFile is where a placement lists its files in the layout none, below the Destination's root.
func StateFile(placement types.NamespacedName) string {
	return path.Join(stateDir, placement.Namespace+"-"+placement.Name+".yaml")
}

type stateFile struct {
	Files []string `json:"files"`
}

// ListedIn gives the paths that a StateFile has below the Destination's root. A damaged one has none.
func ListedIn(destinationPath string, content []byte) (paths []string) {
	var state stateFile
	_ = yaml.Unmarshal(content, &state)
	prefix := strings.TrimSuffix(path.Join(destinationPath, "*"), "*")
	for _, listed := range state.Files {
		if name, below := strings.CutPrefix(listed, prefix); below && CheckShared(name) == nil {
			paths = append(paths, name)
		}
	}
	return paths
}

// State is the content of a StateFile. Its paths include the Destination's, and not the store's.
func State(destinationPath string, files map[string][]byte) ([]byte, error) {
	state := stateFile{Files: []string{}}
	for _, name := range InWalkOrder(files) {
		state.Files = append(state.Files, path.Join(destinationPath, name))
	}
	return yaml.Marshal(state)
}

// AggregatedFile is the one file of the layout aggregatedYAML, below the Destination's root.
func AggregatedFile(destination *api.Destination) string {
	return strings.TrimPrefix(path.Clean(cmp.Or(destination.Spec.Filepath.Filename, api.DefaultAggregatedFilename)), "/")
}

// Part joins one placement's files without parsing them. It is never nil.
func Part(files map[string][]byte) []byte {
	var contents [][]byte
	for _, name := range InWalkOrder(files) {
		contents = append(contents, files[name])
	}
	return append([]byte{}, bytes.Join(contents, []byte(separator))...)
}

// Aggregate joins the Part of each WorkPlacement into the aggregated file.
func Aggregate(parts map[types.NamespacedName][]byte) []byte {
	var contents [][]byte
	for _, key := range slices.SortedFunc(maps.Keys(parts), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	}) {
		contents = append(contents, parts[key])
	}
	return bytes.Join(contents, []byte(separator))
}
