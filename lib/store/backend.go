package store

import "context"

// Backend is one kind of store, as a Writer uses it. A Writer makes one call at a time.
//
// Errors hold no credentials, and read the same for as long as their cause lasts.
type Backend interface {
	// Check fails if the store cannot be written. It writes nothing.
	Check(ctx context.Context) error
	// Write applies valid changes in order. After an error, any part of them may have been written.
	Write(ctx context.Context, changes []Change) (Report, error)
	// List gives the token of each of files that exists, and of every file below dirs.
	List(ctx context.Context, dirs, files []string) (map[string]string, error)
}

// Report is what came of a Write.
type Report struct {
	// Results has one entry for each change.
	Results []Result
	// Foreign is true if someone else is known to have written since the last Write or List.
	Foreign bool
}

// Result is what came of one change in a Write.
type Result struct {
	// Err is why this change alone was refused.
	Err      error
	Revision string
	Changed  bool
	// Tokens maps the change's Files and Markers to what List gives while they are intact.
	Tokens map[string]string
}
