package workflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/seal"
)

// RestoreRecheck is how often a restored subject looks for what it lacks. No watch tells of a key, or of the end of its patience.
const RestoreRecheck = 2 * time.Second

// Restored reports whether a subject has come from a backup, and has yet to get its status back.
func (s *Subject) Restored() bool {
	return s.Status.Troth.Workflow.Action == "" && kube.Restored(s.Owner.Promise, s.Object)
}

// pastBackup reports whether output is that of a spec which did not come from a backup, and so may replace what a store has.
func (s *Subject) pastBackup(out output) bool {
	return !kube.Restored(s.Owner.Promise, s.Object) && (out.pipeline == "" || s.Status.Troth.Workflow.Inputs == s.inputs())
}

// Recover gives a subject with no status the one that its Works have kept, so that no pipeline runs again, and then holds its deletion.
// One that was restored first waits for those Works, and for lacking, if its controller misses anything. The verdict then says so.
func (e *Engine) Recover(ctx context.Context, s *Subject, lacking string, edit func(client.Object)) (waiting loop.Verdict, err error) {
	// The dry-run label means nothing on a request that has run, and only its Works can tell whether a restored one has.
	if s.Status.Troth.Workflow.Action == "" && !s.IsDryRun() || s.Restored() {
		works, err := e.Works(ctx, s.Owner)
		if err != nil {
			return waiting, err
		}
		kept, now := checkpointOf(works), time.Now()
		if s.waitsForBackup(now) {
			key, err := e.missingKey(ctx, works)
			if lacking = cmp.Or(s.missingWork(kept, works), lacking, key); err != nil || lacking != "" {
				return loop.Unknown(api.RestoringReason, fmt.Sprintf("It comes from a backup, and waits up to %.0f minutes for %s; label it %s=true to go on without",
					kube.RestorePatience.Minutes(), lacking, api.ManualReconciliationLabel)), err
			}
		}
		if kept != nil {
			s.resume(kept, works, now)
			if err := s.Save(ctx); err != nil {
				return waiting, err
			}
		}
	}
	if s.Object.GetDeletionTimestamp() != nil {
		return waiting, nil
	}
	return waiting, s.hold(ctx, edit)
}

// hold puts on a subject the metadata that it always has, and names a rival that keeps taking that off.
func (s *Subject) hold(ctx context.Context, edit func(client.Object)) error {
	held := s.Object.DeepCopy()
	kube.Hold(held)
	// A restored object stays recognisable until its spec changes.
	if held.GetGeneration() > 1 || !kube.Restored(s.Owner.Promise, held) {
		kube.Identify(s.Owner.Promise, held)
	}
	if edit(held); reflect.DeepEqual(held.Object["metadata"], s.Object.Object["metadata"]) {
		return nil
	}
	err := s.engine.Bounded(s.Object, held, func() error { return s.patch(ctx, held) })
	if errors.Is(err, kube.ErrRival) {
		s.SetReady(loop.False(api.ContestedReason, err.Error()))
		return errors.Join(err, s.Save(ctx))
	}
	return err
}

func (s *Subject) waitsForBackup(now time.Time) bool {
	return kube.RestoreWait(s.Owner.Promise, s.Object, now) > 0 && s.Object.GetDeletionTimestamp() == nil && !Labelled(s.Object, api.ManualReconciliationLabel)
}

// checkpointOf gives nil if no Work that stays has one that this manager can read.
func checkpointOf(works []api.Work) *checkpoint {
	for i := range works {
		var kept checkpoint
		// This decoder keeps whole numbers whole.
		if works[i].DeletionTimestamp == nil && json.Unmarshal([]byte(works[i].Annotations[api.CheckpointAnnotation]), &kept) == nil && kept.Format == checkpointFormat {
			return &kept
		}
	}
	return nil
}

func (s *Subject) missingWork(kept *checkpoint, works []api.Work) string {
	if kept == nil {
		if len(s.Definition.For(s.Owner, api.ActionConfigure)) > 0 || s.Owner.IsPromise() && s.Definition.Dependencies != nil {
			return "its Works"
		}
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(kept.Works)) {
		if !slices.ContainsFunc(works, func(work api.Work) bool { return work.Name == name }) {
			return "its Work " + name
		}
	}
	return ""
}

// missingKey names one that a Work is sealed with. Output that was sealed afresh would be encrypted afresh in the store.
func (e *Engine) missingKey(ctx context.Context, works []api.Work) (string, error) {
	for i := range works {
		for _, group := range works[i].Spec.WorkloadGroups {
			if group.SealedWith == "" {
				continue
			}
			keys, err := seal.Load(ctx, e.Live)
			if _, found := keys.Named(group.SealedWith); !found {
				return "the platform key " + group.SealedWith, err
			}
		}
	}
	return "", nil
}

// resume takes up a checkpoint.
func (s *Subject) resume(kept *checkpoint, works []api.Work, now time.Time) {
	s.Status.Troth.Workflow.DryRun = false
	if kept.Status != nil {
		s.Status = *kept.Status
		maps.Copy(s.fields, kept.Fields)
		p := progress{&s.Status, s.Object.GetGeneration(), now}
		// Or every periodic run that fell due meanwhile would start at once.
		p.Troth.Workflow.AdoptedAt = p.time()
		if p.phase() == api.PipelineSuspended {
			p.Kratix.Workflows.SuspendedGeneration = p.generation
		}
		// A backup is not taken at one instant, so a Work may be from another run than the status.
		if slices.ContainsFunc(works, func(work api.Work) bool { return work.Annotations[api.RunAnnotation] != kept.Works[work.Name] }) {
			p.Troth.Workflow.Inputs = ""
		}
	}
	if kept.UID != s.Object.GetUID() {
		s.Status.Troth.OriginalUID = kept.UID
	}
}

// hideIdentity removes from a pipeline's input the annotation that a restore changes, since some copy all annotations to their output.
func hideIdentity(object client.Object) {
	annotations := object.GetAnnotations()
	if delete(annotations, api.IdentityAnnotation); len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}
