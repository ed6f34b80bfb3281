package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/caller"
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
		session, err := cluster.open()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return listCatalog(command, session, output)
		}
		offer, err := session.catalog.Find(command.Context(), args[0])
		if err != nil {
			return err
		}
		described := offer.Describe()
		return output.print(command, described, func(screen terminal.Screen) { draw.Offer(screen, described, session.namespace) })
	}
	return command
}

func listCatalog(command *cobra.Command, session *platformSession, output *outputFlag) error {
	offered, err := session.catalog.All(command.Context())
	if err != nil {
		return err
	}
	return printList(command, output, offered, offered.LeftOut, func(screen, notes terminal.Screen) {
		switch {
		case len(offered.Items) > 0:
			draw.Catalog(screen, offered.Items)
		case offered.LeftOut.Failure() != nil:
		case len(offered.LeftOut) > 0:
			fmt.Fprintf(notes, noRights, session.namespace)
		default:
			fmt.Fprintln(notes, "There are no Promises. Install one with kubectl apply.")
		}
	})
}

// printList prints what there is, and then fails if a read did, so that no script takes a part for the whole.
func printList(command *cobra.Command, output *outputFlag, list any, leftOut caller.Omissions, forPeople func(screen, notes terminal.Screen)) error {
	notes := terminal.Open(command.ErrOrStderr())
	if err := output.print(command, list, func(screen terminal.Screen) { forPeople(screen, notes) }); err != nil {
		return err
	}
	failed := leftOut.Failure() != nil
	if failed || *output == "" {
		draw.LeftOut(notes, leftOut)
	}
	if failed {
		return exitCode(1)
	}
	return nil
}
