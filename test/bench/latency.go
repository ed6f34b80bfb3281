package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fluxcd/pkg/apis/meta"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/bench/internal/report"
)

// oneByOne makes requests, each once the last has reached every tally, and gives their times for each tally.
func (b batch) oneByOne(ctx context.Context, count int, tallies ...*tally) ([][]time.Duration, error) {
	rest := shortRest
	if b.mode == jobMode {
		rest = podRest
	}
	times := make([][]time.Duration, len(tallies))
	for i, request := range b.requests(count) {
		started := time.Now()
		if err := b.post(ctx, b.items(), request); err != nil {
			return nil, err
		}
		reached, err := since(ctx, started, i+1, tallies...)
		if err != nil {
			return nil, err
		}
		for j := range tallies {
			times[j] = append(times[j], reached[j])
		}
		if err := pause(ctx, rest); err != nil {
			return nil, err
		}
	}
	return times, nil
}

// since gives the time from started until each tally had count members.
// It waits for the last first, since a tally of objects can tell why they are late.
func since(ctx context.Context, started time.Time, count int, tallies ...*tally) ([]time.Duration, error) {
	times := make([]time.Duration, len(tallies))
	for i, t := range slices.Backward(tallies) {
		reached, err := t.await(ctx, count)
		if err != nil {
			return nil, err
		}
		times[i] = reached.Sub(started)
	}
	return times, nil
}

// latencies times a first request and count more.
func (b batch) latencies(ctx context.Context, count int) (inGit, reconciled []time.Duration, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done, err := b.followReconciled(ctx)
	if err != nil {
		return nil, nil, err
	}
	times, err := b.oneByOne(ctx, count+1, b.remote.expect(), done)
	if err != nil {
		return nil, nil, err
	}
	return times[0], times[1], nil
}

func latency(m mode) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		p, err := t.newPromise(ctx, m, 1)
		if err != nil {
			return err
		}
		var inGit, reconciled []time.Duration
		c, err := t.measure(ctx, p.site, t.String(), func() (err error) {
			inGit, reconciled, err = p.batch("single").latencies(ctx, t.size)
			return err
		})
		if err != nil {
			return err
		}
		floor, limit := t.p(), 1.5
		if m == jobMode {
			floor, limit = t.j(), 1.6
		}
		t.Time("in Git, the first", inGit[0]).Against(floor)
		written := t.Time("in Git", inGit[1:]...).Against(floor).AtMost(limit)
		done := t.Time("Reconciled", reconciled[1:]...).Against(floor)
		switch m {
		case jobMode:
			done.AtMost(2)
		case composeMode:
			t.alone.inGit, t.alone.reconciled = report.Floor{Name: "empty", Value: written.Value}, report.Floor{Name: "empty", Value: done.Value}
		}
		t.addCost(c, t.size+1, "a request")
		return p.checkMode(c)
	}
}

// worker uses the sandbox's own store and agent, so nothing of the path is the benchmark's.
func worker(ctx context.Context, t *trial) (err error) {
	sandbox := t.platform
	if !sandbox.sandbox {
		if err := t.clear(ctx); err != nil {
			return err
		}
		undone := len(t.undo)
		// It would take CPU from the scenarios that follow.
		defer func() { err = errors.Join(err, t.unwind(ctx, undone)) }()
		if sandbox, err = t.startSandbox(ctx); err != nil {
			return err
		}
	}
	s, err := t.newSite(ctx, sandbox, 0)
	if err != nil {
		return err
	}
	p, err := s.addPromise(ctx, composeMode, map[string]string{"environment": "dev"})
	if err != nil {
		return err
	}
	requests := p.batch("single")
	healthy, err := s.follow(ctx, requests.query("requests that are healthy on a worker"), func(o *object) bool {
		return holds(meta.ReadyCondition)(o) && o.condition(meta.ReadyCondition).Reason == string(api.DeliveryHealthy)
	})
	if err != nil {
		return err
	}
	var times [][]time.Duration
	c, err := t.measure(ctx, s, t.String(), func() (err error) {
		times, err = requests.oneByOne(ctx, t.size+1, healthy)
		return err
	})
	if err != nil {
		return err
	}
	t.Time("Ready, the first", times[0][0]).Against(t.p())
	t.Time("Ready", times[0][1:]...).Against(t.p()).AtMost(5)
	t.Add("API writes a request", c.calls.Writes()/float64(t.size+1), report.Count)
	t.SetCalls(c.calls, t.size+1)
	return nil
}
