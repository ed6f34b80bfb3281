// Package conductor is Troth's container in a warm pod. It takes runs from the manager one at a time, has
// the steps run them in order, and holds each result until it is stored. Only it has the pod's token.
package conductor

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/fresh"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

const (
	// maxLogBytes ends a pod before the kubelet rotates a container's log, which by default it does at 10 MiB.
	maxLogBytes = 8 << 20
	// flushLimit is how long a pod that has to end waits for its results to be stored.
	flushLimit = 10 * time.Second
)

// Conductor describes a warm pod.
type Conductor struct {
	Manager runner.Uploader
	Socket  string
	// Steps is how many containers the author has.
	Steps                            int
	InputDir, OutputDir, MetadataDir string
}

// Serve returns once the manager has ended the pod or has long been out of reach, a step has died, or ctx has ended.
// That is no error: the exit code of the container at fault is what the manager reads.
func (c Conductor) Serve(ctx context.Context) error {
	steps, err := awaitSteps(ctx, c.Socket, c.Steps)
	if err != nil {
		return err
	}
	defer steps.close()
	working, stopWork := context.WithCancel(steps.alive)
	defer stopWork()
	desk := newDesk(stopWork)
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	go desk.stayConnected(connected, c.Manager)

	if err := c.work(working, desk, steps); working.Err() == nil {
		log.Printf("this pod takes no more runs: %v", err)
	}
	// A pod that is merely worn can wait for a manager that is restarting.
	desk.spend()
	desk.awaitStored(working)
	flushing, cancel := context.WithTimeout(connected, flushLimit)
	defer cancel()
	desk.awaitStored(flushing)
	return nil
}

func (c Conductor) work(ctx context.Context, desk *desk, steps *steps) error {
	for {
		run, err := desk.next(ctx)
		if err == nil {
			err = c.perform(ctx, desk, steps, run)
		}
		if err == nil {
			err = c.clean(steps)
		}
		if err == nil && steps.logged > maxLogBytes {
			err = fmt.Errorf("it has logged over %d MiB", maxLogBytes>>20)
		}
		if err != nil {
			return err
		}
	}
}

// perform takes a run to its result, or as far as the manager wants it. An error is the pod's fault.
func (c Conductor) perform(ctx context.Context, desk *desk, steps *steps, run *held) error {
	if len(run.Commands) != c.Steps {
		return fmt.Errorf("a run has %d containers, and this pod %d", len(run.Commands), c.Steps)
	}
	// Whether a container may write here is for its mount to say, whichever user it runs as.
	input := filepath.Join(c.InputDir, bundle.InputFile)
	if err := errors.Join(os.WriteFile(input, run.input, 0o644), os.Chmod(input, 0o666)); err != nil {
		return err
	}
	run.input = nil
	for from := 0; ; {
		began := time.Now()
		failure, err := try(steps, run, from)
		if err != nil || ctx.Err() != nil || run.wanted.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if failure == nil {
			packed, err := c.collect(run.SkipOutput)
			if err == nil {
				desk.finish(run, &wire.Outcome{ID: run.ID, Took: time.Since(began)}, packed)
			}
			return err
		}
		run.Failures++
		failure.Count, from = run.Failures, failure.Step
		desk.finish(run, &wire.Outcome{ID: run.ID, Took: time.Since(began), Failure: failure}, nil)
		select {
		case <-run.retry:
		case <-run.wanted.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// try runs the steps in order, until one fails.
func try(steps *steps, run *held, from int) (*wire.Failure, error) {
	ctx, cancel := context.WithTimeout(run.wanted, run.Timeout)
	defer cancel()
	for i := from; i < len(run.Commands); i++ {
		done, stopped, err := steps.ask(ctx, i, wire.Task{Command: &run.Commands[i], LogPrefix: run.LogPrefix()})
		if err != nil {
			return nil, err
		}
		if done.Code != 0 || stopped {
			return &wire.Failure{Step: i, Code: done.Code, Log: done.Log, TimedOut: stopped}, nil
		}
	}
	return nil, nil
}

func (c Conductor) collect(skipOutput bool) ([]byte, error) {
	if skipOutput {
		return bundle.Collect("", c.MetadataDir).Pack()
	}
	return bundle.Collect(c.OutputDir, c.MetadataDir).Pack()
}

// clean has each container remove what it can, the last one first. Their users may differ, and one's files may
// lie in another's folder, so that can take a round for each.
func (c Conductor) clean(steps *steps) (left error) {
	for range c.Steps + 1 {
		left = nil
		for i := c.Steps - 1; i >= 0; i-- {
			done, _, err := steps.ask(context.Background(), i, wire.Task{Clean: true})
			if err != nil {
				return err
			}
			if done.Code != 0 {
				left = errors.New(done.Log)
			}
		}
		for _, dir := range []string{c.InputDir, c.OutputDir, c.MetadataDir} {
			left = errors.Join(left, fresh.Empty(dir, nil).Restore())
		}
		if left == nil {
			return nil
		}
	}
	return fmt.Errorf("what the last run left cannot be undone: %w", left)
}
