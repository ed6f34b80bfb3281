package trace

import (
	"context"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/lib/filediff"
	"github.com/troth-platform/troth/lib/seal"
)

// FilesPart is what a caller who may not read Works lacks.
var FilesPart = caller.Part{ID: "files", What: "the delivered files"}

// File is one of a subject's output.
type File struct {
	// Pipeline is empty for a Promise's dependencies.
	Pipeline, Path string
	// Text has no value of a Secret. It is empty if Withheld says why.
	Text, Withheld string
}

// Files gives count of a subject's files from an index on, and how many there are.
func Files(ctx context.Context, c *caller.Client, subject *request.Subject, from, count int) (files []File, total int, leftOut caller.Omissions) {
	seen := &Seen{Subject: subject}
	if subject.Owner().Promise != "" {
		leftOut.Note(FilesPart, seen.readWorks(ctx, c))
	}
	for i := range seen.Works {
		work := &seen.Works[i]
		for j := range work.Spec.WorkloadGroups {
			contents, err := unpack(ctx, c, work, &work.Spec.WorkloadGroups[j])
			if contents == nil {
				leftOut.Note(FilesPart, err)
			}
			for _, added := range filediff.Between(nil, contents) {
				if total++; total <= from || len(files) == count {
					continue
				}
				file := File{Pipeline: work.Labels[api.PipelineNameLabel], Path: added.Path, Withheld: "Not shown: it holds a Secret."}
				if !seal.IsSealed(contents[added.Path]) {
					masked := added.Masked()
					file.Text, file.Withheld = masked.After, masked.Withheld
				}
				files = append(files, file)
			}
		}
	}
	return files, total, leftOut
}
