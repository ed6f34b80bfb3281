package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/doctor"
	"github.com/troth-platform/troth/internal/terminal"
)

const findingsShown = 10

func newDoctorCommand() *cobra.Command {
	var cluster *clusterFlags
	var output *outputFlag
	var timeout, patience time.Duration
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to fix what is wrong",
		Long: `Check an installation or a sandbox, and say how to fix what is wrong.

It changes nothing. It exits with 1 if it finds a problem, and with 0 if it has only warnings.`,
		Example: `  troth doctor
  troth doctor --context production --output json`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			config, err := cluster.config()
			if err != nil {
				return err
			}
			// Discovery takes no context.
			config.Timeout = timeout
			ctx, cancel := context.WithTimeout(command.Context(), timeout)
			defer cancel()
			diagnosis, err := doctor.Examine(ctx, config, patience)
			if err != nil {
				return err
			}
			if err := output.print(command, diagnosis, func(screen terminal.Screen) { printDiagnosis(terminal.NewFilter(screen), diagnosis) }); err != nil {
				return err
			}
			if !diagnosis.Healthy {
				return errors.New("the installation has problems")
			}
			return nil
		},
	}
	cluster, output = addClusterFlags(command, noNamespace), addOutputFlag(command, "every check and finding")
	flags := command.Flags()
	flags.DurationVar(&patience, "patience", doctor.DefaultPatience, "how long a deletion, or a wait for Ready, may take before it is reported")
	flags.DurationVar(&timeout, "timeout", 2*time.Minute, "how long the checks may take")
	return command
}

func printDiagnosis(out io.Writer, diagnosis doctor.Diagnosis) {
	for _, check := range diagnosis.Checks {
		fmt.Fprintln(out, strings.TrimSpace(fmt.Sprintf("%-8s %-13s %s", check.Status, check.Name, check.Summary)))
		for _, finding := range check.Findings[:min(len(check.Findings), findingsShown)] {
			fmt.Fprintf(out, "  - %s\n    Fix: %s\n", strings.TrimPrefix(finding.Object+": "+finding.Message, ": "), finding.Fix)
		}
		if more := len(check.Findings) - findingsShown; more > 0 {
			fmt.Fprintf(out, "  - and %d more, which --output json lists\n", more)
		}
	}
}
