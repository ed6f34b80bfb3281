package bucket

import (
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/troth-platform/troth/lib/store"
	"github.com/troth-platform/troth/lib/store/internal/footprint"
)

const (
	// minSwept is how many listings one of their common folder has to save.
	minSwept = 8
	// keysPerListing is how many keys of others are worth reading to save one.
	keysPerListing = 8
)

func topOf(path string) string {
	top, _, _ := strings.Cut(path, "/")
	return top
}

// note takes in the paths that the next change decides.
func (b *batch) note(change store.Change) {
	files := slices.AppendSeq(slices.Clone(change.Absent), maps.Keys(change.Content()))
	b.index.Add(change.Dirs, files)
	var own footprint.Index
	own.Add(change.Dirs, files)
	b.areas = append(b.areas, areasOf(own.Exact()))
}

// sweeps lists whole the folders of which the batch touches a good part, as after a restart.
func (b *batch) sweeps() (tasks []task) {
	needed := map[string]int{}
	for _, where := range slices.Concat(b.areas...) {
		if where.isDir || strings.Contains(where.path, "/") {
			needed[topOf(where.path)]++
		}
	}
	dirs, _ := b.index.Around()
	for _, dir := range dirs {
		if count := needed[topOf(dir)]; count >= minSwept {
			tasks = append(tasks, task{do: func(ctx context.Context) error {
				objects, err := b.store.list(ctx, area{path: dir, isDir: true, most: count * keysPerListing})
				// The listings for each change then find whose fault a refusal is.
				if errors.Is(err, errNotWorthIt) || refused(err) {
					return nil
				}
				b.mu.Lock()
				defer b.mu.Unlock()
				maps.Copy(b.existing, objects)
				b.swept[topOf(dir)] = true
				return err
			}})
		}
	}
	return tasks
}

// listings lists what the sweeps did not.
func (b *batch) listings() (tasks []task) {
	for i, areas := range b.areas {
		for _, where := range areas {
			if top := topOf(where.path); b.swept[top] && (where.isDir || where.path != top) {
				continue
			}
			tasks = append(tasks, task{i, func(ctx context.Context) error {
				objects, err := b.store.list(ctx, where)
				b.mu.Lock()
				defer b.mu.Unlock()
				maps.Copy(b.existing, objects)
				return err
			}})
		}
	}
	return tasks
}

// revisionOfChange covers the content as well as the ETags, and so records that these ETags stood for this content.
func revisionOfChange(change store.Change, etags map[string]string) string {
	facts := make(map[string]string, len(etags))
	for key, content := range change.Content() {
		sum := sha256.Sum256(content)
		facts[key] = string(sum[:]) + etags[key]
	}
	return revisionOf(facts)
}

// isIntact tells whether a change's objects are still as an earlier write of the same content left them.
func (b *batch) isIntact(change store.Change) bool {
	if change.Revision == "" {
		return false
	}
	etags := map[string]string{}
	for key := range change.Content() {
		if etags[key] = b.existing[key].etag; etags[key] == "" {
			return false
		}
	}
	return revisionOfChange(change, etags) == change.Revision
}
