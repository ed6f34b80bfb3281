package workflow

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/fluxcd/pkg/apis/meta"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/pipelines"
)

const (
	checkpointFormat = 1
	// maxCheckpointBytes leaves room for others in the 256 KiB that an object's annotations may have.
	maxCheckpointBytes = 192 << 10
)

// checkpoint is what a restore would lose of a subject, and cannot be observed again. It is kept on a Work,
// which unlike the subject is out of a requester's reach, and goes when the output that it describes does.
type checkpoint struct {
	Format int `json:"format"`
	// UID is the first that the subject had.
	UID types.UID `json:"uid"`
	// Works maps the name of each of the subject's Works to the run that made it.
	Works map[string]string `json:"works"`
	// Status is nil if it was too large.
	Status *api.WorkflowStatus `json:"status,omitempty"`
	// Fields are the other top-level keys of a request's status.
	Fields map[string]any `json:"fields,omitempty"`
}

// observedConditions are worked out afresh on every reconcile.
var observedConditions = []string{
	meta.ReconcilingCondition, meta.StalledCondition, api.ReconciledCondition, api.WorksSucceededCondition, api.PromiseAvailableCondition,
	api.AvailableCondition, api.RequirementsFulfilledCondition, api.StorageMigratedCondition, api.WarmCondition,
}

// firstUID outlasts a restore.
func (s *Subject) firstUID() types.UID { return cmp.Or(s.Status.Troth.OriginalUID, s.Object.GetUID()) }

// Checkpoint keeps, on one of a subject's Works, what a restore needs of the status that was just saved.
func (e *Engine) Checkpoint(ctx context.Context, s *Subject, works []api.Work) error {
	p := progress{WorkflowStatus: &s.Status}
	// Until its first pipeline has ended, a workflow has changed nothing.
	starting := p.underWay() && !s.evaluating() && p.current() == &p.Kratix.Workflows.Pipelines[0]
	works = slices.DeleteFunc(slices.Clone(works), func(work api.Work) bool { return work.DeletionTimestamp != nil })
	if len(works) == 0 || !p.configuring() || starting || s.IsDryRun() || !equality.Semantic.DeepEqual(s.Status, s.saved) {
		return nil
	}
	encoded, err := s.checkpoint(works).encode()
	if err != nil {
		return err
	}
	holders := slices.DeleteFunc(slices.Clone(works), func(work api.Work) bool { return work.Annotations[api.CheckpointAnnotation] == "" })
	if len(holders) == 0 {
		holders = append(holders, slices.MinFunc(works, func(a, b api.Work) int { return cmp.Compare(a.Name, b.Name) }))
	}
	for _, holder := range holders {
		if holder.Annotations[api.CheckpointAnnotation] == encoded || s.checkpointed == encoded {
			continue
		}
		// The annotation has one writer, so it needs no lock on a Work that others are changing.
		blank := &api.Work{ObjectMeta: metav1.ObjectMeta{Namespace: holder.Namespace, Name: holder.Name}}
		patch := client.MergeFrom(blank.DeepCopy())
		metav1.SetMetaDataAnnotation(&blank.ObjectMeta, api.CheckpointAnnotation, encoded)
		if err := e.Patch(ctx, blank, patch); err == nil {
			loop.Wrote(ctx, e.Client, blank)
		} else if !apierrors.IsNotFound(err) {
			return err
		}
	}
	s.checkpointed = encoded
	return nil
}

func (s *Subject) checkpoint(works []api.Work) checkpoint {
	kept := checkpoint{Format: checkpointFormat, UID: s.firstUID(), Works: map[string]string{}, Status: lasting(&s.Status)}
	for i := range works {
		kept.Works[works[i].Name] = works[i].Annotations[api.RunAnnotation]
	}
	if status, _ := s.Object.Object["status"].(map[string]any); !s.Owner.IsPromise() {
		kept.Fields = maps.Clone(status)
		for _, key := range append(pipelines.SharedStatusKeys(), "healthStatus") {
			delete(kept.Fields, key)
		}
	}
	return kept
}

// lasting is a status without what is observed, what counts generations, and any run that has not succeeded.
func lasting(status *api.WorkflowStatus) *api.WorkflowStatus {
	kept := status.DeepCopy()
	kept.Conditions = slices.DeleteFunc(kept.Conditions, func(condition metav1.Condition) bool {
		ours := condition.Type == meta.ReadyCondition && loop.VerdictOf(&condition) == loop.VerdictOf(status.Troth.Ready)
		return ours || slices.Contains(observedConditions, condition.Type)
	})
	for i := range kept.Conditions {
		kept.Conditions[i].ObservedGeneration = 0
	}
	kept.ObservedGeneration, kept.Kratix.Workflows.SuspendedGeneration, kept.Kratix.PromiseSummary = 0, 0, api.PromiseSummary{}
	kept.Troth = api.TrothStatus{Workflow: kept.Troth.Workflow, Steps: kept.Troth.Steps, RequestsRound: kept.Troth.RequestsRound}
	for i := range kept.Troth.Steps {
		step := &kept.Troth.Steps[i]
		step.Reason, step.Message, step.WorkGeneration = "", "", 0
	}
	kept.Troth.Workflow.Cause = ""
	switch Phase(kept) {
	case api.PipelineRunning:
		Current(kept).Phase = api.PipelinePending
	case api.PipelineFailed:
		kept.Troth.Workflow.Inputs = ""
	}
	return kept
}

func (c checkpoint) encode() (string, error) {
	encoded, err := json.Marshal(c)
	if len(encoded) > maxCheckpointBytes {
		c.Status, c.Fields = nil, nil
		encoded, err = json.Marshal(c)
	}
	return string(encoded), err
}
