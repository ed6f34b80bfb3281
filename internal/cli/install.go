package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/install"
)

func newInstallCommand() *cobra.Command {
	var cluster *clusterFlags
	var timeout time.Duration
	var options install.Options
	command := &cobra.Command{
		Use:   "install",
		Short: "Install the platform in a cluster, and wait until it is ready",
		Long: `Install or upgrade the platform in a cluster, and wait until it is ready.

A cluster that has Kratix is left as it is, unless --take-over is given.
If the command is interrupted, run it again.`,
		Example: `  troth install --image registry.example.com/troth:dev
  troth install --take-over --dry-run`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := cluster.config()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			options.Progress, options.Report = command.ErrOrStderr(), command.OutOrStdout()
			if err := install.Apply(ctx, config, options); err != nil {
				return err
			}
			outcome := "Troth is ready. On a new platform, register a state store, add a worker with troth worker join, and then apply a Promise."
			if options.DryRun {
				outcome = "This was a dry run, and nothing was changed."
			} else if options.TakeOver {
				outcome = "Troth is ready. See how the Promises stand with: kubectl get promises"
			}
			fmt.Fprintln(command.OutOrStdout(), outcome)
			return nil
		},
	}
	cluster = addClusterFlags(command, noNamespace)
	flags := command.Flags()
	flags.StringVar(&options.Image, "image", "", "Troth's image, which the nodes must have or be able to pull (default: the one that this version was installed with, or "+install.DefaultImage+")")
	flags.BoolVar(&options.AllowDowngrade, "allow-downgrade", false, "replace a later version of Troth")
	flags.BoolVar(&options.TakeOver, "take-over", false, "stop Kratix, if the cluster has it, and adopt its objects")
	flags.BoolVar(&options.DryRun, "dry-run", false, "change nothing; list what would change, and what will need attention")
	flags.DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait")
	return command
}
