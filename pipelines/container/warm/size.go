package warm

import (
	"slices"
	"time"

	"github.com/troth-platform/troth/pipelines"
)

// drainWithin is about as long as a pod takes to start. A queue that is worked off sooner gains nothing from another.
const drainWithin = 2 * time.Second

// load is what a pool has to do.
type load struct {
	// waiting counts the queue, and running the pods that will soon take from it.
	waiting, running int
	// occupied counts the pods that will not: their runs are slow or between tries, or are their last.
	occupied int
	// runTime is what a run is expected to take, or 0 if nothing is known.
	runTime time.Duration
}

// wanted is how many pods to have, if there are fewer. A pod that is too many ends by being idle.
func (l load) wanted(maxPods int) int {
	if l.waiting == 0 {
		return 0
	}
	runs := l.waiting + l.running
	needed := int((time.Duration(runs)*l.runTime + drainWithin - 1) / drainWithin)
	return min(l.occupied+min(max(needed, 1), runs), maxPods)
}

// retained reports whether a Promise still has a revision.
func retained(revision, current pipelines.Revision, versions []string) bool {
	if revision.Version == current.Version {
		return revision == current
	}
	return slices.Contains(versions, revision.Version)
}

// timing holds the waits that a pool makes when something is wrong.
type timing struct {
	// firstPause comes before a retry, and doubles up to longestPause, as in a Job.
	firstPause, longestPause time.Duration
	// firstRespite comes before another pod when one could not be made or start, and doubles up to longestRespite.
	firstRespite, longestRespite time.Duration
	// absence is how long a pod may run without a connection, or take to end, before it is deleted.
	// A new leader waits as long for the pods that it finds to say what they hold.
	absence time.Duration
	// turn is how long a result may hold up its pod's link while it waits for room in the manager.
	turn time.Duration
	// unstored is how long results may keep a pod from the runs that wait for it.
	unstored time.Duration
	// claim is how long a pod keeps a run for which no owner asks a new leader.
	claim time.Duration
	// life is the age from which a pod gets no more runs.
	life time.Duration
}

const (
	firstPause   = 10 * time.Second
	longestPause = 5 * time.Minute
	absenceLimit = 30 * time.Second
	podLife      = time.Hour
	turnLimit    = time.Second
)

var usualTiming = timing{
	firstPause: firstPause, longestPause: longestPause, firstRespite: 500 * time.Millisecond, longestRespite: 30 * time.Second,
	absence: absenceLimit, turn: turnLimit, unstored: storeTimeout, claim: time.Minute, life: podLife,
}

// backoff is the wait after a number of failures. There is none before the first.
func backoff(failures int, first, longest time.Duration) time.Duration {
	if failures < 1 {
		return 0
	}
	const enough = 20
	return min(first<<min(failures-1, enough), longest)
}
