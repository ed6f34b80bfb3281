// Package sdk is for writing a Promise's container pipelines in Go.
//
// A pipeline is a function from the request to a [Result], so a test calls it
// with no files and no cluster. [Main] gives it the container's input, and
// writes its result where the platform looks for it. The image also runs on Kratix.
package sdk

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"sigs.k8s.io/yaml"
)

// Pipeline turns a request, or in a Promise's own workflow the Promise, into a result.
// T is usually an [Object]. After an error nothing is delivered, and the object's status quotes it.
type Pipeline[T any] func(ctx context.Context, run Run, object T) (Result, error)

// Run is what the platform tells a container about its run.
type Run struct {
	// Promise and Pipeline are names.
	Promise, Pipeline string
	// OfPromise is true in a Promise's own workflow, and false in a request's.
	OfPromise bool
	// Deleting is true in a delete workflow, whose files are ignored.
	Deleting bool
	// DryRun is true in a preview, which should change nothing outside the container.
	DryRun bool
	// Root has the folders input, output and metadata, which a pipeline's containers share.
	Root string
}

// Main runs a pipeline as a container's program. It exits with the code 1 if that fails.
// The context ends when the container is told to stop.
func Main[T any](pipeline Pipeline[T]) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	err := Execute(ctx, runOf(os.Getenv), pipeline)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runOf(variable func(string) string) Run {
	return Run{
		Promise: variable("KRATIX_PROMISE_NAME"), Pipeline: variable("KRATIX_PIPELINE_NAME"),
		OfPromise: variable("KRATIX_WORKFLOW_TYPE") == "promise", Deleting: variable("KRATIX_WORKFLOW_ACTION") == "delete",
		DryRun: variable("KRATIX_DRY_RUN") == "true", Root: "/kratix",
	}
}

// Execute is Main for a run that the caller describes: it reads the object below run.Root, and writes the result there.
func Execute[T any](ctx context.Context, run Run, pipeline Pipeline[T]) error {
	input, err := os.ReadFile(filepath.Join(run.Root, "input", "object.yaml"))
	if err != nil {
		return fmt.Errorf("reading the pipeline's input: %w; run it through a Promise, or with troth render", err)
	}
	var object T
	if err := yaml.Unmarshal(input, &object); err != nil {
		return fmt.Errorf("the object does not fit the pipeline's Go type: %w", err)
	}
	result, err := pipeline(ctx, run, object)
	if err != nil {
		return err
	}
	return result.write(run.Root)
}
