package main

import (
	"context"
	"time"

	"github.com/troth-platform/troth/test/bench/internal/report"
)

const burstDestinations = 10

// rush is how long many requests took together.
type rush struct {
	cost
	submitted, inGit, reconciled time.Duration
}

// rush makes count requests at once.
func (t *trial) rush(ctx context.Context, p *promise, count int) (r rush, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	all := p.batch(fleetBatch)
	requests := all.requests(count)
	done, err := all.followReconciled(ctx)
	if err != nil {
		return r, err
	}
	r.cost, err = t.measure(ctx, p.site, step{t.scenario, count}.String(), func() error {
		files, started := p.remote.expect(), time.Now()
		if err := p.post(ctx, p.items(), requests...); err != nil {
			return err
		}
		r.submitted = time.Since(started)
		times, err := since(ctx, started, count, files, done)
		if err == nil {
			r.inGit, r.reconciled = times[0], times[1]
		}
		return err
	})
	return r, err
}

// bulkFloor is the floor for the pipelines of as many requests as the scenario has.
func (t *trial) bulkFloor(m mode) report.Floor {
	if m == jobMode {
		return t.allJobs(t.size)
	}
	return t.w()
}

func burst(m mode) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		p, err := t.newPromise(ctx, m, burstDestinations)
		if err != nil {
			return err
		}
		r, err := t.rush(ctx, p, t.size)
		if err != nil {
			return err
		}
		ratio, writes := 12.0, 20.0
		if m == jobMode {
			ratio, writes = 1.9, 45
		}
		t.Time("submitted", r.submitted)
		t.target(t.Time("in Git", r.inGit).Against(t.bulkFloor(m)), ratio)
		t.Time("Reconciled", r.reconciled).Against(t.bulkFloor(m))
		t.target(t.addCost(r.cost, t.size, "a request").writes, writes)
		return p.checkMode(r.cost)
	}
}
