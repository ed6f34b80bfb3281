package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/internal/caller"
	"github.com/troth-platform/troth/internal/devloop"
	"github.com/troth-platform/troth/internal/sandbox"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/kube"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

func newDevCommand() *cobra.Command {
	var sandboxDir string
	var once bool
	var timeout time.Duration
	command := &cobra.Command{
		Use:   "dev [DIR]",
		Short: "Apply a Promise's folder to the sandbox on each save",
		Long: `Apply DIR/promise.yaml and the requests beside it to the sandbox, and again on each save. DIR is . by default.

It starts the sandbox if need be, and never uses another cluster. It builds the pipelines' images from their folders,
and shows how the Promise and the requests stand. A mistake in a file is shown, and changes nothing.
Ctrl-C stops it, and leaves the sandbox running.`,
		Example:           "  troth dev\n  troth dev promises/database --once",
		Args:              takes(0, 1, "at most one Promise's folder"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	command.Flags().StringVar(&sandboxDir, "sandbox", ".sandbox", "the `folder` that holds the sandbox")
	command.Flags().BoolVar(&once, "once", false, "apply once, and wait until all is ready; exit with 1 if something has failed for good, or at the timeout")
	command.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "how long --once waits")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		loop := &devloop.Loop{Dir: filepath.Join(append(args, ".")...), Screen: terminal.Open(command.OutOrStdout())}
		if _, err := os.Stat(filepath.Join(loop.Dir, devloop.PromiseFile)); err != nil {
			return fmt.Errorf("%w; name a Promise's folder, or start one with troth init", err)
		}
		if loop.Images, err = images.Default(); err != nil {
			return err
		}
		if loop.Platform, err = openSandbox(command, sandboxDir); err != nil {
			return err
		}
		if !once {
			return loop.Watch(command.Context())
		}
		ctx, cancel := context.WithTimeout(command.Context(), timeout)
		defer cancel()
		return loop.Once(ctx)
	}
	return command
}

func openSandbox(command *cobra.Command, dir string) (*caller.Client, error) {
	log.SetLogger(logr.Discard())
	if err := sandbox.Up(command.Context(), dir, command.ErrOrStderr()); err != nil {
		return nil, err
	}
	config, err := kube.LoadConfig(sandbox.Kubeconfig(dir))
	if err != nil {
		return nil, err
	}
	// The files' own check has given the warnings, with their lines.
	config.WarningHandler = rest.NoWarnings{}
	return caller.Connect(config)
}
