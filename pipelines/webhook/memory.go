package webhook

import (
	"crypto/sha256"
	"errors"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"github.com/troth-platform/troth/pipelines"
)

const (
	firstRetry, longestRetry = 500 * time.Millisecond, time.Minute
	// A hook whose status differs each time would otherwise be called without pause.
	callInterval, callBurst = 200 * time.Millisecond, 20
	longestResync           = 30 * 24 * time.Hour
	// maxRepeats ends the offers of a reply that can never be stored, so that a corrected hook is heard.
	maxRepeats = 5
)

// occasion changes whenever a hook has to be heard again before its step counts as done.
type occasion struct {
	run        string
	generation int64
	deleting   bool
}

// memory spares calls that would tell a hook nothing new. Losing it costs one more call.
type memory struct {
	uid     types.UID
	limiter *rate.Limiter

	// heard is the occasion of the last reply, and asked the digest of its request.
	heard     occasion
	asked     [sha256.Size]byte
	finalized bool
	// due is when to call whatever has changed, or zero.
	due time.Time
	// patience is the last pause before a finalize hook was asked again.
	patience time.Duration

	// unsaved is the last reply until it is stored.
	unsaved *pipelines.Evaluation
	repeats int

	setback setback
	related customization
	// tagged has the last reply of each hook that uses ETags.
	tagged map[hookRole]taggedReply
}

// setback is a run of failed calls.
type setback struct {
	occasion occasion
	err      error
	pause    time.Duration
	until    time.Time
	// imposed is true if the hook chose the pause, which then outlasts the occasion.
	imposed bool
}

func newMemory(uid types.UID) *memory {
	return &memory{uid: uid, limiter: rate.NewLimiter(rate.Every(callInterval), callBurst), tagged: map[hookRole]taggedReply{}}
}

// pausing repeats the last failure until it is time to try again.
func (m *memory) pausing(at occasion, now time.Time) error {
	if s := m.setback; now.Before(s.until) && (s.imposed || s.occasion == at) {
		return &pipelines.TransientError{Err: s.err, After: s.until.Sub(now)}
	}
	return nil
}

func nextPause(last time.Duration) time.Duration { return min(max(2*last, firstRetry), longestRetry) }

func (m *memory) failed(err error, at occasion, now time.Time) error {
	next := setback{occasion: at, err: err, pause: firstRetry}
	if m.setback.occasion == at {
		next.pause = nextPause(m.setback.pause)
	}
	next.until = now.Add(next.pause)
	if refusal, refused := errors.AsType[*refusalError](err); refused && refusal.retryAfter > 0 {
		next.until, next.imposed = now.Add(refusal.retryAfter), true
	}
	m.setback = next
	return m.pausing(at, now)
}

// schedule asks for a call after this many seconds, unless an earlier one is still to come.
func (m *memory) schedule(seconds float64, now time.Time) {
	if seconds <= 0 {
		return
	}
	due := now.Add(max(time.Duration(min(seconds, longestResync.Seconds())*float64(time.Second)), callInterval))
	if m.due.IsZero() || due.Before(m.due) {
		m.due = due
	}
}

func (m *memory) isDue(now time.Time) bool { return !m.due.IsZero() && !now.Before(m.due) }

// untilDue is 0 only if no call is to come.
func (m *memory) untilDue(now time.Time) time.Duration {
	if m.due.IsZero() {
		return 0
	}
	return max(m.due.Sub(now), 1)
}

// offer keeps a reply until it is stored.
func (m *memory) offer(reply *pipelines.Evaluation) *pipelines.Evaluation {
	reply.Stored = func() { m.unsaved = nil }
	m.unsaved, m.repeats = reply, 0
	return reply
}

// repeat gives the reply that was not stored, if any. Calling again in its place would hide from the hook what it has said.
func (m *memory) repeat(at occasion) *pipelines.Evaluation {
	if m.unsaved == nil {
		return nil
	}
	if m.repeats++; m.repeats > maxRepeats {
		m.unsaved, m.heard = nil, occasion{}
		return nil
	}
	again := *m.unsaved
	if again.Again = time.Nanosecond; m.heard != at {
		again.Waiting, again.Finalized = awaitingCall, false
	}
	return &again
}
