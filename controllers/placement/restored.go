package placement

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/index"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/store"
)

// fromBackup reports whether a placement's files are a backup's, and have not been written since. The store may have later ones.
func (r *reconciler) fromBackup(ctx context.Context, placement *api.WorkPlacement) bool {
	var work api.Work
	return placement.Status.VersionID == "" && r.Get(ctx, index.WorkOf(placement), &work, client.UnsafeDisableDeepCopy) == nil && index.Restored(&work)
}

// spareStore fails if a placement's files are a backup's, and would replace any that the store has. files and dir, which is
// the placement's own if it has one, are below the Destination's root.
func (r *reconciler) spareStore(ctx context.Context, at site, dir string, files map[string][]byte) error {
	if !r.fromBackup(ctx, at.placement) {
		return nil
	}
	return spare(ctx, at, dir, files, "the backup may be older than the store; bring the request up to date")
}

// spareFlat is spareStore for the layout none, where it also keeps a path with the placement that wrote it.
func (r *reconciler) spareFlat(ctx context.Context, at site, files map[string][]byte) error {
	if !r.fromBackup(ctx, at.placement) {
		return nil
	}
	var clashes bool
	err := r.withLedger(ctx, at.destination, func(book *ledger) ([]client.ObjectKey, error) {
		asker := holderOf(at.placement)
		for name := range files {
			rival, taken := book.rival(asker, name)
			clashes = clashes || taken && rival.request != asker.request
		}
		return nil, nil
	})
	if err != nil || clashes {
		return err // Its claim is about to be refused, which says more.
	}
	listed := maps.Clone(files)
	if listed[layout.StateFile(at.key())], err = layout.State(at.destination.Spec.Path, files); err != nil {
		return err
	}
	if err = r.spareStore(ctx, at, "", listed); err != nil {
		return cmp.Or(r.claimListed(ctx, at), err)
	}
	return nil
}

// claimListed gives a placement that is held back the paths that the store lists for it, which its status had before the restore.
func (r *reconciler) claimListed(ctx context.Context, at site) error {
	held, err := at.view(ctx)
	if err != nil {
		return err
	}
	state, err := held.Read(ctx, layout.StateFile(at.key()))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	paths := slices.DeleteFunc(layout.ListedIn(at.destination.Spec.Path, state), func(name string) bool { return store.ValidatePath(name) != nil })
	if err := r.withLedger(ctx, at.destination, func(book *ledger) ([]client.ObjectKey, error) {
		asker := holderOf(at.placement)
		book.give(asker, slices.DeleteFunc(paths, func(name string) bool {
			_, taken := book.rival(asker, name)
			return taken
		}))
		paths = book.pathsOf(at.key())
		return nil, nil
	}); err != nil {
		return err
	}
	return r.EditStatus(ctx, at.placement, func() { at.placement.Status.Files = paths })
}

// view gives what the Destination's folder held a moment ago.
func (s site) view(ctx context.Context) (store.Snapshot, error) {
	held, err := s.store.View(ctx, strings.TrimPrefix(path.Clean("/"+s.root), "/"))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.destination.Spec.StateStoreRef, err)
	}
	return held, nil
}

// spareAggregate fails if the first write of a shared file since a restore would change it. Nothing else tells that a part is still to come.
func (r *reconciler) spareAggregate(ctx context.Context, at site, whole *aggregate, placements []api.WorkPlacement) error {
	restored := kube.Restored(api.DestinationKind, at.destination)
	for i := range placements {
		if placements[i].Status.VersionID != "" {
			return nil
		}
		restored = restored || r.fromBackup(ctx, &placements[i])
	}
	if !restored {
		return nil
	}
	return spare(ctx, at, at.dir, whole.change(at.dir).Files, "the restore may be incomplete, or the backup older than the store; restore the other Works")
}

func spare(ctx context.Context, at site, own string, files map[string][]byte, advice string) error {
	// The UID makes the consent void in the next backup.
	consent := string(at.destination.UID)
	if at.destination.Annotations[api.OverwriteAnnotation] == consent {
		return nil
	}
	held, err := at.view(ctx)
	if err != nil {
		return err
	}
	name, err := firstLoss(ctx, held, own, files)
	if err != nil || name == "" {
		return err
	}
	return fmt.Errorf("the restored output would replace or remove %q, so the store stays as it is: %s, or annotate Destination %s %s=%s to overwrite",
		name, advice, at.destination.Name, api.OverwriteAnnotation, consent)
}

// firstLoss names a file that would be changed by writing files, and by removing the others at or below own.
func firstLoss(ctx context.Context, held store.Snapshot, own string, files map[string][]byte) (string, error) {
	var touched []string
	for name := range held.Files() {
		if _, wanted := files[name]; wanted || own != "" && (name == own || strings.HasPrefix(name, own+"/")) {
			touched = append(touched, name)
		}
	}
	slices.Sort(touched)
	for _, name := range touched {
		wanted, kept := files[name]
		if !kept {
			return name, nil
		}
		if content, err := held.Read(ctx, name); err != nil || !bytes.Equal(content, wanted) {
			return name, err
		}
	}
	return "", nil
}
