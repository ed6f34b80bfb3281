package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/troth-platform/troth/internal/doctor"
	"github.com/troth-platform/troth/lib/kube"
)

const findingsShown = 10

func newDoctorCommand() *cobra.Command {
	var kubeconfig, output string
	var timeout, patience time.Duration
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check an installation, and say how to fix what is wrong",
		Long: `Check an installation or a sandbox, and say how to fix what is wrong.

It changes nothing. It exits with 1 if it finds a problem, and with 0 if it has only warnings.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if output != "" && output != "json" {
				return fmt.Errorf("--output %q is not known; use json", output)
			}
			log.SetLogger(logr.Discard())
			config, err := kube.LoadConfig(kubeconfig)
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
			if output == "" {
				printDiagnosis(command.OutOrStdout(), diagnosis)
			} else if err := printJSON(command, diagnosis); err != nil {
				return err
			}
			if !diagnosis.Healthy {
				return errors.New("the installation has problems")
			}
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&kubeconfig, "kubeconfig", "", "the platform's kubeconfig (default: as kubectl)")
	flags.StringVarP(&output, "output", "o", "", "`json` prints every check and finding")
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
