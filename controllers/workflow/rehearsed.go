package workflow

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/pipelines"
)

// Outcome is how a rehearsal ended.
type Outcome string

// The outcomes of a rehearsal.
const (
	Succeeded Outcome = "Succeeded"
	Failed    Outcome = "Failed"
	// Waiting means that a pipeline suspended the workflow, or holds something back until its worker changes.
	Waiting Outcome = "Waiting"
)

// Rehearsed is what a workflow would leave.
type Rehearsed struct {
	Owner   pipelines.Owner
	Action  api.WorkflowAction
	Outcome Outcome
	// Message says why it failed or waits, or what would keep it from being ready.
	Message string
	// Folder holds all of the owner's output, below a Destination's root in the layout nestedByMetadata.
	Folder string
	// Pipelines are those that published, in order. Static dependencies come first, with no name.
	Pipelines []RehearsedPipeline
	// Unreached names the pipelines that did not get that far.
	Unreached []string
	// Status is the part that pipelines have set.
	Status map[string]any

	// request is the last part of a request's Folder.
	request string
}

// RehearsedPipeline is what one Work would hold.
type RehearsedPipeline struct {
	Name   string
	Groups []RehearsedGroup
	// Carries is true if it may hold on to files of its earlier output, and so lacks any that it was not given.
	Carries bool
	// Connection is the Secret that it would keep beside the request, if any.
	Connection *pipelines.Connection
}

// RehearsedGroup is output that is placed together.
type RehearsedGroup struct {
	Directory string
	// Folder is where Files go, below a Destination's root in the layout nestedByMetadata.
	Folder string
	// Labels are those that a Destination must have.
	Labels map[string]string
	// Expressions must hold too.
	Expressions []metav1.LabelSelectorRequirement
	Files       map[string][]byte
}

// pipeline gives the entry of a pipeline, which it adds if there is none.
func (r *Rehearsed) pipeline(name string) *RehearsedPipeline {
	at := slices.IndexFunc(r.Pipelines, func(pipeline RehearsedPipeline) bool { return pipeline.Name == name })
	if at < 0 {
		at, r.Pipelines = len(r.Pipelines), append(r.Pipelines, RehearsedPipeline{Name: name})
	}
	return &r.Pipelines[at]
}

// publish replaces a pipeline's output.
func (r *Rehearsed) publish(s *Subject, name string, groups []pipelines.Group) error {
	entry := r.pipeline(name)
	entry.Groups = nil
	for _, group := range groups {
		listed := emptyGroup(s, group)
		folder, err := layout.GroupDir(s.namespace(), s.Owner.Promise, r.request, name, listed.ID)
		if err != nil {
			return err
		}
		files, err := manifest.MarkKept(group.Files, listed.Keep)
		if err != nil {
			return err
		}
		entry.Groups = append(entry.Groups, RehearsedGroup{Directory: group.Directory, Folder: folder, Labels: schedule.Wanted(&listed), Expressions: schedule.Expressions(&listed), Files: files})
	}
	return nil
}
