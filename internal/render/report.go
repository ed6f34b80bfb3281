package render

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/workflow"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/filediff"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/schedule"
	"github.com/troth-platform/troth/pipelines"
)

// Report is a result as people and programs read it. Its JSON is that of troth render.
type Report struct {
	pipelines.Owner
	Action  api.WorkflowAction `json:"action"`
	Outcome workflow.Outcome   `json:"outcome"`
	Message string             `json:"message,omitempty"`
	// Status has the fields that pipelines set, whose shape is the author's.
	Status    map[string]any `json:"status"`
	Pipelines []Pipeline     `json:"pipelines"`
	Unreached []string       `json:"unreached,omitempty"`
}

// Pipeline is one's output. Static dependencies have no name.
type Pipeline struct {
	Name             string      `json:"name"`
	Groups           []Group     `json:"groups"`
	ConnectionSecret *Connection `json:"connectionSecret,omitempty"`
}

// Connection is a Secret of connection details, without its values.
type Connection struct {
	Name string   `json:"name"`
	Keys []string `json:"keys"`
}

// Group is output that is placed together.
type Group struct {
	Directory        string                            `json:"directory"`
	Folder           string                            `json:"folder"`
	MatchLabels      map[string]string                 `json:"matchLabels"`
	MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions,omitempty"`
	Files            []File                            `json:"files"`
}

// File has Content if it is text, and otherwise Base64.
type File struct {
	Path    string  `json:"path"`
	Content *string `json:"content,omitempty"`
	Base64  []byte  `json:"base64,omitempty"`
}

// NewReport has an empty list where there is nothing, and never null.
func NewReport(result *workflow.Rehearsed) Report {
	report := Report{
		Owner: result.Owner, Action: result.Action, Outcome: result.Outcome, Message: result.Message,
		Status: result.Status, Pipelines: []Pipeline{}, Unreached: result.Unreached,
	}
	for _, ran := range result.Pipelines {
		pipeline := Pipeline{Name: ran.Name, Groups: []Group{}}
		if ran.Connection != nil {
			pipeline.ConnectionSecret = &Connection{ran.Connection.Name, append([]string{}, slices.Sorted(maps.Keys(ran.Connection.Data))...)}
		}
		for _, placed := range ran.Groups {
			group := Group{Directory: placed.Directory, Folder: placed.Folder, MatchLabels: placed.Labels, MatchExpressions: placed.Expressions, Files: []File{}}
			for _, name := range layout.InWalkOrder(placed.Files) {
				file := File{Path: name, Base64: placed.Files[name]}
				if filediff.IsText(file.Base64) {
					file.Content, file.Base64 = new(string(file.Base64)), nil
				}
				group.Files = append(group.Files, file)
			}
			pipeline.Groups = append(pipeline.Groups, group)
		}
		report.Pipelines = append(report.Pipelines, pipeline)
	}
	return report
}

// Describe names a workflow's owner.
func Describe(owner pipelines.Owner) string {
	if owner.IsPromise() {
		return "Promise " + owner.Promise
	}
	return fmt.Sprintf("Request %s/%s of Promise %s", owner.Namespace, owner.Name, owner.Promise)
}

var outcomeStyles = map[workflow.Outcome]terminal.Style{workflow.Succeeded: terminal.Green, workflow.Waiting: terminal.Yellow, workflow.Failed: terminal.Red}

// Draw shows all but the message and the files' content. Their paths are shown below dir.
func (r Report) Draw(screen terminal.Screen, dir string) {
	say := func(indent int, text string) {
		for line := range strings.Lines(terminal.Text(text)) {
			_, _ = fmt.Fprintln(screen, strings.Repeat("  ", indent)+strings.TrimSuffix(line, "\n"))
		}
	}
	_, _ = fmt.Fprintf(screen, "%s, %s workflow: %s\n", screen.Paint(terminal.Bold, Describe(r.Owner)), r.Action, screen.Paint(outcomeStyles[r.Outcome], string(r.Outcome)))
	for _, pipeline := range r.Pipelines {
		title := "Pipeline " + pipeline.Name
		if pipeline.Name == "" {
			title = "Dependencies"
		}
		if len(pipeline.Groups) == 0 {
			say(0, title+": no files")
		}
		for _, group := range pipeline.Groups {
			say(0, fmt.Sprintf("%s, for Destinations with %s:", title, cmp.Or(schedule.Describe(group.MatchLabels, group.MatchExpressions...), "any labels")))
			for _, file := range group.Files {
				say(1, path.Join(dir, group.Folder, file.Path))
			}
		}
		if secret := pipeline.ConnectionSecret; secret != nil {
			say(0, fmt.Sprintf("%s keeps the Secret %s beside the request, with: %s", title, secret.Name, strings.Join(secret.Keys, ", ")))
		}
	}
	var status strings.Builder
	if len(r.Status) > 0 && terminal.YAML(&status, r.Status) == nil {
		say(0, "Status:")
		say(1, status.String())
	}
	if len(r.Unreached) > 0 {
		say(0, "No output from: "+strings.Join(r.Unreached, ", "))
	}
}

// Stream writes the files as YAML documents, each below its path. One that is not text has only its path.
func (r Report) Stream(out io.Writer) error {
	var all bytes.Buffer
	for _, pipeline := range r.Pipelines {
		for _, group := range pipeline.Groups {
			for _, file := range group.Files {
				fmt.Fprintf(&all, "---\n# Source: %s\n", terminal.Line(path.Join(group.Folder, file.Path)))
				if file.Content == nil {
					all.WriteString("# It is not text; write it with --out.\n")
				} else if all.WriteString(*file.Content); !bytes.HasSuffix(all.Bytes(), []byte("\n")) {
					all.WriteString("\n")
				}
			}
		}
	}
	_, err := all.WriteTo(out)
	return err
}
