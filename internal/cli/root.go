// Package cli defines troth's commands. It parses flags and prints; the work is done elsewhere.
package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// Main runs the command that the arguments name, and returns the exit code.
func Main() int {
	if err := newRootCommand().ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "troth:", err)
		return 1
	}
	return 0
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "troth",
		Short:         "Run an internal platform on Kubernetes",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(newInstallCommand(), newUninstallCommand(), newDoctorCommand(), newVersionCommand(),
		newManagerCommand(), newAgentCommand(), newWorkerCommand(), newImportCommand(), newImageCommand(), newSandboxCommand())
	return root
}
