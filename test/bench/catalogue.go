package main

import "context"

// scenario is one thing to measure.
type scenario struct {
	name, about string
	// size is the default, for which the targets are set.
	size int
	// pods is true of one that a sandbox cannot run.
	pods bool
	// needs are the scenarios that give its floors.
	needs []string
	run   func(context.Context, *trial) error
}

// The scenarios whose results are floors.
const (
	floorPush   = "floor/push"
	floorWrites = "floor/writes"
	floorJob    = "floor/job"
	// floorJobs is needed at the size of the scenario that needs it.
	floorJobs  = "floor/jobs"
	floorAlone = "latency/compose"
)

// catalogue is in the order of running. Floors come first. The large ones come last, since they leave the
// manager's memory and etcd larger, and together, since they share their requests.
func catalogue() []scenario {
	p, j, w, jobs := []string{floorPush}, []string{floorPush, floorJob}, []string{floorPush, floorWrites}, []string{floorJobs}
	return []scenario{
		{floorPush, "commits and pushes by the git command, one at a time", 9, false, nil, pushFloor},
		{floorWrites, "rounds of 200 writes to the API server", 3, false, nil, writesFloor},
		{floorJob, "bare Jobs, one at a time", 7, true, nil, jobFloor},
		{floorJobs, "bare Jobs at once", 100, true, nil, jobsFloor},
		{"latency/job", "requests one at a time, with a Job each", 7, true, j, latency(jobMode)},
		{"latency/warm", "the same on warm pods", 7, true, p, latency(warmMode)},
		{floorAlone, "the same with a composition", 7, false, p, latency(composeMode)},
		{"worker", "composed requests one at a time, until Ready on a sandbox's worker", 7, false, p, worker},
		{"burst/job", "requests at once on 10 Destinations, with a Job each", 100, true, jobs, burst(jobMode)},
		{"burst/warm", "the same on warm pods", 100, true, w, burst(warmMode)},
		{"burst/compose", "the same with a composition", 100, false, w, burst(composeMode)},
		{"delivery/fast", "ready-made Works at once on 10 Destinations", 200, false, w, delivery(false)},
		{"delivery/slow", "the same, with --push-delay added to each push", 200, false, w, delivery(true)},
		{"fanout", "Destinations that all get one Work", 100, false, w, fanout},
		{"upgrade/job", "requests whose Promise gets a new version, with a Job each", 100, true, jobs, upgrade(jobMode)},
		{"upgrade/warm", "the same on warm pods", 1000, true, w, upgrade(warmMode)},
		{"scale", "composed requests at once, 20 to a Destination, against a tenth as many", 10000, false, w, scale},
		{"restart", "composed requests under a manager that restarts", 10000, false, []string{floorPush, floorAlone}, restart},
		{"upgrade/compose", "composed requests whose Promise gets a new version", 10000, false, w, upgrade(composeMode)},
	}
}
