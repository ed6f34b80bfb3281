package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/troth-platform/troth/test/bench/internal/report"
	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

const (
	// jobRequests stand beside the fleet on a cluster. A composition has no runs, so only they could run again.
	jobRequests = 10
	// repairTime is longer than the time between a manager's checks of a store.
	repairTime     = 20 * time.Second
	restartSamples = 7
)

// notTroths are the resources that are written whenever a Deployment's pods are replaced, and reviews, which store nothing.
// Events are counted apart, by what they are about.
var notTroths = []string{
	"pods", "pods/status", "pods/binding", "replicasets/status", "deployments/status", "poddisruptionbudgets/status", "endpoints", "endpointslices",
	"serviceaccounts/token", "tokenreviews", "subjectaccessreviews", "selfsubjectaccessreviews", "selfsubjectreviews", "events",
}

var trothsEvents = query{
	what: "events", path: "/api/v1/events", fromNow: true,
	fields: "involvedObject.kind!=Pod,involvedObject.kind!=ReplicaSet,involvedObject.kind!=Deployment,involvedObject.kind!=Lease," +
		"involvedObject.kind!=Endpoints,involvedObject.kind!=Service,involvedObject.kind!=PodDisruptionBudget,involvedObject.kind!=Node",
}

func restart(ctx context.Context, t *trial) error {
	p, err := t.fleet(ctx, composeMode)
	if err != nil {
		return err
	}
	if !p.sandbox {
		containers, err := p.addPromise(ctx, jobMode, p.labels())
		if err != nil {
			return err
		}
		if err := containers.batch(fleetBatch).fill(ctx, jobRequests); err != nil {
			return err
		}
	}
	if err := t.restartUndisturbed(ctx, p); err != nil {
		return err
	}

	singles := p.batch("single")
	inGit, reconciled, err := singles.latencies(ctx, restartSamples)
	if err != nil {
		return err
	}
	t.Time("a new request: Reconciled, the first", reconciled[0]).Against(t.alone.reconciled)
	t.Time("a new request: in Git", inGit[1:]...).Against(t.alone.inGit).AtMost(2)
	t.Time("a new request: Reconciled", reconciled[1:]...).Against(t.alone.reconciled).AtMost(2)
	pushes, err := p.remote.plainPushes(ctx, restartSamples)
	if err != nil {
		return err
	}
	t.Time("a push by the git command, into this store", pushes...).Against(t.p())
	if err := singles.delete(ctx); err != nil {
		return err
	}
	return t.restartWithRequest(ctx, p)
}

// restartUndisturbed counts all that a restart causes, so nothing else may happen meanwhile.
func (t *trial) restartUndisturbed(ctx context.Context, p *promise) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	before, err := p.quiet(ctx)
	if err != nil {
		return err
	}
	commitsBefore, err := p.remote.commits(ctx)
	if err != nil {
		return err
	}
	events, err := p.follow(ctx, trothsEvents, exists)
	if err != nil {
		return err
	}

	say("Restarting the manager")
	started := time.Now()
	if err := p.manager.stop(ctx); err != nil {
		return err
	}
	led, err := p.awaitManager(ctx, "a new manager to lead", 200*time.Millisecond, func(_, now scrape.Metrics) bool { return now.Sum(leaderMetric) == 1 })
	if err != nil {
		return err
	}
	saveProfiles, err := t.startProfiles(ctx, p.platform, t.String())
	if err != nil {
		return err
	}
	peak := p.samplePeak(ctx)
	idle, err := p.awaitIdle(ctx)
	if err != nil {
		return err
	}
	if err := pause(ctx, repairTime); err != nil {
		return err
	}

	after, err := p.quiet(ctx)
	if err != nil {
		return err
	}
	manager, err := p.managerMetrics(ctx)
	if err != nil {
		return err
	}
	commits, err := p.remote.commits(ctx)
	if err != nil {
		return err
	}
	eventCount, err := events.size()
	if err != nil {
		return err
	}
	calls := after.Calls().Since(before.Calls())
	t.SetCalls(calls, t.size)
	if !p.sandbox {
		// A run is counted when it ends, and its Job when it starts.
		t.Add("pipelines run", max(manager.Sum(runsMetric), calls[jobCreation]), report.Count).AtMost(0)
	}
	t.Add("API writes", calls.Writes(notTroths...)+float64(eventCount), report.Count).AtMost(0)
	t.Add("commits", float64(commits-commitsBefore), report.Count).AtMost(0)
	t.Time("a new manager leads", led.Sub(started))
	t.Time("it has checked everything", idle.Sub(started))
	t.Add("manager's CPU", manager.Sum(cpuMetric), report.Seconds)
	t.target(t.Add("manager's peak memory", max(peak(), manager.Sum(memoryMetric))/mebibyte, report.Mebibytes), 600)
	return saveProfiles()
}

// restartWithRequest times a request that is made just when no manager is left.
func (t *trial) restartWithRequest(ctx context.Context, p *promise) error {
	early := p.batch("early")
	done, err := early.followReconciled(ctx)
	if err != nil {
		return err
	}
	say("Restarting the manager again")
	started := time.Now()
	if err := p.manager.stop(ctx); err != nil {
		return err
	}
	if err := p.post(ctx, p.items(), early.requests(1)...); err != nil {
		return err
	}
	served, err := done.await(ctx, 1)
	if err != nil {
		return err
	}
	t.Time("it serves again", served.Sub(started))
	if err := early.delete(ctx); err != nil {
		return err
	}
	_, err = p.awaitIdle(ctx)
	return err
}

// awaitIdle gives the time by which the manager knew the whole fleet and had nothing left to do, to within a second.
func (p *promise) awaitIdle(ctx context.Context) (time.Time, error) {
	const interval = time.Second
	ended, err := p.awaitManager(ctx, "the manager to have nothing to do", interval, func(last, now scrape.Metrics) bool {
		return now.Sum(requestsMetric, "promise", p.name, "state", "ready") == float64(p.size) &&
			now.Sum(reconcilesMetric, "controller", "request/"+p.name) >= float64(p.size) &&
			now.Sum(queueMetric)+now.Sum(workersMetric) == 0 && now.Sum(reconcilesMetric) == last.Sum(reconcilesMetric)
	})
	return ended.Add(-interval), err
}

// awaitManager polls, since metrics cannot be watched. They fail while no manager leads.
func (p *platform) awaitManager(ctx context.Context, what string, interval time.Duration, done func(last, now scrape.Metrics) bool) (time.Time, error) {
	var last scrape.Metrics
	for {
		now, failure := p.managerMetrics(ctx)
		if failure == nil && done(last, now) {
			return time.Now(), nil
		}
		last = now
		if err := pause(ctx, interval); err != nil {
			return time.Time{}, errors.Join(fmt.Errorf("%w, while waiting for %s", err, what), failure)
		}
	}
}
