// Package runlog finds the runs of a request's or a Promise's pipelines and reads their logs, whether they took place
// in Jobs, in warm pods or on the local executor. What it gives is the containers' own bytes.
package runlog

import (
	"cmp"
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines"
	"github.com/troth-platform/troth/pipelines/container/local"
)

// maxRuns is how many of a subject's latest runs are looked for.
const maxRuns = 50

// Run is one that has left a Job or a folder. A warm run leaves neither.
type Run struct {
	ID string `json:"id"`
	// Number counts the runs of all the subject's pipelines, from 1.
	Number   int64  `json:"number"`
	Pipeline string `json:"pipeline"`
	// Job is namespace/name.
	Job string `json:"job,omitempty"`
	// Folder is the local executor's.
	Folder string `json:"folder,omitempty"`
}

// recent gives the ids of the subject's latest runs, newest first. They follow from its UID, so none is a namesake's.
func recent(s *request.Subject) (ids []string) {
	record := s.Status.Troth.Workflow
	for number := record.Runs; number > 0 && len(ids) < maxRuns; number-- {
		ids = append(ids, pipelines.RunID(s.Object.GetUID(), number))
	}
	return ids
}

func selectorOf(ids []string) labels.Selector {
	among, _ := labels.NewRequirement(api.RunLabel, selection.In, ids) // Each is a hash, and there is one.
	return labels.NewSelector().Add(*among)
}

// Kept lists the runs that are left of the pipelines of the subject's present action, newest first.
func Kept(ctx context.Context, c *caller.Client, s *request.Subject) (runs []Run, _ error) {
	ids, record := recent(s), s.Status.Troth.Workflow
	if len(ids) == 0 {
		return nil, nil
	}
	if c.LocalDir != "" {
		folders, err := local.KeptRuns(c.LocalDir, s.Owner())
		if err != nil {
			return nil, err
		}
		unnamed := pipelines.Run{Ref: pipelines.Ref{Owner: s.Owner()}, Action: record.Action, Pipeline: &api.Pipeline{}}
		for _, folder := range folders {
			if pipeline, ours := strings.CutPrefix(folder.PipelineID, unnamed.PipelineID()); ours && slices.Contains(ids, folder.ID) {
				runs = append(runs, Run{ID: folder.ID, Pipeline: pipeline, Folder: folder.Dir})
			}
		}
	} else {
		var jobs batchv1.JobList
		if err := c.List(ctx, &jobs, client.InNamespace(record.Namespace), client.MatchingLabelsSelector{Selector: selectorOf(ids)}, kube.FromServerCache()); err != nil {
			return nil, err
		}
		for _, job := range jobs.Items {
			if job.Labels[api.WorkflowActionLabel] == string(record.Action) {
				runs = append(runs, Run{ID: job.Labels[api.RunLabel], Pipeline: job.Labels[api.PipelineNameLabel], Job: job.Namespace + "/" + job.Name})
			}
		}
	}
	for i := range runs {
		runs[i].Number = record.Runs - int64(slices.Index(ids, runs[i].ID))
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(b.Number, a.Number) })
	return runs, nil
}
