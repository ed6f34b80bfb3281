package cli

import (
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/internal/terminal"
)

func newValidateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate FILE...",
		Short: "Check Promises and requests with no cluster",
		Long: `Check Promises and requests as the API server and admission would, with no cluster.
A FILE may be a folder, or - for standard input.

A request is checked against its Promise among the files, or else against the promise.yaml beside it.
What a cluster would refuse is an error, and makes the exit code 1. What it would accept is at most a warning.`,
		Example: `  troth validate promise.yaml request.yaml
  troth validate . -o json
  kubectl get promises -o yaml | troth validate - request.yaml`,
		Args:              takes(1, math.MaxInt, "the files or folders to check"),
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	output := addOutputFlag(command, "the problems")
	command.RunE = func(command *cobra.Command, names []string) error {
		report, err := offline.Validate(command.Context(), names, command.InOrStdin())
		if err == nil {
			err = output.print(command, report, func(screen terminal.Screen) { drawValidation(screen, report) })
		}
		if err == nil && !report.Valid {
			return exitCode(1)
		}
		return err
	}
	return command
}

func drawValidation(screen terminal.Screen, report offline.Report) {
	colours := map[offline.Severity]terminal.Style{offline.Error: terminal.Red, offline.Warning: terminal.Yellow}
	for _, problem := range report.Problems {
		if place := problem.Place(); place != "" {
			fmt.Fprint(screen, screen.Paint(terminal.Bold, terminal.Text(place)+":"), " ")
		}
		fmt.Fprintln(screen, screen.Paint(colours[problem.Severity], string(problem.Severity)+":"), terminal.Line(problem.Text()))
	}
	fmt.Fprintln(screen, report.Summary())
}
