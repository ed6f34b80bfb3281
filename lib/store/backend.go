package store

import "context"

// Backend is one kind of store, as a Writer uses it. A Writer makes one call at a time, but may write during a Survey.
//
// Errors hold no credentials, and read the same for as long as their cause lasts.
type Backend interface {
	// Check fails if the store cannot be written. It writes nothing.
	Check(ctx context.Context) error
	// Write applies valid changes in order. After an error, any part of them may have been written.
	Write(ctx context.Context, changes []Change) (Report, error)
	// Survey finds out what has become of the files that were written, as of the last Check or Write or later.
	// A store that cannot tell what has changed lists the folders and files that claimed gives.
	Survey(ctx context.Context, claimed func() (dirs, files []string)) (Survey, error)
}

// Survey is what a Backend found.
type Survey struct {
	// Tokens maps files to a token that changes with their content, and is empty for one that has gone.
	Tokens map[string]string
	// Incremental means that Tokens has just the files that anyone has changed since the last Survey.
	Incremental bool
}

// Report is what came of a Write.
type Report struct {
	// Results has one entry for each change.
	Results []Result
	// Foreign is true if someone else is known to have written since the last Write or Survey.
	Foreign bool
}

// Result is what came of one change in a Write.
type Result struct {
	// Err is why this change alone was refused.
	Err      error
	Revision string
	Changed  bool
	// Tokens maps the change's Files and Markers to what a Survey gives while they are intact.
	Tokens map[string]string
}
