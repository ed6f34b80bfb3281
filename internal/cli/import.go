package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/importer"
)

func newImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE...",
		Short: "Print the Promise for a definition of Crossplane, kro, Metacontroller or the 2022 Kratix",
		Long: `Print a Promise for each of these in the files, of which - is standard input:

  a Crossplane Composition that patches and transforms, with its XRD
  a kro ResourceGraphDefinition
  a Metacontroller CompositeController, with its parent's CRD
  a Kratix Promise in the format of 2022

Differences, and documents that are left out, are warnings on standard error.
If a field cannot be translated, each such field is listed and no Promise is printed.`,
		Example: `  troth import definition.yaml composition.yaml > promise.yaml
  kubectl get resourcegraphdefinitions -o yaml | troth import -`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, names []string) error {
			files := make([]importer.File, len(names))
			for i, name := range names {
				var err error
				if files[i], err = readImport(name, command.InOrStdin()); err != nil {
					return err
				}
			}
			result := importer.Import(files)
			for _, warning := range result.Warnings {
				fmt.Fprintln(command.ErrOrStderr(), "warning:", warning)
			}
			for _, problem := range result.Problems {
				fmt.Fprintln(command.ErrOrStderr(), "error:", problem)
			}
			if len(result.Problems) > 0 {
				return errors.New("nothing was imported; mend the errors above, and run the command again")
			}
			_, err := command.OutOrStdout().Write(result.Promises)
			return err
		},
	}
}

// readImport reads just enough of a file that is too large for the importer to say so.
func readImport(name string, input io.Reader) (importer.File, error) {
	if name == "-" {
		name = "standard input"
	} else {
		file, err := os.Open(name)
		if err != nil {
			return importer.File{}, err
		}
		defer file.Close()
		input = file
	}
	content, err := io.ReadAll(io.LimitReader(input, importer.MaxFileBytes+1))
	return importer.File{Name: name, Content: content}, err
}
