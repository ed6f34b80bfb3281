package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/preview"
	"github.com/troth-platform/troth/internal/terminal"
)

func newDiffCommand() *cobra.Command {
	var files []string
	command := &cobra.Command{
		Use:   "diff -f FILE",
		Short: "Show how a changed request or Promise would change what is delivered",
		Long: `Compare what is delivered now with what would be, once the requests and Promises in the files are applied.
A changed Promise is previewed for each of its requests.

The pipelines run on this machine, with KRATIX_DRY_RUN=true. Nothing is written to the platform or to a store,
and the values of Secrets are masked. Avoiding other side effects is up to the containers.

It exits with 0 if nothing would change, with 1 if something would or might, and with 2 on an error.`,
		Example: `  troth diff -f request.yaml
  troth diff -f promise.yaml -o json
  kustomize build . | troth diff -f -`,
		Args:        takes(0, 0, "the files with -f"),
		Annotations: map[string]string{failureCodeAnnotation: "2"},
	}
	command.Flags().StringArrayVarP(&files, "filename", "f", nil, "a `file` or folder of requests and Promises, or - for standard input; may be repeated")
	cluster, flags, output := addClusterFlags(command, oneNamespace), addMachineFlags(command), addOutputFlag(command, "the changes")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		if len(files) == 0 {
			return misuse(command, "give the files with -f")
		}
		remark := func(text string) { fmt.Fprintln(command.ErrOrStderr(), terminal.Text(text)) }
		options := preview.Options{Warn: func(text string) { remark("warning: " + text) }}
		if options.Machine, err = flags.machine(command); err != nil {
			return err
		}
		if options.Documents, err = newFileReader(command).All(files...); err != nil {
			return err
		}
		if options.Config, err = cluster.config(); err != nil {
			return err
		}
		if options.Namespace, err = cluster.namespace(); err != nil {
			return err
		}
		report, err := preview.Run(command.Context(), options)
		if err == nil {
			err = output.print(command, report, report.Draw)
		}
		if err != nil {
			return err
		}
		for _, text := range report.Remarks() {
			remark(text)
		}
		switch {
		case report.Failed():
			return exitCode(2)
		case report.Differs:
			return exitCode(1)
		}
		return nil
	}
	return command
}
