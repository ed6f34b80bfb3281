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

// measure visits each distinct folder once, and stops at the limits.
func measure(folder *node, known map[*node]extent) (extent, error) {
	if total, measured := known[folder]; measured || !folder.isDir() {
		return total, nil
	}
	var total extent
	for name, child := range folder.children {
		below, err := measure(child, known)
		if err != nil {
			return extent{}, err
		}
		total.entries += 1 + below.entries
		total.pathBytes += int64(1+len(name))*(1+below.entries) + below.pathBytes
		if total.entries > maxEntries || total.pathBytes > maxPathsBytes {
			return extent{}, errTooManyFiles
		}
	}
	known[folder] = total
	return total, nil
}
