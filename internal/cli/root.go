// Package cli defines troth's commands. It parses flags and prints; the work is done elsewhere.
package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// Main runs the command that the process's arguments name, and returns the exit code.
func Main() int {
	return Run(signals.SetupSignalHandler(), os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// Run is Main for given arguments, of which the first is the program's name.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	root := NewCommand()
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	root.SetArgs(asPlugin(root, args))
	command, err := root.ExecuteContextC(ctx)
	return conclude(command, err, streams.ErrOut)
}

// NewCommand returns troth, with all its commands.
func NewCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "troth",
		Short: "Run an internal platform on Kubernetes",
		Example: `  troth sandbox up
  troth catalog
  troth request postgresql orders --wait
  troth explain postgresql/orders`,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error { return misuse(command, "%w", err) })
	addGroup(root, "requests", "Make and follow requests:",
		newCatalogCommand(),
		newRequestCommand(),
		newGetCommand(),
		newExplainCommand(),
		newLogsCommand(),
		newRerunCommand(),
		newPauseCommand(),
		newResumeCommand(),
		newApproveCommand(),
		newConsoleCommand(),
	)
	addGroup(root, "promises", "Write Promises:",
		newInitCommand(),
		newValidateCommand(),
		newRenderCommand(),
		newTestCommand(),
		newDevCommand(),
		newDiffCommand(),
		newImportCommand(),
		newSandboxCommand(),
		newImageCommand(),
	)
	addGroup(root, "platform", "Run the platform:",
		newInstallCommand(),
		newUninstallCommand(),
		newDoctorCommand(),
		newWorkerCommand(),
		newRolloutCommand(),
		newManagerCommand(),
		newAgentCommand(),
	)
	root.AddCommand(newVersionCommand())
	return root
}

func addGroup(root *cobra.Command, id, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: id, Title: title})
	for _, command := range commands {
		command.GroupID = id
		root.AddCommand(command)
	}
}
