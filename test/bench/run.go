package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/troth-platform/troth/test/bench/internal/report"
)

// bench is one run.
type bench struct {
	options
	platform *platform
	// floors holds seconds, by the name of the scenario that measured them.
	floors map[string]float64
	// alone is what a request takes on an empty platform.
	alone struct{ inGit, reconciled report.Floor }
	// standing is the last scenario's site. It stays until another is wanted, since the next scenario may share it.
	standing *site
	undo     []func(context.Context) error
}

// trial is one step of a run.
type trial struct {
	*bench
	step
	*report.Result
}

func run(ctx context.Context, o options, args []string) (err error) {
	kubeconfig := os.Getenv("KUBECONFIG")
	onCluster := kubeconfig != "" && !isSandbox(kubeconfig)
	steps, err := plan(args, onCluster)
	if err != nil {
		return err
	}
	if o.timeout <= 0 || o.stores <= 0 || o.pushDelay < 0 {
		return errors.New("--timeout and --stores must be above 0, and --push-delay not below")
	}
	b := &bench{options: o, floors: map[string]float64{}}
	defer func() { err = errors.Join(err, b.cleanUp(ctx)) }()
	starting, cancel := b.bounded(ctx)
	defer cancel()
	switch {
	case onCluster:
		b.platform, err = b.installInCluster(starting)
	case kubeconfig == "":
		b.platform, err = b.startSandbox(starting)
	default:
		b.platform, err = openSandbox(filepath.Dir(kubeconfig), os.Getenv(profileVariable))
	}
	if err != nil {
		return err
	}
	return b.runAll(ctx, steps)
}

func (b *bench) runAll(ctx context.Context, steps []step) error {
	description, err := b.platform.describe(ctx)
	if err != nil {
		return err
	}
	all := report.Report{Started: time.Now().UTC().Truncate(time.Second), Platform: description, CPUs: runtime.NumCPU(), Stores: b.stores}
	say("Measuring %s", description)
	var failed []string
	missed := 0
	for _, s := range steps {
		if ctx.Err() != nil {
			break
		}
		result := &report.Result{Scenario: s.scenario.name, Size: s.size}
		if i := slices.IndexFunc(s.scenario.needs, func(need string) bool { return slices.Contains(failed, need) }); i >= 0 {
			result.Error = "its floor " + s.scenario.needs[i] + " has failed"
		} else if err := b.runOne(ctx, s, result); err != nil {
			result.Error = err.Error()
		}
		if result.Error != "" {
			failed = append(failed, s.scenario.name)
		}
		missed += result.Missed()
		all.Results = append(all.Results, result)
		if err := b.show(all, result); err != nil {
			return err
		}
	}
	if b.json == "-" {
		if err := json.NewEncoder(os.Stdout).Encode(all); err != nil {
			return err
		}
	}
	switch {
	case len(failed) > 0:
		return fmt.Errorf("these did not finish: %v", failed)
	case b.strict && missed > 0:
		return fmt.Errorf("%d figures miss their targets", missed)
	}
	return nil
}

func (b *bench) runOne(ctx context.Context, s step, result *report.Result) error {
	say("Running %s", s)
	// Its watches end with this context.
	ctx, cancel := b.bounded(ctx)
	defer cancel()
	err := s.scenario.run(ctx, &trial{bench: b, step: s, Result: result})
	if err != nil && b.standing != nil {
		b.standing.fleet = nil
	}
	return err
}

// show also saves the results so far, so that a run which is cut short leaves them.
func (b *bench) show(all report.Report, latest *report.Result) error {
	if b.json == "-" {
		return nil
	}
	fmt.Println(latest.Table())
	if b.calls && len(latest.Calls) > 0 {
		fmt.Println(latest.CallsTable())
	}
	encoded, err := json.MarshalIndent(all, "", "  ")
	if err != nil {
		return err
	}
	return writeFile(b.json, append(encoded, '\n'))
}

func (b *bench) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, b.timeout, fmt.Errorf("--timeout %s has passed", b.timeout))
}

func (b *bench) cleanUp(ctx context.Context) (err error) {
	if s := b.standing; s != nil && !b.keep && !s.temporary {
		removing, cancel := b.bounded(context.WithoutCancel(ctx))
		defer cancel()
		err = b.clear(removing)
	}
	return errors.Join(err, b.unwind(ctx, 0))
}

// unwind gives the standing site up as it is, and undoes all but the first kept changes.
func (b *bench) unwind(ctx context.Context, kept int) (err error) {
	ctx, cancel := b.bounded(context.WithoutCancel(ctx))
	defer cancel()
	if b.standing != nil {
		err, b.standing = b.standing.remote.close(), nil
	}
	for _, undo := range slices.Backward(b.undo[kept:]) {
		err = errors.Join(err, undo(ctx))
	}
	b.undo = b.undo[:kept]
	return err
}

// target sets a figure's target, if the scenario has the size for which that is meant.
func (t *trial) target(figure *report.Figure, limit float64) {
	if t.size == t.scenario.size {
		figure.AtMost(limit)
	}
}

func writeFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, 0o644)
}
