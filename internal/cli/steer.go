package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/troth-platform/troth/internal/request"
	"github.com/troth-platform/troth/internal/terminal"
)

func newRerunCommand() *cobra.Command {
	var requests bool
	command := &cobra.Command{
		Use:   "rerun KIND/NAME",
		Short: "Run a request's workflow again",
		Long:  "Run the workflow of a request or a Promise again from its first pipeline. A run that is under way is stopped.",
		Example: `  troth rerun postgresql/orders --wait
  troth rerun promise/postgresql --requests`,
	}
	wait := addWaitFlags(command)
	command.Flags().BoolVar(&requests, "requests", false, "run the workflows of all a Promise's requests, and not its own")
	command.MarkFlagsMutuallyExclusive("requests", "wait")
	return steering(command, wait, func() request.Action {
		if requests {
			return request.RerunRequests
		}
		return request.Rerun
	})
}

func newPauseCommand() *cobra.Command {
	return steering(&cobra.Command{
		Use:   "pause KIND/NAME",
		Short: "Keep a request's pipelines, and its deletion, from starting",
		Long: `Keep the pipelines and the deletion of a request from starting, or those of a Promise and all its requests.

A run that is under way finishes, and what has been delivered keeps running.`,
		Example: `  troth pause postgresql/orders
  troth pause promise/postgresql`,
	}, &waitFlags{}, func() request.Action { return request.Pause })
}

func newResumeCommand() *cobra.Command {
	return steering(&cobra.Command{
		Use:   "resume KIND/NAME",
		Short: "Let a paused or suspended request go on",
		Long: `End the pause of a request or a Promise, whose workflow then runs again.

If it is not paused, and one of its pipelines has suspended the workflow, that pipeline runs again.`,
		Example: "  troth resume postgresql/orders",
	}, &waitFlags{}, func() request.Action { return request.Resume })
}

// steering makes a command carry out an action on one subject.
func steering(command *cobra.Command, wait *waitFlags, action func() request.Action) *cobra.Command {
	cluster := addClusterFlags(command, oneNamespace)
	command.Args, command.ValidArgsFunction = oneSubject, cluster.completionWith(completeSubjects)
	command.RunE = func(command *cobra.Command, args []string) error {
		session, subject, err := cluster.subject(command.Context(), args)
		if err != nil {
			return err
		}
		subject, outcome, err := request.Steer(command.Context(), session.Client, subject, action())
		if err != nil {
			return err
		}
		if fmt.Fprintln(command.OutOrStdout(), subject.Ref(), outcome); !wait.wanted {
			return nil
		}
		if subject, err = wait.untilReady(command, session, subject); err == nil {
			announceReady(terminal.Open(command.OutOrStdout()), subject)
		}
		return err
	}
	return command
}
