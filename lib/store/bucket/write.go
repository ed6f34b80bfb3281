package bucket

import (
	"context"
	"crypto/sha256"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/footprint"
	"github.com/troth-platform/troth/lib/store/internal/remote"
)

// Write uploads the Files of all changes, then their Markers, and then deletes
// what has to go. A change that the server refuses stops at that stage, and the others go on.
func (s *Store) Write(ctx context.Context, changes []store.Change) (store.Report, error) {
	b := &batch{store: s, changes: changes, results: make([]store.Result, len(changes)), existing: map[string]object{}, swept: map[string]bool{}}
	for i := range changes {
		b.results[i].Tokens = map[string]string{}
		b.note(changes[i])
	}
	for _, stage := range []func() []task{b.sweeps, b.listings, b.files, b.markers, b.deletions} {
		if err := b.run(ctx, stage()); err != nil {
			return store.Report{}, s.explain(err)
		}
	}

	anyRefused := false
	for i, change := range changes {
		if result := &b.results[i]; result.Err != nil {
			*result = store.Result{Err: s.explain(result.Err)}
			anyRefused = true
		} else {
			result.Revision = revisionOfChange(change, result.Tokens)
		}
	}
	if anyRefused {
		// A revoked key or a missing bucket is no fault of the changes.
		if err := s.Check(ctx); err != nil {
			return store.Report{}, err
		}
	}
	return store.Report{Results: b.results}, nil
}

// batch is one Write under way.
type batch struct {
	store   *Store
	changes []store.Change
	// index lets each object be written once, for the last change that decides it.
	index footprint.Index
	// areas has what each change has to list.
	areas [][]area
	// intact is true of the changes whose objects are still those of their Revision.
	intact []bool

	mu       sync.Mutex
	results  []store.Result
	existing map[string]object
	// swept has the top-level folders of which all that the changes touch has been listed.
	swept map[string]bool
}

// task is one request, or two, on behalf of a change.
type task struct {
	change int
	do     func(context.Context) error
}

// run does tasks in parallel. It records refusals, and stops at any other error.
func (b *batch) run(ctx context.Context, tasks []task) error {
	tasks = slices.DeleteFunc(tasks, func(t task) bool { return b.results[t.change].Err != nil })
	refusals := make([]error, len(tasks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(remote.Parallel)
	for i, t := range tasks {
		group.Go(func() error {
			err := t.do(ctx)
			if refused(err) {
				refusals[i] = err
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	for i, refusal := range refusals {
		if refusal != nil {
			b.results[tasks[i].change].Err = refusal
		}
	}
	return err
}

func (b *batch) files() (tasks []task) {
	for i, change := range b.changes {
		b.intact = append(b.intact, b.isIntact(change))
		tasks = append(tasks, b.uploads(i, change.Files)...)
	}
	return tasks
}

func (b *batch) markers() (tasks []task) {
	for i, change := range b.changes {
		tasks = append(tasks, b.uploads(i, change.Markers)...)
	}
	return tasks
}

func (b *batch) uploads(change int, files map[string][]byte) (tasks []task) {
	result := &b.results[change]
	for _, key := range slices.Sorted(maps.Keys(files)) {
		if b.index.Last(key) != change {
			result.Tokens[key] = "" // No object has this token, so the file is restored once the later change lets go.
			continue
		}
		if b.intact[change] {
			result.Tokens[key] = b.existing[key].etag
			b.store.memo.note(key, b.existing[key].etag, sha256.Sum256(files[key]))
			continue
		}
		tasks = append(tasks, task{change, func(ctx context.Context) error {
			etag, uploaded, err := b.ensure(ctx, key, files[key])
			b.mu.Lock()
			defer b.mu.Unlock()
			result.Tokens[key], result.Changed = tokenOf(etag), result.Changed || uploaded
			return err
		}})
	}
	return tasks
}

// ensure uploads a file unless the object has that content already.
func (b *batch) ensure(ctx context.Context, key string, content []byte) (etag string, uploaded bool, err error) {
	sum := sha256.Sum256(content)
	held, err := b.holds(ctx, key, len(content), sum)
	if etag = b.existing[key].etag; err == nil && !held {
		etag, err = b.store.put(ctx, key, content)
	}
	if err != nil {
		return "", false, err
	}
	b.store.memo.note(key, etag, sum)
	return etag, !held, nil
}

// holds downloads an object only if neither its size nor its ETag tells whether it has some content.
func (b *batch) holds(ctx context.Context, key string, size int, sum [sha256.Size]byte) (bool, error) {
	found, exists := b.existing[key]
	if !exists || found.size != int64(size) {
		return false, nil
	}
	if noted, known := b.store.memo.sumOf(key, found.etag); known {
		return noted == sum, nil
	}
	stored, err := b.store.get(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil && sha256.Sum256(stored) == sum, err
}

func (b *batch) deletions() (tasks []task) {
	for _, key := range slices.Sorted(maps.Keys(b.existing)) {
		change := b.index.Last(key)
		if change < 0 {
			continue
		}
		if _, wanted := b.results[change].Tokens[key]; !wanted {
			b.results[change].Changed = true
			tasks = append(tasks, task{change, func(ctx context.Context) error { return b.store.remove(ctx, key) }})
		}
	}
	return tasks
}
