// Command troth-runner is Troth's container in a pipeline's pod.
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/troth-platform/troth/pipelines/bundle"
	"github.com/troth-platform/troth/pipelines/runner"
)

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
	default:
		return errors.New("usage: troth-runner unpack DIR | upload configure | upload delete")
	}
}
