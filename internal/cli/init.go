package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/scaffold"
	"github.com/troth-platform/troth/internal/terminal"
)

func newInitCommand() *cobra.Command {
	var options scaffold.Options
	var dir string
	command := &cobra.Command{
		Use:   "init NAME",
		Short: "Start a Promise, from nothing, a Helm chart or an operator's CRD",
		Long: `Write the folder NAME, with a working Promise, an example request, test cases and a README.
It overwrites nothing.

With --from-helm, a request's spec is the chart's values. CHART is a folder, an archive, or what helm pull takes.
With --from-crd, a request becomes one of the operator's objects. FILE may be the operator's whole manifest,
which every worker then gets, or - for standard input.`,
		Example: `  troth init greeting
  troth init database --pipeline go --group platform.acme.com
  troth init shop --from-helm ./charts/shop
  troth init certificate --from-crd operator.yaml --crd-kind Certificate`,
		Args:              takes(1, 1, "the Promise's name"),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			for flag, needed := range map[string]string{"chart-version": options.Chart, "crd-kind": options.CRDFile, "from-helm": options.Chart, "from-crd": options.CRDFile} {
				if command.Flags().Changed(flag) && needed == "" {
					return misuse(command, "--chart-version goes with --from-helm CHART, and --crd-kind with --from-crd FILE")
				}
			}
			options.Name, options.Stdin, options.Progress = args[0], command.InOrStdin(), command.ErrOrStderr()
			made, err := scaffold.New(command.Context(), options)
			if err != nil {
				return err
			}
			dir = filepath.Clean(cmp.Or(dir, options.Name))
			if err := made.Write(dir); err != nil {
				return err
			}
			for _, note := range made.Notes {
				fmt.Fprintln(command.ErrOrStderr(), "warning:", terminal.Text(note))
			}
			fmt.Fprintf(command.OutOrStdout(), "Wrote the Promise %s in %s. Its README.md has the next steps, of which the first is:\n\n  troth test %[2]s\n", options.Name, dir)
			return nil
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Pipeline, "pipeline", scaffold.Compose, "the `kind` of pipeline: "+strings.Join(scaffold.Pipelines, ", "))
	flags.StringVar(&options.Chart, "from-helm", "", "serve this Helm `chart`")
	flags.StringVar(&options.ChartVersion, "chart-version", "", "the `version` of a chart that is pulled (default: the latest)")
	flags.StringVar(&options.CRDFile, "from-crd", "", "wrap the CRD in this `file`")
	flags.StringVar(&options.CRDKind, "crd-kind", "", "the `kind` to wrap, if the file has several CRDs")
	flags.StringVar(&options.Group, "group", scaffold.DefaultGroup, "the API `group` of requests")
	flags.StringVar(&options.Kind, "kind", "", "the `kind` of requests (default: NAME in camel case)")
	flags.StringVar(&dir, "dir", "", "the `folder` to write (default: NAME)")
	command.MarkFlagsMutuallyExclusive("pipeline", "from-helm", "from-crd")
	complete(command, "pipeline", cobra.FixedCompletions(scaffold.Pipelines, cobra.ShellCompDirectiveNoFileComp))
	complete(command, "dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
	return command
}
