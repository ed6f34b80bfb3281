package manager

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
)

// Go lets garbage grow to the size of the live heap. That is more than a large cache needs, and has a small one collected too often in a burst.
const (
	garbageAllowance           = 64 << 20
	minGCPercent, maxGCPercent = 50, 200
)

// LimitMemory has Go aim below the container's limit, so that large outputs are collected before they could reach it.
func LimitMemory() {
	if limit, err := strconv.ParseInt(os.Getenv("TROTH_MEMORY_LIMIT"), 10, 64); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 4 * 3)
	}
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
}

// paceCollector calls itself again after the next collection, which frees the object that it makes.
func paceCollector() {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(gcPercent(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*int), func(struct{}) { paceCollector() }, struct{}{})
}

func gcPercent(live uint64) int {
	return int(min(max(100*garbageAllowance/max(live, 1), minGCPercent), maxGCPercent)) //nolint:gosec // It is at most maxGCPercent.
}
