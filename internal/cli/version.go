package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	troth "github.com/troth-platform/troth/api/troth/v1alpha1"
	"github.com/troth-platform/troth/internal/terminal"
	"github.com/troth-platform/troth/lib/version"
)

func newVersionCommand() *cobra.Command {
	var output *outputFlag
	command := &cobra.Command{
		Use:     "version",
		Short:   "Show this program's version; troth doctor shows an installation's",
		Example: "  troth version --output json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			build := struct {
				troth.Release
				Commit string `json:"commit,omitempty"`
			}{troth.Release{Version: version.Number, OldestProtocol: troth.OldestProtocol, NewestProtocol: troth.NewestProtocol}, version.Commit()}
			return output.print(command, build, func(screen terminal.Screen) {
				if build.Commit != "" {
					build.Commit = ", commit " + build.Commit
				}
				fmt.Fprintf(screen, "troth %s (agent %s%s)\n", build.Version, build.Protocols(), build.Commit)
			})
		},
	}
	output = addOutputFlag(command, "an object")
	return command
}
