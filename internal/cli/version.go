package cli

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/lib/version"
)

func newVersionCommand() *cobra.Command {
	var output string
	command := &cobra.Command{
		Use:   "version",
		Short: "Show this program's version; troth doctor shows an installation's",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			build := struct {
				troth.Release
				Commit string `json:"commit,omitempty"`
			}{troth.Release{Version: version.Number, OldestProtocol: troth.OldestProtocol, NewestProtocol: troth.NewestProtocol}, version.Commit()}
			if output == "json" {
				return printJSON(command, build)
			} else if output != "" {
				return fmt.Errorf("--output %q is not known; use json", output)
			}
			if build.Commit != "" {
				build.Commit = ", commit " + build.Commit
			}
			_, err := fmt.Fprintf(command.OutOrStdout(), "troth %s (agent %s%s)\n", build.Version, build.Protocols(), build.Commit)
			return err
		},
	}
	command.Flags().StringVarP(&output, "output", "o", "", "`json` prints an object")
	return command
}

func printJSON(command *cobra.Command, value any) error {
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}
