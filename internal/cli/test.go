package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/cases"
	"github.com/troth-platform/troth/internal/terminal"
)

func newTestCommand() *cobra.Command {
	var runner cases.Runner
	var only, junit string
	command := &cobra.Command{
		Use:   "test [FOLDER...]",
		Short: "Run a Promise's test cases with no cluster",
		Long: `Render each case of the Promises in the folders, or below them, and compare the result with what it expects.

A case is a folder tests/NAME beside a promise.yaml, with some of these:

  request.yaml     the request
  case.yaml        what to run, and what to expect: files, status, failure or waiting
  observed.yaml    objects on the worker
  platform.yaml    objects on the platform, such as Secrets
  expected/        the files, and expected.yaml the status and selectors; --update writes both

It exits with 1 if a case fails.`,
		Example: `  troth test
  troth test --update --run large
  troth test promises --junit report.xml`,
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	}
	command.Flags().BoolVar(&runner.Update, "update", false, "record what each case gives as what it expects")
	command.Flags().StringVar(&only, "run", "", "run only the cases whose names match this `regexp`")
	command.Flags().StringVar(&junit, "junit", "", "also write the results to this `file` as JUnit XML")
	flags, output := addMachineFlags(command), addOutputFlag(command, "the results")
	command.RunE = func(command *cobra.Command, folders []string) (err error) {
		if runner.Machine, err = flags.machine(command); err != nil {
			return err
		}
		if runner.Only, err = regexp.Compile(only); err != nil {
			return misuse(command, "--run: %w", err)
		}
		if len(folders) == 0 {
			folders = []string{"."}
		}
		suites, err := cases.Find(folders...)
		if err != nil {
			return err
		}
		if *output == "" {
			runner.Done = func(result cases.Result) { result.Draw(terminal.Open(command.OutOrStdout())) }
		}
		report, err := runner.Run(command.Context(), suites)
		if err == nil && len(report.Cases) == 0 {
			err = fmt.Errorf("no case's name matches %q; leave out --run to see them all", only)
		}
		if err == nil && junit != "" {
			err = writeJUnit(junit, report)
		}
		if err == nil {
			err = output.print(command, report, report.Draw)
		}
		if err == nil && report.Failed > 0 {
			return exitCode(1)
		}
		return err
	}
	return command
}

func writeJUnit(name string, report cases.Report) error {
	var text bytes.Buffer
	if err := report.JUnit(&text); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		return err
	}
	return os.WriteFile(name, text.Bytes(), 0o644)
}
