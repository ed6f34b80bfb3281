package rollout

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/controllers/internal/loop"
)

const (
	defaultDeadline = 10 * time.Minute
	// maxIssues bounds each list in the status, and maxIssueBytes each cause.
	maxIssues     = 20
	maxIssueBytes = 512
	// waitingRecheck is how often a rollout looks at what it has passed over, since not every recovery wakes it.
	waitingRecheck = 30 * time.Second
)

var defaultBatchSize = intstr.FromString("25%")

// The kinds of members, in the order in which a wave moves them.
const (
	Destination = "Destination"
	Request     = "Request"
)

// Member is a request or a Destination that a rollout is for.
type Member struct {
	Kind, Name string
	// Wave is an index into the policy's waves, or their number if none selects it.
	Wave int
	// Admitted is when this rollout let it move. Arrived is true if it has started at the target, also without that.
	Admitted time.Time
	Arrived  bool
	// Ready is its verdict, which is about the target only once it has arrived, and Since is when that last changed.
	Ready loop.Verdict
	Since time.Time
	// Stray is true if an earlier rollout left it at a version that did not pass. It moves first.
	Stray bool
	// Ailing is true if it was failing before it was admitted, so that its failure says nothing of the target. A stray brings that along.
	Ailing bool
	// Blocked is true while it cannot move.
	Blocked bool
}

// Seen is what a plan goes by, beside the status.
type Seen struct {
	Policy  *api.Rollout
	Members []Member
	// Prepared is true once the Promise's own workflow is done, and it serves requests. Until then only Destinations move.
	Prepared bool
	// Restoring is how much longer members may still come back from a backup.
	Restoring time.Duration
	Now       time.Time
}

// Step is what to do once the status is saved.
type Step struct {
	// Batch is to be admitted.
	Batch []Member
	// After is when to look again, or 0.
	After time.Duration
}

// census sorts the members by how they fare.
type census struct {
	pending, underWay, failed, passedOver, ready []Member
	// admitted is when the last batch began, and due is when the first that is under way is late.
	admitted, due time.Time
}

// Plan brings a status up to date, and chooses the next batch if it is time for one.
func Plan(status *api.RolloutStatus, seen Seen) Step {
	if status.Phase == api.RolloutComplete {
		return Step{}
	}
	policy := *seen.Policy
	if status.Undoing() {
		// Going back is urgent, and the version is known.
		policy.Paused, policy.MinReadySeconds, policy.MaxFailures, seen.Restoring = false, 0, new(intstr.FromInt32(math.MaxInt32)), 0
	}
	c := take(status, &policy, seen)
	status.Requests, status.Destinations = c.count(Request, seen.Members), c.count(Destination, seen.Members)
	status.Failures, status.PassedOver = issues(c.failed), issues(c.passedOver)
	status.Phase, status.Wave = api.RolloutProgressing, ""
	if open := slices.Concat(c.underWay, c.failed, c.pending); len(open) > 0 && open[0].Wave < len(policy.Waves) {
		status.Wave = policy.Waves[open[0].Wave].Name
	}
	say := func(phase api.RolloutPhase, format string, args ...any) {
		status.Phase, status.Message = phase, progress(status)+fmt.Sprintf(format, args...)
	}
	var untilDue time.Duration
	if len(c.underWay) > 0 {
		untilDue = c.due.Sub(seen.Now)
	}
	allowed := scale(policy.MaxFailures, intstr.FromInt32(0), int(max(status.Requests.Total, status.Destinations.Total)), false)
	switch soaked := c.soak(status, &policy, len(c.failed) > allowed, seen.Now); {
	case len(c.failed) > allowed:
		var rest string
		if len(c.underWay) > 0 {
			rest = fmt.Sprintf(", with %d still under way", len(c.underWay))
		}
		say(api.RolloutHalted, "Halted, since %d failed and %d may%s. %s", len(c.failed), allowed, rest, describe(c.failed[0]))
		return Step{After: untilDue}
	case policy.Paused && len(c.pending) > 0:
		say(api.RolloutPaused, "Paused")
		return Step{After: untilDue}
	case len(c.underWay) > 0:
		say(api.RolloutProgressing, "Waiting for %d to get ready. %s", len(c.underWay), describe(c.underWay[0]))
		return Step{After: untilDue}
	case seen.Restoring > 0:
		say(api.RolloutProgressing, "The Promise comes from a backup, and waits for the rest of that, since what is missing may have failed")
		return Step{After: seen.Restoring}
	case soaked.After(seen.Now):
		say(api.RolloutProgressing, "Soaking until %s", soaked.UTC().Format(time.RFC3339))
		return Step{After: soaked.Sub(seen.Now)}
	case !seen.Prepared && (len(c.pending) == 0 || c.pending[0].Kind != Destination):
		say(api.RolloutProgressing, "Waiting for the Promise to become available")
		return Step{}
	case len(c.pending) == 0:
		left := slices.Concat(c.failed, c.passedOver)
		if status.Proven = status.Proven || status.Requests.Ready > 0 || status.Requests.Total == 0 && len(c.ready) > 0 || len(left) == 0; len(left) > 0 {
			say(api.RolloutWaiting, "Waiting for %d that cannot move or are not healthy. %s", len(left), describe(left[0]))
			return Step{After: waitingRecheck}
		}
		status.Phase, status.Message, status.Admitted, status.SoakingSince = api.RolloutComplete, completion(status), nil, nil
		return Step{}
	}
	if unproven := c.unprovenBefore(c.pending[0].Wave); unproven != nil && !status.Proven && !c.pending[0].Stray {
		say(api.RolloutWaiting, "Nothing in the wave %s is ready at the target, so later ones wait. %s", policy.Waves[unproven.Wave].Name, describe(*unproven))
		return Step{After: waitingRecheck}
	}
	first, total := c.pending[0], status.Requests.Total
	if first.Kind == Destination {
		total = status.Destinations.Total
	}
	batch := slices.DeleteFunc(c.pending, func(m Member) bool { return m.Kind != first.Kind || m.Wave != first.Wave || m.Stray != first.Stray })
	batch = batch[:min(len(batch), max(scale(policy.BatchSize, defaultBatchSize, int(total), true), 1))]
	say(api.RolloutProgressing, "Starting a batch of %d", len(batch))
	return Step{Batch: batch}
}

// soak gives when the last batch will have soaked. The time runs on through a passing change, such as a periodic run.
func (c census) soak(status *api.RolloutStatus, policy *api.Rollout, halted bool, now time.Time) time.Time {
	if since := status.SoakingSince; halted || policy.MinReadySeconds == 0 || since != nil && !since.After(c.admitted) {
		status.SoakingSince = nil
	}
	if status.SoakingSince == nil && !halted && policy.MinReadySeconds > 0 && len(c.underWay) == 0 && !c.admitted.IsZero() {
		status.SoakingSince = new(metav1.NewTime(now.Add(time.Second)).Rfc3339Copy())
	}
	if status.SoakingSince == nil {
		return time.Time{}
	}
	return status.SoakingSince.Add(time.Duration(policy.MinReadySeconds) * time.Second)
}

func scale(given *intstr.IntOrString, otherwise intstr.IntOrString, total int, roundUp bool) int {
	// The CRD has checked its form.
	scaled, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(given, otherwise), total, roundUp)
	return scaled
}

func take(status *api.RolloutStatus, policy *api.Rollout, seen Seen) (c census) {
	deadline := cmp.Or(time.Duration(policy.ProgressDeadlineSeconds)*time.Second, defaultDeadline)
	for _, m := range slices.SortedFunc(slices.Values(seen.Members), byName) {
		admitted, failing := !m.Admitted.IsZero(), m.Ready.Status == metav1.ConditionFalse
		if c.admitted = later(c.admitted, m.Admitted); !m.Arrived && admitted && !m.Blocked {
			m.Ready, m.Since, failing = loop.Unknown("", "It has yet to start at the target"), m.Admitted, false
		}
		// Stored times have lost their fraction of a second.
		since := later(m.Since, m.Admitted).Add(time.Second)
		late := !m.Ready.Holds() && !seen.Now.Before(since.Add(deadline))
		switch {
		case m.Arrived && m.Ready.Holds():
			c.ready = append(c.ready, m)
		case m.Blocked:
			c.passedOver = append(c.passedOver, m)
		case !admitted && !m.Arrived:
			// What has failed since the start may have been broken by the target's dependencies.
			before := m.Kind == Destination || !m.Since.After(status.StartedAt.Time)
			m.Ailing = (failing || late) && (m.Stray && m.Ailing || !m.Stray && before)
			c.pending = append(c.pending, m)
		// What had the target anyway is no test of it.
		case !admitted && (status.Proven || m.Kind == Destination), m.Ailing && (failing || late):
			c.passedOver = append(c.passedOver, m)
		case failing || late:
			if !failing {
				m.Ready.Message = fmt.Sprintf("It was not ready within %s: %s", deadline, m.Ready.Message)
			}
			c.failed = append(c.failed, m)
		default:
			if c.underWay = append(c.underWay, m); c.due.IsZero() || since.Add(deadline).Before(c.due) {
				c.due = since.Add(deadline)
			}
		}
	}
	slices.SortStableFunc(c.pending, func(a, b Member) int {
		return cmp.Or(trueFirst(a.Stray, b.Stray), cmp.Compare(a.Wave, b.Wave), cmp.Compare(a.Kind, b.Kind),
			trueFirst(a.goesEarly(), b.goesEarly()), trueFirst(b.Ailing, a.Ailing))
	})
	return c
}

// goesEarly is true of those that are the best test of a version, and of those that an earlier one has broken.
func (m Member) goesEarly() bool { return m.Ready.Holds() != m.Stray }

func byName(a, b Member) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) }

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// unprovenBefore gives a member of an earlier wave in which nothing of its kind is ready at the target, or nil.
func (c census) unprovenBefore(wave int) *Member {
	for _, m := range slices.Concat(c.failed, c.passedOver) {
		if m.Wave < wave && !slices.ContainsFunc(c.ready, func(other Member) bool { return other.Wave == m.Wave && other.Kind == m.Kind }) {
			return &m
		}
	}
	return nil
}
