package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/log"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/layout"
	"github.com/troth-platform/troth/lib/manifest"
	"github.com/troth-platform/troth/lib/sops"
	"github.com/troth-platform/troth/lib/store"
)

const concurrentReads = 8

// source turns snapshots of a Destination's folder into placements. It reads only what has changed.
type source struct {
	// verbatim keeps each placement's files as they are, and does not read them as objects.
	verbatim bool
	// observing passes over a missing key, since whatever applies the files may have its own.
	observing bool
	keys      keyring
	last      map[string]reading
}

// reading is one placement as it was read.
type reading struct {
	*placement
	// tokens has the snapshot's token for the index and each of its files.
	tokens map[string]string
	// err is why the index or a file could not be read.
	err error
	// lockedWith has the keys with which a file did not open, if one did not.
	lockedWith *keyring
}

// read gives every placement that has an index; one that has not changed is the same pointer as
// before. The error is about a placement that was unreadable twice running, as once may be a write in progress.
// If an index is of a later format it gives none: that one may list objects which the others have dropped.
func (s *source) read(ctx context.Context, snapshot store.Snapshot) (map[string]*placement, error) {
	tokens := snapshot.Files()
	ids := s.indexedIDs(tokens)
	readings := make([]reading, len(ids))
	var group errgroup.Group
	group.SetLimit(concurrentReads)
	for i, id := range ids {
		if readings[i] = s.last[id]; readings[i].current(tokens, s.keys) {
			continue
		}
		group.Go(func() error {
			readings[i] = s.readPlacement(ctx, snapshot, tokens, id)
			return nil
		})
	}
	_ = group.Wait()

	for _, one := range readings {
		if errors.Is(one.err, layout.ErrLaterFormat) {
			return nil, fmt.Errorf("%w; until then it acts on no change in the store", one.err)
		}
	}
	var lasting error
	placements, next := make(map[string]*placement, len(ids)), make(map[string]reading, len(ids))
	for i, id := range ids {
		placements[id], next[id] = readings[i].placement, readings[i]
		if s.last[id].err != nil {
			lasting = cmp.Or(lasting, readings[i].err)
		}
	}
	s.last = next
	return placements, lasting
}

// indexedIDs picks the files that lie where an index would, under a name that a report and a label can bear.
func (s *source) indexedIDs(tokens map[string]string) []string {
	var ids []string
	for name := range tokens {
		id, isIndex := layout.IndexID(name)
		if _, known := s.last[id]; isIndex && (known || id != troth.StoreReportName && len(validation.IsDNS1123Label(id)) == 0) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

func (r reading) current(tokens map[string]string, keys keyring) bool {
	if tried := r.lockedWith; tried != nil && (tried.id != keys.id || tried.flaw != keys.flaw) {
		return false
	}
	for name, token := range r.tokens {
		if tokens[name] != token {
			return false
		}
	}
	return r.placement != nil && r.err == nil
}

func (s *source) readPlacement(ctx context.Context, snapshot store.Snapshot, tokens map[string]string, id string) reading {
	snapshot = withAllowance(snapshot, id)
	indexPath := layout.IndexPath(id)
	index, err := readIndex(ctx, snapshot, id)
	if err != nil {
		return reading{placement: newPlacement(layout.Index{ID: id}, nil, true, time.Now()), err: fmt.Errorf("cannot read %s: %w", indexPath, err)}
	}

	result := reading{tokens: map[string]string{indexPath: tokens[indexPath]}}
	// Files that do not match are kept too: an object that is moving here must not be pruned from where it was.
	files, mismatch := map[string][]byte{}, ""
	for _, file := range index.Files {
		at := index.StoredAt(file.Path)
		token, listed := tokens[at]
		if result.tokens[at] = token; listed {
			stored, err := snapshot.Read(ctx, at)
			if files[file.Path] = index.Content(stored); err != nil {
				result.err = cmp.Or(result.err, fmt.Errorf("cannot read %s: %w", at, err))
			}
		}
		if !listed || layout.FileHash(files[file.Path]) != file.SHA256 {
			mismatch = cmp.Or(mismatch, file.Path)
		}
	}
	if mismatch != "" && result.err == nil {
		log.FromContext(ctx).Info("A file does not match its index; leaving the placement alone until it does", "id", id, "file", mismatch)
	}
	if index.Removed {
		files = nil
	}
	decrypted, locked := s.keys.decrypt(files)
	if locked != nil {
		result.lockedWith = new(s.keys)
	}
	unsettled := mismatch != "" || result.err != nil
	if s.verbatim {
		result.placement = &placement{index: index, unsettled: unsettled, files: map[string]storedFile{}}
		for name, content := range files {
			result.files[name] = storedFile{content: content, secret: decrypted.Has(name)}
		}
	} else {
		result.placement = newPlacement(index, files, unsettled, time.Now(), s.edits()...)
	}
	if !s.observing || !errors.Is(locked, sops.ErrNoKey) {
		result.unparsed = cmp.Or(locked, result.unparsed)
	}
	return result
}

func readIndex(ctx context.Context, snapshot store.Snapshot, id string) (layout.Index, error) {
	content, err := snapshot.Read(ctx, layout.IndexPath(id))
	if err != nil {
		return layout.Index{}, err
	}
	index, err := layout.ParseIndex(content)
	if err == nil && index.ID != id {
		err = fmt.Errorf("it is the index of %q; remove the copy", index.ID)
	}
	return index, err
}

// edits leave the marks on what to keep for an observer, which reports ready only once the other tool has applied them.
func (s *source) edits() []func(*unstructured.Unstructured) {
	if s.observing {
		return nil
	}
	return []func(*unstructured.Unstructured){manifest.UnmarkKept}
}
