package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"syscall"
	"time"

	"github.com/troth-platform/troth/test/bench/internal/report"
	"github.com/troth-platform/troth/test/bench/internal/scrape"
)

const (
	// sampleInterval is the time between looks at the manager's memory. Each costs it a pass over its caches.
	sampleInterval = 2 * time.Second
	mebibyte       = 1 << 20

	cpuMetric        = "process_cpu_seconds_total"
	memoryMetric     = "process_resident_memory_bytes"
	startMetric      = "process_start_time_seconds"
	leaderMetric     = "troth_leader"
	requestsMetric   = "troth_requests"
	runsMetric       = "troth_pipeline_runs_total"
	queueMetric      = "workqueue_depth"
	workersMetric    = "controller_runtime_active_workers"
	reconcilesMetric = "controller_runtime_reconcile_total"
)

func (p *platform) managerMetrics(ctx context.Context) (scrape.Metrics, error) {
	text, err := p.manager.metrics(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading the manager's metrics: %w", err)
	}
	metrics, err := scrape.Parse(text,
		cpuMetric, memoryMetric, startMetric, leaderMetric, requestsMetric, runsMetric, queueMetric, workersMetric, reconcilesMetric)
	if err == nil && (metrics[cpuMetric] == nil || metrics[memoryMetric] == nil) {
		err = errors.New("the manager's metrics lack its CPU time or its memory")
	}
	return metrics, err
}

// cost is what some work took, until the platform was quiet again.
type cost struct {
	calls                        scrape.Calls
	pushes                       float64
	managerCPU, benchCPU, gitCPU float64
	peakMemory                   float64
	// etcdBefore and etcdAfter are 0 if the API server does not tell.
	etcdBefore, etcdAfter float64
}

// measure runs work on a quiet platform. Its profiles are saved under name.
func (b *bench) measure(ctx context.Context, s *site, name string, work func() error) (c cost, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	serverBefore, err := s.quiet(ctx)
	if err != nil {
		return c, err
	}
	saveProfiles, err := b.startProfiles(ctx, s.platform, name)
	if err != nil {
		return c, err
	}
	before, err := s.managerMetrics(ctx)
	if err != nil {
		return c, err
	}
	peak := s.samplePeak(ctx)
	pushes, own, children := s.remote.pushes.Load(), cpuSeconds(syscall.RUSAGE_SELF), cpuSeconds(syscall.RUSAGE_CHILDREN)
	if err := work(); err != nil {
		return c, err
	}
	c.benchCPU, c.gitCPU = cpuSeconds(syscall.RUSAGE_SELF)-own, cpuSeconds(syscall.RUSAGE_CHILDREN)-children
	serverAfter, err := s.quiet(ctx)
	if err != nil {
		return c, err
	}
	after, err := s.managerMetrics(ctx)
	if err != nil {
		return c, err
	}
	// The start time is worked out from the time since boot, so it wavers.
	if math.Abs(after.Sum(startMetric)-before.Sum(startMetric)) > 2 || after.Sum(cpuMetric) < before.Sum(cpuMetric) {
		return c, errors.New("the manager restarted, or another took the lead; see its log")
	}
	c.calls, c.pushes = serverAfter.Calls().Since(serverBefore.Calls()), float64(s.remote.pushes.Load()-pushes)
	c.managerCPU, c.peakMemory = after.Sum(cpuMetric)-before.Sum(cpuMetric), max(peak(), after.Sum(memoryMetric))/mebibyte
	c.etcdBefore, c.etcdAfter = serverBefore.Sum(etcdMetric)/mebibyte, serverAfter.Sum(etcdMetric)/mebibyte
	return c, saveProfiles()
}

// samplePeak looks at the manager's resident memory until the function that it returns is called.
func (p *platform) samplePeak(ctx context.Context) (peak func() float64) {
	ctx, stop := context.WithCancel(ctx)
	result := make(chan float64, 1)
	go func() {
		var highest float64
		for pause(ctx, sampleInterval) == nil {
			if metrics, err := p.managerMetrics(ctx); err == nil {
				highest = max(highest, metrics.Sum(memoryMetric))
			} else if ctx.Err() == nil {
				say("A sample is missing: %v", err)
			}
		}
		result <- highest
	}()
	return func() float64 {
		stop()
		return <-result
	}
}

func cpuSeconds(who int) float64 {
	var usage syscall.Rusage
	// It fails only for an unknown who.
	_ = syscall.Getrusage(who, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// costFigures are those of a cost that have targets.
type costFigures struct{ writes, pushes, memory *report.Figure }

// addCost adds the figures of a cost, for count of what is named, such as "a request".
func (t *trial) addCost(c cost, count int, each string) (figures costFigures) {
	t.SetCalls(c.calls, count)
	figures.writes = t.Add("API writes "+each, c.calls.Writes()/float64(count), report.Count)
	figures.pushes = t.Add("pushes", c.pushes, report.Count)
	t.Add("manager's CPU", c.managerCPU, report.Seconds)
	figures.memory = t.Add("manager's peak memory", c.peakMemory, report.Mebibytes)
	t.Add("Git server's CPU", c.gitCPU, report.Seconds)
	t.Add("benchmark's CPU", c.benchCPU, report.Seconds)
	return figures
}
