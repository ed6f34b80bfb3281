package git

import "fmt"

// A tree may list one folder many times, so a few objects can stand for any number of files.
const (
	maxEntries = 1_000_000
	// maxPathsBytes bounds their paths together.
	maxPathsBytes = 256 << 20
)

var errTooManyFiles = fmt.Errorf("the branch holds more than %d files and folders, or %d MiB of paths; give the state store a branch of its own",
	maxEntries, maxPathsBytes>>20)

// extent is what walking a folder would meet.
type extent struct{ entries, pathBytes int64 }

func (e extent) tooLarge() bool { return e.entries > maxEntries || e.pathBytes > maxPathsBytes }

// measure adds up the extents of a folder's entries, and stops at the limits.
func measure(entries []entry) (total extent) {
	for _, e := range entries {
		below := e.node.extent
		total.entries += 1 + below.entries
		if total.pathBytes += int64(1+len(e.name))*(1+below.entries) + below.pathBytes; total.tooLarge() {
			break
		}
	}
	return total
}
