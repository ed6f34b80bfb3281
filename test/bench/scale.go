package main

import (
	"context"
	"fmt"
	"time"

	api "github.com/troth-platform/troth/api/platform/v1alpha1"
	"github.com/troth-platform/troth/test/bench/internal/report"
)

const (
	requestsPerDestination = 20
	// scaleFactor is how much larger the large fleet is than the small.
	scaleFactor = 10
	fleetBatch  = "many"
)

// newFleet gives a Promise that is about to get count requests.
func (t *trial) newFleet(ctx context.Context, m mode, count int) (*promise, error) {
	destinations := max(1, count/requestsPerDestination)
	p, err := t.newPromise(ctx, m, destinations)
	if err != nil {
		return nil, err
	}
	say("Making %d requests on %d Destinations", count, destinations)
	p.size, p.fleet = count, p
	return p, nil
}

func (t *trial) grow(ctx context.Context, count int) (rush, error) {
	p, err := t.newFleet(ctx, composeMode, count)
	if err != nil {
		return rush{}, err
	}
	return t.rush(ctx, p, count)
}

// fleet gives a Promise with the scenario's number of settled requests. It is the last scenario's, if that will do.
func (t *trial) fleet(ctx context.Context, m mode) (*promise, error) {
	if s := t.standing; s != nil && s.fleet != nil && s.fleet.mode == m && s.fleet.size == t.size {
		return s.fleet, nil
	}
	p, err := t.newFleet(ctx, m, t.size)
	if err != nil {
		return nil, err
	}
	return p, p.batch(fleetBatch).fill(ctx, t.size)
}

func scale(ctx context.Context, t *trial) error {
	few := t.size / scaleFactor
	if few == 0 {
		return fmt.Errorf("the size must be at least %d", scaleFactor)
	}
	small, err := t.grow(ctx, few)
	if err != nil {
		return err
	}
	name := fmt.Sprint(few, " requests")
	inGit := t.Time(name+": in Git", small.inGit).Against(t.w())
	reconciled := t.Time(name+": Reconciled", small.reconciled).Against(t.w())
	t.Add(name+": API writes a request", small.calls.Writes()/float64(few), report.Count)
	t.Add(name+": pushes", small.pushes, report.Count)
	t.Add(name+": manager's CPU", small.managerCPU, report.Seconds)
	t.Add(name+": manager's peak memory", small.peakMemory, report.Mebibytes)

	large, err := t.grow(ctx, t.size)
	if err != nil {
		return err
	}
	t.Time("submitted", large.submitted)
	t.target(t.Time("in Git", large.inGit).Against(report.Floor{Name: name, Value: inGit.Value}), 12)
	t.target(t.Time("Reconciled", large.reconciled).Against(report.Floor{Name: name, Value: reconciled.Value}), 12)
	t.target(t.addCost(large.cost, t.size, "a request").memory, 600)
	if large.etcdAfter > 0 {
		t.Add("etcd's size before", large.etcdBefore, report.Mebibytes)
		t.Add("etcd's size after", large.etcdAfter, report.Mebibytes)
	}
	return nil
}

func upgrade(m mode) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		p, err := t.fleet(ctx, m)
		if err != nil {
			return err
		}
		next := version(p.versions + 1)
		done, err := p.follow(ctx, p.batch(fleetBatch).query("upgraded requests"), func(o *object) bool {
			return o.Status.PromiseVersion == next && holds(api.ReconciledCondition)(o)
		})
		if err != nil {
			return err
		}
		var times []time.Duration
		c, err := t.measure(ctx, p.site, t.String(), func() (err error) {
			files, started := p.remote.expect(), time.Now()
			if err := p.publish(ctx); err != nil {
				return err
			}
			times, err = since(ctx, started, t.size, files, done)
			return err
		})
		if err != nil {
			return err
		}
		t.Time("in Git", times[0]).Against(t.bulkFloor(m))
		t.Time("Reconciled", times[1]).Against(t.bulkFloor(m))
		t.addCost(c, t.size, "a request")
		return p.checkMode(c)
	}
}
