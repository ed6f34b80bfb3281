package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/install"
)

func newUninstallCommand() *cobra.Command {
	var cluster *clusterFlags
	var timeout time.Duration
	var options install.RemoveOptions
	command := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove a platform that has no Promises from its cluster",
		Long: `Remove the manager, the CRDs and their objects, such as Destinations and state stores.

It refuses while there are Promises. No file leaves a store, and nothing changes on a worker.
If the command is interrupted, run it again.`,
		Example: "  troth uninstall --dry-run",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := cluster.config()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			options.Progress, options.Report = command.ErrOrStderr(), command.OutOrStdout()
			if err := install.Remove(ctx, config, options); err != nil {
				return err
			}
			outcome := "Troth is uninstalled."
			if options.DryRun {
				outcome = "This was a dry run, and nothing was changed."
			}
			fmt.Fprintln(command.OutOrStdout(), outcome)
			return nil
		},
	}
	cluster = addClusterFlags(command, noNamespace)
	flags := command.Flags()
	flags.BoolVar(&options.DryRun, "dry-run", false, "change nothing; list what would go, and what would stay")
	flags.DurationVar(&timeout, "timeout", 5*time.Minute, "how long to wait")
	return command
}
