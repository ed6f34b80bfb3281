// Command troth-runner is Troth's part of a pipeline's pod.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
	"github.com/troth-platform/troth/pipelines/runner/conductor"
	"github.com/troth-platform/troth/pipelines/runner/step"
	"github.com/troth-platform/troth/pipelines/runner/wire"
)

var errUsage = errors.New("usage: troth-runner unpack DIR | upload configure | upload delete | install | conduct STEPS | step INDEX [DIR...]")

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	uploader := runner.Uploader{
		Address:   os.Getenv(runner.AddressVariable),
		Authority: []byte(os.Getenv(runner.AuthorityVariable)),
		TokenFile: runner.TokenFile,
	}
	switch {
	case len(args) == 2 && args[0] == "unpack":
		return runner.Unpack(runner.PackedInputFile, args[1])
	case len(args) == 2 && args[0] == "upload" && args[1] == "configure":
		return uploader.Upload(ctx, bundle.Collect(bundle.OutputDir, bundle.MetadataDir))
	case len(args) == 2 && args[0] == "upload" && args[1] == "delete":
		return uploader.Upload(ctx, bundle.Collect("", bundle.MetadataDir))
	case len(args) == 1 && args[0] == "install":
		return runner.Install(wire.Program)
	case len(args) == 2 && args[0] == "conduct":
		steps, err := strconv.ParseUint(args[1], 10, 16)
		if err != nil {
			return errUsage
		}
		return conductor.Conductor{
			Manager: uploader, Socket: wire.Socket, Steps: int(steps),
			InputDir: bundle.InputDir, OutputDir: bundle.OutputDir, MetadataDir: bundle.MetadataDir,
		}.Serve(ctx)
	case len(args) >= 2 && args[0] == "step":
		return serveStep(ctx, args[1], args[2:])
	default:
		return errUsage
	}
}

func serveStep(ctx context.Context, place string, scratch []string) error {
	index, err := strconv.Atoi(place)
	if err != nil {
		return errUsage
	}
	image, err := step.ImageFolders()
	if err != nil {
		return err
	}
	return step.Step{
		Index: index, Socket: wire.Socket, Scratch: append(scratch, "/dev/shm"), Image: image,
		MessageFile: "/dev/termination-log", Stdout: os.Stdout, Stderr: os.Stderr,
	}.Serve(ctx)
}
