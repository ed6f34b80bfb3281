package cli

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/pipelines/container/local/images"
)

func newImageCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "image",
		Short:   "Manage the images that pipelines run from in a sandbox",
		Example: "  troth image load pipeline.tar\n  troth image list",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(newImageBuildCommand(), newImageLoadCommand(), newImageListCommand())
	return command
}

func newImageLoadCommand() *cobra.Command {
	var name string
	command := &cobra.Command{
		Use:   "load ARCHIVE",
		Short: "Load the images of a docker-archive or OCI archive",
		Long: "Load the images of a docker-archive or OCI archive, which may be gzipped. With - it reads standard input.\n" +
			"A running sandbox uses them from its next container on.",
		Example: "  troth image load pipeline.tar\n  docker save example.com/pipeline:v1 | troth image load -",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			store, err := images.Default()
			if err != nil {
				return err
			}
			archive := args[0]
			if archive == "-" {
				archive = "/dev/stdin"
			}
			loaded, err := store.LoadAs(command.Context(), archive, name)
			for _, name := range loaded {
				_, _ = fmt.Fprintln(command.OutOrStdout(), "Loaded", name)
			}
			return err
		},
	}
	command.Flags().StringVar(&name, "name", "", "name for the archive's one image, in place of any that it has")
	return command
}

func newImageListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the loaded and pulled images",
		Example: "  troth image list",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			store, err := images.Default()
			if err != nil {
				return err
			}
			entries, err := store.List()
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
			_, _ = fmt.Fprintln(table, "NAME\tID\tPLATFORM\tSOURCE")
			for _, entry := range entries {
				source := "pulled"
				if entry.Loaded {
					source = "loaded"
				}
				_, _ = fmt.Fprintf(table, "%s\t%.12s\t%s\t%s\n", entry.Name, entry.ID.Hex, entry.Platform, source)
			}
			return table.Flush()
		},
	}
}
