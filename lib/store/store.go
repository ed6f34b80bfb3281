// Package store writes and reads the state stores that workers pull from.
//
// A Writer gathers the changes of many owners into few writes, retries them, and
// notices when someone else disturbs what it wrote. The packages git and bucket
// provide the two kinds of store. All paths are slash-separated, clean, and
// relative to the root of the repository or bucket.
package store

import "context"

// Change is everything that one owner wants the store to hold. Writing it twice changes nothing.
type Change struct {
	// Dirs are folders that the owner has to itself: whatever Files does not list is removed from them.
	Dirs []string
	// Files must hold exactly this content.
	Files map[string][]byte
	// Markers are files that announce the rest. Where a write is not atomic they
	// are uploaded after Files, and before anything is removed.
	Markers map[string][]byte
	// Absent are files that must not exist.
	Absent []string
	// Summary is this change's line in the commit message.
	Summary string
	// Revision, if set, is that of an earlier Outcome of this owner's. By it a bucket may know the files without downloading them.
	Revision string
}

// Outcome is the state of an owner's latest Change.
type Outcome struct {
	// Written is true once the store holds the change.
	Written bool
	// Revision is that of the write which took the change in.
	Revision string
	// Changed is false when the store already held the change.
	Changed bool
	// Disturbed is true from when the owner's files are found changed by someone else until they are written again.
	Disturbed bool
	// Err is why the last attempt failed. It holds no credentials.
	Err error
}

// Health is what a Writer knows of its store.
type Health struct {
	// Checked is false until the first attempt to reach the store has ended.
	Checked bool
	// Err is nil when the store can be written. It holds no credentials.
	Err error
}

// Reader gives an agent its Destination's files.
type Reader interface {
	// Snapshot lists the files below dir, or the whole store if dir is empty. It
	// fails rather than give a partial list.
	Snapshot(ctx context.Context, dir string) (Snapshot, error)
}

// Snapshot is the content of one folder. It stays readable after later snapshots are taken.
type Snapshot interface {
	// Revision changes whenever the folder's content does.
	Revision() string
	// Files maps each path, relative to the folder, to a token that changes with its content.
	// The map must not be modified.
	Files() map[string]string
	// Read gives a listed file. From a bucket it may be newer than the list, or have
	// gone, which is fs.ErrNotExist.
	Read(ctx context.Context, path string) ([]byte, error)
}
