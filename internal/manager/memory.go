package manager

import (
	"os"
	"runtime/debug"
	"strconv"
)

// LimitMemory has Go aim below the container's limit, so that large outputs are collected before they could reach it.
func LimitMemory() {
	if limit, err := strconv.ParseInt(os.Getenv("TROTH_MEMORY_LIMIT"), 10, 64); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 4 * 3)
	}
}
