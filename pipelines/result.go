package pipelines

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/pipelines/bundle"
)

// RootDirectory is the group of all files that no selector's directory claims.
const RootDirectory = "."

// maxGroups keeps a Work, which lists them all, within what an API server stores.
const maxGroups = 1000

// LegacyName names the pipeline of a Promise in the 2022 format.
const LegacyName = "xaas"

// Result is what a step returns.
type Result struct {
	// Groups hold the output. The root group comes last, and none is empty.
	Groups []Group
	Status StatusUpdate
	// Suspension, if set, withholds the output and stops the workflow at this step.
	Suspension *Suspension
}

// Group is output that is placed together.
type Group struct {
	Directory string
	// Files have paths below /kratix/output, so they keep the directory's name.
	Files map[string][]byte
	// MatchLabels and MatchExpressions are the step's own selector, if it wrote one.
	MatchLabels      map[string]string
	MatchExpressions []metav1.LabelSelectorRequirement
}

// Suspension is a step's wish to wait.
type Suspension struct {
	// RetryAfter, if set, ends the wait unaided.
	RetryAfter *time.Duration
	Message    string
}

// Interpret reads a bundle by the container contract. An error fails the pipeline.
func Interpret(collected *bundle.Bundle, action api.WorkflowAction) (*Result, error) {
	if collected.Refusal != "" {
		return nil, errors.New(collected.Refusal)
	}
	var result Result
	var err error
	if result.Status, err = parseStatus(collected.Metadata[bundle.StatusFile]); err != nil {
		return nil, malformed(bundle.StatusFile, err)
	}
	if result.Suspension, err = parseControl(collected.Metadata[bundle.ControlFile]); err != nil {
		return nil, malformed(bundle.ControlFile, err)
	}
	if action == api.ActionDelete || result.Suspension != nil {
		return &result, nil
	}
	for _, name := range slices.Sorted(maps.Keys(collected.Output)) {
		if err := store.ValidatePath(name); err != nil {
			return nil, fmt.Errorf("a file in %s was refused: %w", bundle.OutputDir, err)
		}
	}
	if result.Groups, err = group(collected); err != nil {
		return nil, malformed(bundle.SelectorsFile, err)
	}
	return &result, nil
}

// InterpretLegacy is Interpret for the pipeline of the 2022 format, whose selectors are a plain map.
func InterpretLegacy(collected *bundle.Bundle, action api.WorkflowAction) (*Result, error) {
	result, err := Interpret(collected, action)
	if err != nil {
		return nil, err
	}
	var labels map[string]string
	if err := manifest.DecodeSole(collected.Metadata[bundle.LegacySelectorsFile], &labels); err != nil {
		return nil, malformed(bundle.LegacySelectorsFile, fmt.Errorf("it must be a map of labels: %w", err))
	}
	for i := range result.Groups {
		if group := &result.Groups[i]; group.Directory == RootDirectory && len(labels) > 0 {
			maps.Copy(labels, group.MatchLabels)
			group.MatchLabels = labels
		}
	}
	return result, nil
}

func malformed(file string, err error) error {
	return fmt.Errorf("%s: %w", path.Join(bundle.MetadataDir, file), err)
}

func parseControl(content []byte) (*Suspension, error) {
	var control struct {
		Suspend    bool   `json:"suspend"`
		RetryAfter string `json:"retryAfter"`
		Message    string `json:"message"`
	}
	if err := manifest.DecodeSole(content, &control); err != nil {
		return nil, err
	}
	if control.RetryAfter == "" {
		if !control.Suspend {
			return nil, nil
		}
		return &Suspension{Message: control.Message}, nil
	}
	after, err := time.ParseDuration(control.RetryAfter)
	if err != nil {
		return nil, fmt.Errorf("retryAfter must be a duration such as 90s or 24h: %w", err)
	}
	return &Suspension{RetryAfter: &after, Message: control.Message}, nil
}

func group(collected *bundle.Bundle) ([]Group, error) {
	selectors, err := parseSelectors(collected)
	if err != nil {
		return nil, err
	}
	files := map[string]map[string][]byte{}
	for name, content := range collected.Output {
		dir, _, nested := strings.Cut(name, "/")
		if !nested || selectors[dir] == nil {
			dir = RootDirectory
		}
		if files[dir] == nil {
			files[dir] = map[string][]byte{}
		}
		files[dir][name] = content
	}
	dirs := slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(dir string) bool { return dir == RootDirectory })
	if files[RootDirectory] != nil {
		dirs = append(dirs, RootDirectory)
	}
	var groups []Group
	for _, dir := range dirs {
		selector := cmp.Or(selectors[dir], &api.Selector{})
		groups = append(groups, Group{Directory: dir, Files: files[dir], MatchLabels: selector.MatchLabels, MatchExpressions: selector.MatchExpressions})
	}
	return groups, nil
}

// parseSelectors maps each directory to its selector.
func parseSelectors(collected *bundle.Bundle) (map[string]*api.Selector, error) {
	var entries []struct {
		Directory        string                            `json:"directory"`
		MatchLabels      map[string]string                 `json:"matchLabels"`
		MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions"`
	}
	if err := manifest.DecodeSole(collected.Metadata[bundle.SelectorsFile], &entries); err != nil {
		return nil, fmt.Errorf("it must be a list of {directory, matchLabels}: %w", err)
	}
	if len(entries) > maxGroups {
		return nil, fmt.Errorf("it has %d entries, and the limit is %d; split them across pipelines", len(entries), maxGroups)
	}
	selectors := map[string]*api.Selector{}
	for i, entry := range entries {
		if err := schedule.CheckExpressions(entry.MatchExpressions, field.NewPath("matchExpressions")).ToAggregate(); err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		switch dir := path.Clean(entry.Directory); {
		case len(entry.MatchLabels)+len(entry.MatchExpressions) == 0:
			return nil, fmt.Errorf("entry %d has no matchLabels; add some, or leave the entry out", i+1)
		case selectors[dir] != nil:
			return nil, fmt.Errorf("directory %q has two entries; merge their labels", dir)
		case strings.Contains(dir, "/"):
			return nil, fmt.Errorf("directory %q is not a top-level folder of %s", dir, bundle.OutputDir)
		case dir != RootDirectory && !slices.Contains(collected.Dirs, dir):
			return nil, fmt.Errorf("directory %q is not in %s; create it, or leave the entry out", dir, bundle.OutputDir)
		default:
			selectors[dir] = &api.Selector{MatchLabels: entry.MatchLabels, MatchExpressions: entry.MatchExpressions}
		}
	}
	return selectors, nil
}
