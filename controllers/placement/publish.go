package placement

import (
	"context"
	"errors"
	"fmt"
	"path"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/controllers/statestore"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/workload"
)

// errWorkChanging means that a Work and its placement differ. The Work's controller is about to mend that.
var errWorkChanging = errors.New("the Work is changing")

// publish asks for a placement's files to be written, and says how that stands.
// It gives an error as well for a failure that no watch would end.
func (r *reconciler) publish(ctx context.Context, placement *api.WorkPlacement, destination *api.Destination) (observed, error) {
	if destination == nil {
		r.stores.Forget(statestore.Owner{Kind: ownerKind, ObjectKey: client.ObjectKeyFromObject(placement)})
		return observed{orphaned: true}, nil
	}
	var seen observed
	var err error
	if seen.worker, err = r.workerOf(ctx, placement, destination); err != nil {
		return observed{}, err
	}
	dir, refusal, err := r.claim(ctx, placement, destination)
	if dir == "" {
		seen.outcome.Err = refusal
		return seen, err
	}
	group, err := r.groupOf(ctx, placement)
	if err == nil {
		err = r.admit(ctx, placement, destination)
	}
	if err != nil {
		return seen.failing(err, errWorkChanging), nil // It goes on the status, and the watch on Works ends it.
	}
	at, err := r.open(ctx, placement, destination, dir)
	if err != nil {
		// What was written for this generation is still there, whatever has become of the store's settings.
		seen.intact = placement.Status.ObservedGeneration == placement.Generation && isWritten(placement)
		return seen.failing(err, statestore.ErrOpening), nil
	}

	if at.questions, err = r.questionsOf(ctx, group, destination); err != nil {
		seen.outcome.Err = err
		return seen, err
	}
	at.keepDropped, seen.keyed = r.keepsDropped(ctx, at), at.questions.Recipient != ""
	at.serial = seen.worker.serialFor(placement)
	seen.version = at.version(contentOf(group, destination))
	err = r.write(ctx, at, group, &seen)
	if errors.Is(seen.outcome.Err, statestore.ErrOpening) {
		return observed{}, nil
	}
	seen.intact = placement.Status.Written == seen.version && !seen.outcome.Disturbed && !errors.As(seen.outcome.Err, &clash{})
	err = r.noteSecrets(ctx, at, group, &seen, err)
	return seen, err
}

// write asks for a group's files to be in the store, in the Destination's layout.
func (r *reconciler) write(ctx context.Context, at site, group *api.WorkloadGroup, seen *observed) (err error) {
	unpack := func() (files map[string][]byte, _ error) {
		files, err = r.load(ctx, at, group)
		return files, err
	}
	summary := "Update from: " + at.placement.Name
	if at.mode() == api.FilepathModeAggregated {
		r.writeAggregated(ctx, at, seen, summary, unpack)
		return err
	}
	if err := r.flatResume(ctx, at); err != nil {
		return err
	}
	seen.outcome, seen.digest = r.put(at, seen.version, seen.worker, func() (store.Change, string, error) {
		files, refusal := unpack()
		if refusal != nil {
			return store.Change{}, "", refusal
		}
		if files = layout.Under(at.dir, files); at.mode() == api.FilepathModeNested {
			err = r.spareStore(ctx, at, at.dir, files)
		} else {
			err = r.spareFlat(ctx, at, files)
		}
		if err != nil {
			return store.Change{}, "", err
		}
		var wanted store.Change
		if at.mode() == api.FilepathModeNested {
			wanted = store.Change{Dirs: []string{path.Join(at.root, at.dir)}, Files: layout.Under(at.root, files)}
		} else if wanted, refusal = r.flatUpdate(ctx, at, files); !errors.As(refusal, &clash{}) {
			err = refusal
		}
		wanted.Summary, wanted.Revision = summary, at.placement.Status.VersionID
		return wanted, addIndex(&wanted, at, files), refusal
	})
	if at.mode() == api.FilepathModeNone && seen.outcome.Written {
		seen.files, err = r.flatSettle(ctx, at, r.changeOf(at.key()).paths)
	}
	return err
}

// failing records err, unless it only means to wait.
func (o observed) failing(err, waiting error) observed {
	if !errors.Is(err, waiting) {
		o.outcome.Err = err
	}
	return o
}

func (r *reconciler) groupOf(ctx context.Context, placement *api.WorkPlacement) (*api.WorkloadGroup, error) {
	group, current, err := r.latestGroup(ctx, placement)
	if err == nil && !current {
		return nil, errWorkChanging
	}
	return group, err
}

// latestGroup gives nil for a group that has left its Work, and tells whether the placement has caught up with the group.
func (r *reconciler) latestGroup(ctx context.Context, placement *api.WorkPlacement) (group *api.WorkloadGroup, current bool, err error) {
	if placement.Spec.WorkName == "" {
		return &api.WorkloadGroup{Workloads: placement.Spec.Workloads}, true, nil
	}
	var work api.Work
	if err := r.Get(ctx, index.WorkOf(placement), &work); apierrors.IsNotFound(err) {
		return nil, false, fmt.Errorf("its Work %s does not exist, so the files stay as they are; restore the Work, or delete the WorkPlacement", placement.Spec.WorkName)
	} else if err != nil {
		return nil, false, err
	}
	group = workload.GroupAt(&work, placement.Spec.Definition, placement.Spec.ID)
	return group, group != nil && work.Generation == placement.Spec.Generation, nil
}

// addIndex lists files for the Destination's agent, if it has one, and gives the digest.
func addIndex(wanted *store.Change, at site, files map[string][]byte) (digest string) {
	if at.destination.Spec.Agent == nil {
		wanted.Absent = append(wanted.Absent, at.indexPath())
		return ""
	}
	listing := layout.NewIndex(layout.PlacementID(at.key()), at.key().String(), layout.Order(at.placement), files).Asking(at.questions).Keeping(at.placement.Spec.Keep)
	at.stamp(&listing)
	wanted.Markers = map[string][]byte{at.indexPath(): listing.Encode()}
	return listing.Digest
}
