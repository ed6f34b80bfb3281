package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/draw"
	"github.com/troth-platform/troth/internal/terminal"
)

const noRights = "There is no kind of request that you may use in namespace %s. Give another with -n.\n"

func newCatalogCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "catalog [PROMISE]",
		Short: "List the Promises, or describe one's fields",
		Long: `List the Promises, or describe one's fields.

If you may not read Promises, it lists the kinds of request on which you have a right in the namespace.`,
		Example: `  troth catalog
  troth catalog postgresql`,
		Args: takes(0, 1, "one Promise, or none"),
	}
	cluster, output := addClusterFlags(command, oneNamespace), addOutputFlag(command, "the list, or the Promise with its fields,")
	command.ValidArgsFunction = cluster.completionWith(completePromises)
	command.RunE = func(command *cobra.Command, args []string) error {
		session, err := cluster.open(command.Context())
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return output.print(command, session.catalog, func(screen terminal.Screen) {
				notes := terminal.Open(command.ErrOrStderr())
				switch offered := session.catalog; {
				case len(offered.Items) > 0:
					draw.Catalog(screen, offered.Items)
				case len(offered.LeftOut) > 0:
					fmt.Fprintf(notes, noRights, session.namespace)
				default:
					fmt.Fprintln(notes, "There are no Promises. Install one with kubectl apply.")
				}
				draw.LeftOut(notes, session.catalog.LeftOut)
			})
		}
		offer, err := session.catalog.Find(args[0])
		if err != nil {
			return err
		}
		described := offer.Describe()
		return output.print(command, described, func(screen terminal.Screen) { draw.Offer(screen, described) })
	}
	return command
}
