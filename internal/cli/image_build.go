package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/imagebuild"
	"github.com/troth-platform/troth/internal/offline"
	"github.com/troth-platform/troth/pipelines/container/local/images"
)

func newImageBuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "build [DIR]",
		Short: "Build and load the images of a Promise's pipelines",
		Long: `Build and load the images that DIR/promise.yaml names. DIR is . by default.
The image troth.local/ANYTHING-FOLDER is made from DIR/FOLDER.

Docker or Podman builds the folder's Dockerfile. With neither, its main.go, main.py or main.sh
is packed with this machine's programs, into an image that is only for this machine.`,
		Example:           "  troth image build\n  troth image build promises/database",
		Args:              takes(0, 1, "at most one Promise's folder"),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
		RunE: func(command *cobra.Command, args []string) error {
			file := filepath.Join(append(args, "promise.yaml")...)
			documents, problems := offline.ReadFile(file, nil)
			if err := problems.Err(); err != nil {
				return err
			}
			var targets []imagebuild.Target
			for _, document := range slices.DeleteFunc(documents, func(d *offline.Document) bool { return !d.IsPromise() }) {
				promise, problems := offline.AdmitPromise(command.Context(), document)
				if promise == nil {
					return problems.Err()
				}
				targets = append(targets, imagebuild.Targets(filepath.Dir(file), promise.Promise)...)
			}
			if len(targets) == 0 {
				return errors.New(file + " names no image that has a folder beside it; see " + command.CommandPath() + " --help")
			}
			store, err := images.Default()
			if err != nil {
				return err
			}
			for _, target := range targets {
				if err := imagebuild.Build(command.Context(), store, target, command.ErrOrStderr()); err != nil {
					return err
				}
				fmt.Fprintln(command.OutOrStdout(), "Loaded", target.Image)
			}
			return nil
		},
	}
}
