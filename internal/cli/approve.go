package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
)

func newApproveCommand() *cobra.Command {
	var generation int64
	command := &cobra.Command{
		Use:   "approve KIND/NAME",
		Short: "Let a request that is held for approval go ahead",
		Long: `Approve a request as it is now. Any later change to its spec needs another approval.
This takes the verb approve on its Promise, and the right to create approvals in its namespace.`,
		Example: `  troth approve postgresql/orders
  troth approve postgresql/orders --generation 3`,
		Args: oneSubject,
	}
	cluster := addClusterFlags(command, oneNamespace)
	command.Flags().Int64Var(&generation, "generation", 0, "approve only if the request is still at this `generation`, the one that you have looked at")
	command.ValidArgsFunction = cluster.completionWith(completeSubjects)
	command.RunE = func(command *cobra.Command, args []string) error {
		session, subject, err := cluster.subject(command.Context(), args)
		if err != nil {
			return err
		}
		outcome, err := request.Approve(command.Context(), session.Client, subject, generation)
		if err == nil {
			fmt.Fprintln(command.OutOrStdout(), subject.Ref(), terminal.Line(outcome))
		}
		return err
	}
	return command
}
