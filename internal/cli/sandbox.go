package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/sandbox"
)

func newSandboxCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "sandbox",
		Short:   "Run a platform and two workers on this machine",
		Example: "  troth sandbox up\n  export KUBECONFIG=$PWD/.sandbox/platform.kubeconfig",
		// Without these two, cobra answers a misspelt subcommand with success.
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	dir := command.PersistentFlags().String("dir", ".sandbox", "the `folder` that holds the sandbox")
	add := func(use, short string, run func(context.Context, string, io.Writer) error) *cobra.Command {
		subcommand := &cobra.Command{
			Use:     use,
			Short:   short,
			Example: "  troth sandbox " + use + "\n  troth sandbox " + use + " --dir /tmp/other",
			Args:    cobra.NoArgs,
			RunE: func(command *cobra.Command, _ []string) error {
				return run(command.Context(), *dir, command.OutOrStdout())
			},
		}
		command.AddCommand(subcommand)
		return subcommand
	}
	add("up", "Start the sandbox, and return once it works", sandbox.Up)
	add("down", "Stop the sandbox, and keep its state", sandbox.Down)
	add("status", "Show the health of the sandbox's processes", sandbox.Status)
	add(sandbox.SuperviseCommand, "Run the sandbox's processes", func(ctx context.Context, dir string, _ io.Writer) error {
		return sandbox.Supervise(ctx, dir)
	}).Hidden = true
	return command
}
